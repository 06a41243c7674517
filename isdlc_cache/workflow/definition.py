"""Reads the project's workflows, gates and artifact paths from their three JSON files."""

import os
from typing import NamedTuple

from isdlc_cache.errors import IsdlcError, suggest
from isdlc_cache.formats import jsonfile
from isdlc_cache.formats.schema import Fields
from isdlc_cache.frameworks.isdlc.locations import CONFIG_FILES, CONFIG_FOLDERS
from isdlc_cache.system import files

PLACEHOLDER = "{artifact_folder}"
DEFAULT_FOLDER = f"docs/requirements/{PLACEHOLDER}"
DEFAULT_ATTEMPTS = 3

_CONSTITUTION = "constitutional_validation"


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
    # A review's verdict counts, and it holds only for the code that was reviewed.
    is_review: bool = False


class Definition:
    """Checks each value as it is read, because a gate with a typo must not pass."""

    def __init__(self, root: str) -> None:
        self._workflows = _read(root, CONFIG_FILES["WORKFLOW_CONFIG"])
        self._gates = _read(root, CONFIG_FILES["ITERATION_REQUIREMENTS"])
        self._artifacts = _read(root, CONFIG_FILES["ARTIFACT_PATHS"])
        self.workflows_path = self._workflows.path
        self.gates_path = self._gates.path

    @property
    def types(self) -> list[str]:
        return [name for name in _keys(self._workflows, "workflows") if not name.startswith("_")]

    @property
    def max_attempts(self) -> int:
        rules = self._gates.section("escalation_rules")
        # The number may be in quotes.
        rules = Fields(rules.values, rules.path, rules.prefix, from_text=True)
        return rules.number("max_gate_attempts", 1) or DEFAULT_ATTEMPTS

    def find_type(self, typed: str) -> str:
        for name in (typed, *self.types):
            if name in self.types and name.lower() == typed.lower():
                return name
        cause = f"no workflow type '{typed}'"
        raise IsdlcError(cause, path=self._workflows.path, remedy=suggest(typed, self.types))

    def phases_of(self, workflow: str) -> tuple[str, ...]:
        fields = self._workflows.section("workflows").section(self.find_type(workflow))
        phases = _texts("phases", fields)
        if not phases or len(set(phases)) < len(phases):
            raise fields.error("phases", "must be a list of phases, each named once")
        return tuple(phases)

    @property
    def described_phases(self) -> set[str]:
        """Return the phases that have an agent, a gate or an artifact."""
        return {
            *_keys(self._workflows, "phase_agents"),
            *_keys(self._gates, "phase_requirements"),
            *_keys(self._artifacts, "phases"),
        }

    def gate_keys(self, workflow: str, phase: str) -> list[str]:
        override, usual = self._gate(workflow, phase)
        return [*usual.values, *override.values]

    def folder(self, name: str) -> str:
        """Return the run's artifact folder, relative to the project's root."""
        for phase in _keys(self._artifacts, "phases"):
            for path in self._templates(phase):
                parent, found, _ = path.partition(f"{PLACEHOLDER}/")
                if found:
                    return parent + name
        return DEFAULT_FOLDER.replace(PLACEHOLDER, name)

    def phase(self, workflow: str, key: str, name: str) -> Phase:
        """Return the phase with the workflow's overrides applied and `name` in its paths."""
        gate = self._gate(workflow, key)
        articles = []
        if _is_enabled(_CONSTITUTION, *gate):
            detailed = [f for f in gate if isinstance(f.values.get(_CONSTITUTION), dict)]
            articles = _texts("articles", *(f.section(_CONSTITUTION) for f in detailed))
        return Phase(
            key=key,
            agent=self._workflows.section("phase_agents").text(key),
            artifacts=[path.replace(PLACEHOLDER, name) for path in self._templates(key)],
            runs_tests=_is_enabled("test_iteration", *gate),
            commands=_texts("commands", *gate),
            needs_approval=_is_enabled("user_approval", *gate),
            criteria=_texts("criteria", *gate),
            articles=articles,
            is_review=_is_review(key, *gate),
        )

    def _gate(self, workflow: str, phase: str) -> tuple[Fields, Fields]:
        """Return the workflow's override of a phase's gate, and the phase's usual gate."""
        override = self._gates.section("workflow_overrides").section(workflow).section(phase)
        return override, self._gates.section("phase_requirements").section(phase)

    def _templates(self, phase: str) -> list[str]:
        if phase.startswith("_"):
            return []
        fields = self._artifacts.section("phases").section(phase)
        paths = [path.replace("\\", "/") for path in _texts("paths", fields)]
        if not all(map(is_plain_path, paths)):
            raise fields.error("paths", "must be paths inside the project, from its root")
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


def _read(root: str, name: str) -> Fields:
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
    return Fields(jsonfile.parse_object(text, shown), shown)


def _keys(fields: Fields, key: str) -> list[str]:
    """Return the keys of the map under `key`, also those whose value is null."""
    fields.section(key)  # This refuses anything but a map.
    return list(fields.values.get(key, {}))


def _texts(key: str, *maps: Fields) -> list[str]:
    """Return the list under `key` in the first of the maps that has one."""
    for fields in maps:
        if key in fields.values:
            texts = fields.texts(key)
            if not all(text.strip() and "\0" not in text for text in texts):
                raise fields.error(key, "must be a list of strings, none of them empty")
            return texts
    return []


def _is_enabled(key: str, override: Fields, usual: Fields) -> bool:
    """Read a gate that is either true, false, or a map with details and perhaps `enabled`."""
    for fields in (override, usual):
        if isinstance(fields.values.get(key), dict):
            enabled = fields.section(key).flag("enabled")
        else:
            enabled = fields.flag(key)
        if enabled is not None:
            return enabled
    # Details alone turn the usual gate on. In an override they leave it as it was.
    return key in usual.values


def _is_review(phase: str, override: Fields, usual: Fields) -> bool:
    if "review" in override.values or "review" in usual.values:
        return _is_enabled("review", override, usual)
    # Definitions from before the key existed mark their review only by its name.
    return phase.endswith("code-review")
