"""Reads the project's workflows, gates and artifact paths from their three JSON files."""

import os
from typing import Any, NamedTuple

from isdlc_cache.errors import IsdlcError, suggest
from isdlc_cache.formats import jsonfile
from isdlc_cache.frameworks.isdlc.locations import CONFIG_FILES, CONFIG_FOLDERS
from isdlc_cache.system import files

PLACEHOLDER = "{artifact_folder}"
DEFAULT_FOLDER = f"docs/requirements/{PLACEHOLDER}"
DEFAULT_ATTEMPTS = 3

_SHAPES = {dict: "an object", bool: "true or false", str: "a string"}


class Phase(NamedTuple):
    """Describes one phase of a run: who does it, and what its gate requires."""

    key: str
    agent: str
    artifacts: list[str]
    runs_tests: bool
    commands: list[str]
    needs_approval: bool
    criteria: list[str]
    articles: list[str]


class _Config(NamedTuple):
    """A file whose values are checked as they are read: a gate with a typo must not pass."""

    path: str
    content: dict[str, Any]

    def get(self, shape: type, *keys: str) -> Any:
        value = self.find(*keys)
        if value is not None and type(value) is not shape:
            raise self.misshapen(keys, _SHAPES[shape])
        return value

    def texts(self, *keys: str) -> list[str] | None:
        value = self.find(*keys)
        if value is None:
            return None
        listed = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) and text.strip() and "\0" not in text for text in listed):
            raise self.misshapen(keys, "a list of strings, none of them empty")
        return listed

    def switch(self, *keys: str) -> bool | None:
        """`true`, or an object that is on unless its `enabled` says otherwise."""
        is_object = isinstance(self.find(*keys), dict)
        if is_object:
            keys = (*keys, "enabled")
        enabled: bool | None = self.get(bool, *keys)
        # An override that only adjusts the details leaves the gate as it was.
        if enabled is None and is_object and keys[0] != "workflow_overrides":
            return True
        return enabled

    def find(self, *keys: str) -> Any:
        if not keys:
            return self.content
        return (self.get(dict, *keys[:-1]) or {}).get(keys[-1])

    def misshapen(self, keys: tuple[str, ...], expected: str) -> IsdlcError:
        cause = f"`{'.'.join(keys)}` must be {expected}"
        return IsdlcError(cause, path=self.path, remedy="Correct it.")


class Definition:
    def __init__(self, root: str) -> None:
        self._workflows = _read(root, CONFIG_FILES["WORKFLOW_CONFIG"])
        self._gates = _read(root, CONFIG_FILES["ITERATION_REQUIREMENTS"])
        self._artifacts = _read(root, CONFIG_FILES["ARTIFACT_PATHS"])
        self.workflows_path = self._workflows.path
        self.gates_path = self._gates.path

    @property
    def types(self) -> list[str]:
        listed = self._workflows.get(dict, "workflows") or {}
        return [name for name in listed if not name.startswith("_")]

    @property
    def max_attempts(self) -> int:
        keys = ("escalation_rules", "max_gate_attempts")
        limit = self._gates.find(*keys)
        if limit is None:
            return DEFAULT_ATTEMPTS
        digits = str(limit).strip().removesuffix(".0")
        if not digits.isdecimal() or len(digits) > 9 or int(digits) < 1:
            raise self._gates.misshapen(keys, "a whole number of at least 1")
        return int(digits)

    def find_type(self, typed: str) -> str:
        for name in (typed, *self.types):
            if name in self.types and name.lower() == typed.lower():
                return name
        cause = f"no workflow type '{typed}'"
        raise IsdlcError(cause, path=self._workflows.path, remedy=suggest(typed, self.types))

    def phases_of(self, workflow: str) -> tuple[str, ...]:
        keys = ("workflows", self.find_type(workflow), "phases")
        phases = self._workflows.texts(*keys)
        if not phases or len(set(phases)) < len(phases):
            raise self._workflows.misshapen(keys, "a list of phases, each named once")
        return tuple(phases)

    @property
    def described_phases(self) -> set[str]:
        """Return the phases that have an agent, a gate or an artifact."""
        return {
            *(self._workflows.get(dict, "phase_agents") or {}),
            *(self._gates.get(dict, "phase_requirements") or {}),
            *(self._artifacts.get(dict, "phases") or {}),
        }

    def gate_keys(self, workflow: str, phase: str) -> list[str]:
        usual = self._gates.get(dict, "phase_requirements", phase) or {}
        override = self._gates.get(dict, "workflow_overrides", workflow, phase) or {}
        return [*usual, *override]

    def folder(self, name: str) -> str:
        """Return the run's artifact folder, relative to the project's root."""
        for phase in self._artifacts.get(dict, "phases") or {}:
            for path in self._templates(phase):
                parent, found, _ = path.partition(f"{PLACEHOLDER}/")
                if found:
                    return parent + name
        return DEFAULT_FOLDER.replace(PLACEHOLDER, name)

    def phase(self, workflow: str, key: str, name: str) -> Phase:
        """Return the phase with the workflow's overrides applied and `name` in its paths."""
        gates = self._gates

        def read(reader: Any, *keys: str) -> Any:
            override = reader("workflow_overrides", workflow, key, *keys)
            return reader("phase_requirements", key, *keys) if override is None else override

        articles: list[str] = []
        if read(gates.switch, "constitutional_validation"):
            articles = read(self._articles) or []
        return Phase(
            key=key,
            agent=self._workflows.get(str, "phase_agents", key) or "",
            artifacts=[path.replace(PLACEHOLDER, name) for path in self._templates(key)],
            runs_tests=bool(read(gates.switch, "test_iteration")),
            commands=read(gates.texts, "commands") or [],
            needs_approval=bool(read(gates.switch, "user_approval")),
            criteria=read(gates.texts, "criteria") or [],
            articles=articles,
        )

    def _articles(self, *keys: str) -> list[str] | None:
        if not isinstance(self._gates.find(*keys, "constitutional_validation"), dict):
            return None
        return self._gates.texts(*keys, "constitutional_validation", "articles")

    def _templates(self, phase: str) -> list[str]:
        if phase.startswith("_"):
            return []
        keys = ("phases", phase, "paths")
        paths = [path.replace("\\", "/") for path in self._artifacts.texts(*keys) or []]
        if not all(map(is_plain_path, paths)):
            raise self._artifacts.misshapen(keys, "paths inside the project, from its root")
        return paths


def is_plain_path(path: str) -> bool:
    """Say whether the path is relative and has no `..` in it."""
    is_absolute = path.startswith("/") or path[1:2] == ":"
    return path.isprintable() and not is_absolute and ".." not in path.split("/")


def find_config(root: str, name: str) -> str:
    """Return the path of this config file in the first folder that has it, or ""."""
    for folder in CONFIG_FOLDERS:
        path = files.find_file(os.path.join(root, folder), name)
        if os.path.lexists(path):
            return path
    return ""


def _read(root: str, name: str) -> _Config:
    path = find_config(root, name)
    remedy = "Restore it from git, or get the starter's with `isdlc init --starter`."
    if not path:
        missing = f"{CONFIG_FOLDERS[0]}/{name}"
        raise IsdlcError("missing, and workflows need it", path=missing, remedy=remedy)
    files.require_inside(path, root)
    shown = os.path.relpath(path, root)
    text = files.read_text(path)
    if not text.strip():
        raise IsdlcError("empty", path=shown, remedy="Restore it from git.")
    return _Config(shown, jsonfile.parse_object(text, shown))
