"""Where a Python project declares each tool, and so how to start it."""

import re
import shlex
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from isdlc_cache.discovery.packages import Folder
from isdlc_cache.formats.jsonfile import members

_LOCKS = {"uv": "uv.lock", "poetry": "poetry.lock", "pdm": "pdm.lock", "pipenv": "Pipfile"}
_LISTINGS = ("*requirements*.txt", "requirements/*.txt", "setup.py", "setup.cfg", "Pipfile")
# Of several groups that hold a tool, one with such a name also holds what the tool needs.
_LIKELY_GROUPS = ("test", "tests", "testing", "lint", "typing", "dev")


class Group(NamedTuple):
    """Dependencies that are installed together."""

    # `extra`, `group`, or empty for the project's own.
    kind: str
    name: str
    packages: set[str]
    is_default: bool


class Environment:
    def __init__(self, folder: Folder) -> None:
        self.pyproject = folder.parsed("pyproject.toml")
        self.manager = self._find_manager(folder)
        self._groups = [*self._standard_groups(), *self._tool_groups()]
        self._listed = _listed(folder)

    def settings(self, *keys: str) -> dict[str, Any]:
        return members(self.pyproject, "tool", *keys)

    def declares(self, package: str) -> bool:
        name = canonicalize_name(package)
        return name in self._listed or self._holder(name) is not None

    def run(self, command: str, package: str = "") -> str:
        """Wrap `command` to run where `package` is installed. That defaults to its first word."""
        package = package or command.split()[0]
        group = self._holder(package)
        if not self.manager:
            return command
        if self.manager == "uv":
            return shlex.join(["uv", "run", *self._uv_options(package, group)]) + f" {command}"
        if not group or group.is_default:
            return f"{self.manager} run {command}"
        option = "--with"
        if self.manager == "poetry" and group.kind == "extra":
            option = "--extras"
        install = f"{self.manager} install {option} {shlex.quote(group.name)}"
        return f"{install} && {self.manager} run {command}"

    def _uv_options(self, package: str, group: Group | None) -> list[str]:
        # A tool that runs at a workspace's root also imports the members' code.
        options = ["--all-packages"] if self.settings("uv", "workspace") else []
        if group and not group.is_default:
            options += [f"--{group.kind}", group.name]
        elif not group and package != "python":
            options += ["--with", package]
        return options

    def _holder(self, package: str) -> Group | None:
        def rank(group: Group) -> tuple[bool, bool, bool]:
            is_for_tests = package == "pytest" and group.name.startswith("test")
            return is_for_tests, group.is_default, group.name in _LIKELY_GROUPS

        holders = [group for group in self._groups if package in group.packages]
        return max(holders, key=rank, default=None)

    def _find_manager(self, folder: Folder) -> str:
        locked = [manager for manager, lock in _LOCKS.items() if folder.has(lock)]
        configured = [manager for manager in ("uv", "poetry") if self.settings(manager)]
        inherited = [manager for manager, lock in _LOCKS.items() if folder.inherits(lock)]
        return next(iter(locked + configured + inherited), "")

    def _standard_groups(self) -> list[Group]:
        project = members(self.pyproject, "project")
        groups = [Group("", "", _names(project.get("dependencies")), True)]
        for name, listed in members(project, "optional-dependencies").items():
            groups.append(Group("extra", name, _names(listed), False))
        declared = members(self.pyproject, "dependency-groups")
        for name in declared:
            groups.append(Group("group", name, _included(declared, name), self._is_default(name)))
        return groups

    def _tool_groups(self) -> list[Group]:
        poetry = self.settings("poetry")
        required = _names(self.settings("uv").get("dev-dependencies"))
        for listed in self.settings("pdm", "dev-dependencies").values():
            required |= _names(listed)
        for key in ("dependencies", "dev-dependencies"):
            needed = [
                n for n, spec in members(poetry, key).items() if not members(spec).get("optional")
            ]
            required |= _names(needed)
        groups = [Group("", "", required, True)]
        for name, listed in members(poetry, "extras").items():
            groups.append(Group("extra", name, _names(listed), False))
        for name, group in members(poetry, "group").items():
            packages = _names(list(members(group, "dependencies")))
            groups.append(Group("group", name, packages, self._is_default(name)))
        return groups

    def _is_default(self, group: str) -> bool:
        if self.manager != "uv":
            return not self.settings("poetry", "group", group).get("optional")
        defaults = self.settings("uv").get("default-groups", ["dev"])
        return defaults == "all" or (isinstance(defaults, list) and group in defaults)


def _listed(folder: Folder) -> set[str]:
    """Return the packages that files other than pyproject.toml name."""
    words: list[str] = []
    for path in folder.paths():
        is_near = "/" not in path.removeprefix("requirements/")
        if is_near and any(fnmatchcase(path, pattern) for pattern in _LISTINGS):
            words += re.findall(r"[\w-]+", re.sub(r"#.*", "", folder.text(path)))
    return _names(words)


def _included(groups: dict[str, Any], name: str) -> set[str]:
    """Return the packages of a dependency group and of the groups that it includes."""
    packages: set[str] = set()
    names = [name]
    for current in names:
        entries = groups.get(current)
        packages |= _names(entries)
        for entry in entries if isinstance(entries, list) else ():
            included = members(entry).get("include-group")
            if isinstance(included, str) and included not in names:
                names.append(included)
    return packages


def _names(requirements: object) -> set[str]:
    names: set[str] = set()
    for requirement in requirements if isinstance(requirements, list) else ():
        if isinstance(requirement, str) and (name := re.match(r"[\w.-]+", requirement.strip())):
            names.add(canonicalize_name(name[0]))
    if any(name.startswith("pytest-") for name in names):
        # A plugin brings pytest along.
        names.add("pytest")
    return names
