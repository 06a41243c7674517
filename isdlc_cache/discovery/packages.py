"""What the readers of all ecosystems share: the folder that they read, and their result."""

import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from isdlc_cache.discovery.tree import Tree
from isdlc_cache.errors import IsdlcError, pasting_remedy
from isdlc_cache.formats import jsonfile, yamlfile

# What projects call their script for each kind of command, the likeliest first.
SCRIPT_NAMES = {
    "test": ("test", "tests", "test:unit", "test-unit"),
    "lint": ("lint",),
    "types": ("typecheck", "type-check", "check-types", "types", "typing", "type", "mypy"),
    "build": ("build",),
}


@dataclass
class Package:
    """One buildable unit. Its commands run in `folder`."""

    ecosystem: str
    frameworks: list[str]
    commands: dict[str, str] = field(default_factory=dict)
    folder: str = "."


class Folder:
    """One folder of the tree. Names are relative to it."""

    def __init__(self, tree: Tree, path: str) -> None:
        self.tree = tree
        self.path = path
        self.prefix = "" if path == "." else f"{path}/"

    def has(self, *names: str) -> bool:
        return any(self.prefix + name in self.tree for name in names)

    def upwards(self) -> list["Folder"]:
        """This folder and those above it, where a workspace keeps its locks and settings."""
        if self.path == ".":
            return [self]
        parent = Folder(self.tree, self.path.rpartition("/")[0] or ".")
        return [self, *parent.upwards()]

    def inherits(self, *names: str) -> bool:
        """Whether a file is here or above. It counts even if ignored, as lock files often are."""
        for folder in self.upwards():
            if any((self.tree.root / folder.path / name).is_file() for name in names):
                return True
        return False

    def paths(self) -> list[str]:
        below = (path for path in self.tree.paths if path.startswith(self.prefix))
        return [path.removeprefix(self.prefix) for path in below]

    def text(self, *names: str) -> str:
        return "\n".join(self.tree.text(self.prefix + name) for name in names)

    def parsed(self, name: str) -> dict[str, Any]:
        """A TOML, YAML or JSON file. One that does not parse is empty, with a warning."""
        path, text = self.prefix + name, self.text(name)
        try:
            if name.endswith(".toml"):
                return tomllib.loads(text)
            if name.endswith((".yml", ".yaml")):
                return table(yamlfile.parse(text, path))
            return jsonfile.parse_object(text, path)
        except IsdlcError as error:
            self.tree.warn(str(error))
        except (ValueError, RecursionError) as error:
            remedy = pasting_remedy(text, "Correct it and scan again.")
            self.tree.warn(f"{path}: {error}. {remedy}")
        return {}


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The nested table at `keys`, or an empty one wherever the file has another shape."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}


def script_commands(runner: str, scripts: Collection[str]) -> dict[str, str]:
    """By kind, the commands with which `runner` starts those of `scripts` that we know."""
    commands = {}
    for kind, names in SCRIPT_NAMES.items():
        if present := [name for name in names if name in scripts]:
            commands[kind] = f"{runner} {present[0]}"
    return commands


def named(text: str, names: str) -> list[str]:
    """Which of `names` stand in `text` as a whole dependency name, comments aside."""
    code = re.sub(r"(?m)^[ \t]*(?:#|//).*", "", text)
    words = set(re.findall(r"[\w-]+", code.lower()))
    return [name for name in names.split() if name.lower() in words]
