"""The types and helpers that every ecosystem's reader uses: a folder in, a package out."""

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
    """One folder of the project. File names are relative to it."""

    def __init__(self, tree: Tree, path: str) -> None:
        self.tree = tree
        self.path = path
        self.prefix = "" if path == "." else f"{path}/"

    def has(self, *names: str) -> bool:
        return any(self.prefix + name in self.tree for name in names)

    def upwards(self) -> list["Folder"]:
        """Return this folder and those above it, where a workspace keeps its locks and settings."""
        if self.path == ".":
            return [self]
        parent = Folder(self.tree, self.path.rpartition("/")[0] or ".")
        return [self, *parent.upwards()]

    def inherits(self, *names: str) -> bool:
        """Check for a file here or above. An ignored one counts, as lock files often are."""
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
        """Parse a TOML, YAML or JSON file. If it is invalid, warn and return an empty table."""
        path, text = self.prefix + name, self.text(name)
        if not text:
            return {}
        try:
            if name.endswith(".toml"):
                return tomllib.loads(text)
            if name.endswith((".yml", ".yaml")):
                return jsonfile.members(yamlfile.parse(text, path))
            return jsonfile.parse_object(text, path)
        except IsdlcError as error:
            self.tree.warn(str(error))
        except (ValueError, RecursionError) as error:
            remedy = pasting_remedy(text, "Correct it and scan again.")
            self.tree.warn(f"{path}: {error}. {remedy}")
        return {}


def script_commands(runner: str, scripts: Collection[str]) -> dict[str, str]:
    """Map each kind of command to the call of the matching script, such as `npm run lint`."""
    commands = {}
    for kind, names in SCRIPT_NAMES.items():
        if present := [name for name in names if name in scripts]:
            commands[kind] = f"{runner} {present[0]}"
    return commands


def named(text: str, names: str) -> list[str]:
    """Return those of `names` that `text` has as whole words, outside comments."""
    code = re.sub(r"(?m)^[ \t]*(?:#|//).*", "", text)
    words = set(re.findall(r"[\w-]+", code.lower()))
    return [name for name in names.split() if name.lower() in words]
