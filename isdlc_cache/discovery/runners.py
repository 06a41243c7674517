"""Finds the commands that a Makefile, a justfile, a Taskfile or a scripts folder defines."""

import os
import re
from typing import NamedTuple

from isdlc_cache.discovery.packages import SCRIPT_NAMES, Folder, script_commands
from isdlc_cache.formats.jsonfile import members

# Each runner reads the first of its files that exists.
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_JUSTFILES = ("justfile", "Justfile", ".justfile")
_TASKFILES = ("Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml")

_MAKE_RULE = re.compile(r"(?m)^(\w[^:=#\n]*)::?(?![:=])(?![^=\n;#]*=)")
# A recipe can be run bare if each of its parameters is `*rest` or has a default.
_OPTIONAL_PARAMETER = r"""\*\$?[\w-]+|[+*]?\$?[\w-]+ ?= ?(?:"[^"\n]*"|'[^'\n]*'|[\w-]+)"""
_JUST_RECIPE = re.compile(rf"(?m)^@?([\w-]+)(?: +(?:{_OPTIONAL_PARAMETER}))* *:(?!=)")


class Runner(NamedTuple):
    name: str
    commands: dict[str, str]
    # The file that defines them.
    text: str


def find(folder: Folder) -> list[Runner]:
    """Return the folder's runners that define a command, the most preferred first."""
    justfile = folder.text(_first(folder, _JUSTFILES))
    makefile = folder.text(_first(folder, _MAKEFILES))
    targets = " ".join(_MAKE_RULE.findall(makefile)).split()
    taskfile = _first(folder, _TASKFILES)
    tasks = members(folder.parsed(taskfile), "tasks")
    runners = [
        Runner("just", script_commands("just", _JUST_RECIPE.findall(justfile)), justfile),
        Runner("Make", script_commands("make", targets), makefile),
        Runner("Task", script_commands("task", tasks), folder.text(taskfile)),
        *_scripts(folder),
    ]
    return [runner for runner in runners if runner.commands]


def _first(folder: Folder, names: tuple[str, ...]) -> str:
    return next(filter(folder.has, names), names[0])


def _scripts(folder: Folder) -> list[Runner]:
    found = []
    for kind, names in SCRIPT_NAMES.items():
        for home in ("scripts", "script", "bin"):
            for path in filter(folder.has, (f"{home}/{names[0]}", f"{home}/{names[0]}.sh")):
                if os.access(folder.tree.root / folder.path / path, os.X_OK):
                    found.append(Runner("Scripts", {kind: f"./{path}"}, folder.text(path)))
    return found
