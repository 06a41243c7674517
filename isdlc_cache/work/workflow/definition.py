"""Reads the workflows, gates and artifact paths: the project's own, or else the built-in ones."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from isdlc_cache.base import config, files, jsonfile
from isdlc_cache.base.config import ARTIFACT_PATHS, ITERATION_REQUIREMENTS, WORKFLOW_CONFIG
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.jsonfile import members
from isdlc_cache.base.schema import Fields
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.sources.frameworks import isdlc_files
from isdlc_cache.sources.frameworks.isdlc_files import CONFIG_FILES, CONFIG_FOLDERS, PLACEHOLDER

_TOP_KEYS = {
    WORKFLOW_CONFIG: ("workflows", "phase_agents"),
    ITERATION_REQUIREMENTS: ("phase_requirements", "workflow_overrides", "escalation_rules"),
    ARTIFACT_PATHS: ("phases",),
}
_GATE_KEYS = (
    "test_iteration",
    "reproduction",
    "commands",
    "user_approval",
    "constitutional_validation",
)
_OTHER_KEYS = ("origin", "version", "rules", "criteria", "review", "then")


def check(configs: dict[str, Fields], agents: Collection[str]) -> None:
    """Raise an error that names the file and key of the first typo. `agents` is the setting."""
    for section, fields in configs.items():
        _refuse_near_misses(fields, _TOP_KEYS[section])
    workflows = {}
    for name, fields in _entries(configs[WORKFLOW_CONFIG].section("workflows")):
        workflows[name] = fields.texts("phases")
    phases = {phase for listed in workflows.values() for phase in listed}
    # Their entries may be the built-in ones, added because the project's own is misspelt.
    usual = set(workflows.get(isdlc_files.USUAL_TYPE, ()))
    for section, table in isdlc_files.PHASE_TABLES.items():
        # Two phases may have similar names, so only one that lacks its entry can be meant.
        listed = configs[section].section(table)
        _refuse_near_misses(listed, (phases - set(listed.values)) | usual, also_known=phases)
    gates = configs[ITERATION_REQUIREMENTS]
    for _, gate in _entries(gates.section("phase_requirements")):
        _refuse_near_misses(gate, _GATE_KEYS)
    for _, artifacts in _entries(configs[ARTIFACT_PATHS].section("phases")):
        _refuse_near_misses(artifacts, ("paths",))
    _refuse_near_misses(gates.section("escalation_rules"), ("max_gate_attempts",))
    _check_overrides(gates.section("workflow_overrides"), workflows)
    for phase in agents:
        if phase not in phases:
            cause = f"workflow.agents.{phase} is not a phase of any workflow"
            raise IsdlcError(cause, path=config.PROJECT_FILE, remedy=suggest(phase, phases))


def _check_overrides(overrides: Fields, workflows: dict[str, list[str]]) -> None:
    # The starter's own overrides are no typos, even if the user has removed what they apply to.
    shipped = members(isdlc_files.configs(), ITERATION_REQUIREMENTS, "workflow_overrides")
    for workflow, phases in _entries(overrides):
        if workflow not in workflows and workflow not in shipped:
            raise overrides.error(workflow, "is not a workflow", suggest(workflow, workflows))
        listed = workflows.get(workflow, [])
        for phase, gate in _entries(phases):
            if phase not in listed and phase not in shipped.get(workflow, {}):
                raise phases.error(phase, f"is not a phase of '{workflow}'", suggest(phase, listed))
            _refuse_near_misses(gate, _GATE_KEYS)


def _entries(fields: Fields) -> Iterator[tuple[str, Fields]]:
    """Yield each map in a map. A key that starts with an underscore is a comment."""
    for key in fields.values:
        if not key.startswith("_"):
            yield key, fields.section(key)


def _refuse_near_misses(
    fields: Fields, known: Collection[str], also_known: Collection[str] = _OTHER_KEYS
) -> None:
    """Refuse a key that resembles one of `known`. Any other is a note for the agents."""
    for key in fields.values:
        if key in known or key in also_known or key.startswith("_"):
            continue
        # Most definitions have no unknown key, and `status` must be quick.
        from difflib import get_close_matches

        if near := get_close_matches(key.lower(), known, n=1, cutoff=0.85):
            raise fields.error(key, "is not a known key", f"Did you mean '{near[0]}'?")


RECORD = "gates.json"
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
    # The tests must fail, which shows the bug.
    reproduces: bool = False
    # A subagent does the work: `agent`, or a general one if that is empty.
    is_delegated: bool = False


class Definition:
    """Checks each value as it is read, because a gate with a typo must not pass."""

    def __init__(self, root: str) -> None:
        self._root = root
        self.is_built_in = not any(find_config(root, name) for name in CONFIG_FILES.values())
        self._configs = _built_in_configs() if self.is_built_in else _project_configs(root)
        self._workflows = self._configs[WORKFLOW_CONFIG]
        self._gates = self._configs[ITERATION_REQUIREMENTS]
        self._artifacts = self._configs[ARTIFACT_PATHS]
        self._is_spelling_checked = False

    @cached_property
    def settings(self) -> dict[str, Any]:
        return config.load(self._root, _raise_if_about_workflows, strict=False)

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

    @cached_property
    def homes(self) -> list[str]:
        """Return what may come before a run's name in its folder. New runs get the first."""
        written = isdlc_files.WORK_HOME if self.is_built_in else self._written_home
        if not is_plain_path(written):
            raise self._artifacts.error("phases", "must have only paths inside the project")
        chosen = isdlc_files.home_for_new_runs(
            written, self.settings["workflow.folder"], self._exists
        )
        return list(dict.fromkeys([chosen, written, isdlc_files.DOCS_HOME, isdlc_files.WORK_HOME]))

    def folder(self, name: str) -> str:
        """Return the run's artifact folder, from the project's root. One that exists is kept."""
        folders = [files.name_as_saved(self._root, home + name) for home in self.homes]
        recorded = [folder for folder in folders if self._exists(f"{folder}/{RECORD}")]
        return next(filter(self._exists, [*recorded, *folders]), folders[0])

    def folder_names(self) -> list[str]:
        """Return the names that already have an artifact folder."""
        names: set[str] = set()
        for home in self.homes:
            parent, prefix = os.path.split(
                os.path.join(self._root, files.name_as_saved(self._root, home))
            )
            listed = os.listdir(parent) if os.path.isdir(parent) else []
            names.update(entry.removeprefix(prefix) for entry in listed if entry.startswith(prefix))
        return sorted(names)

    def phase(self, workflow: str, key: str, name: str) -> Phase:
        """Return the phase with the workflow's overrides applied and `name` in its paths."""
        self._require_known(key)
        gate = self._gate(workflow, key)
        articles = []
        # The built-in gates number the articles of the starter's constitution, which is not here.
        if _is_enabled(_CONSTITUTION, *gate) and not self.is_built_in:
            detailed = [f for f in gate if isinstance(f.values.get(_CONSTITUTION), dict)]
            articles = _texts("articles", *(f.section(_CONSTITUTION) for f in detailed))
        written, folder = f"{self._written_home}{PLACEHOLDER}/", f"{self.folder(name)}/"
        artifacts = []
        for template in self._templates(key):
            artifacts.append(template.replace(written, folder, 1).replace(PLACEHOLDER, name))
        chosen, is_review = self.settings["workflow.agents"], _is_review(key, *gate)
        agent = chosen.get(key, self.usual_agent(key)).strip()
        return Phase(
            key=key,
            agent=agent,
            artifacts=artifacts,
            runs_tests=_is_enabled("test_iteration", *gate),
            commands=_texts("commands", *gate),
            needs_approval=_is_enabled("user_approval", *gate),
            criteria=_texts("criteria", *gate),
            articles=articles,
            is_review=is_review,
            reproduces=_is_enabled("reproduction", *gate),
            is_delegated=bool(agent) or (is_review and key not in chosen),
        )

    def usual_agent(self, phase: str) -> str:
        """Return the agent that workflows.json gives the phase, which knows how to do it."""
        return "" if self.is_built_in else self._workflows.section("phase_agents").text(phase)

    def _require_known(self, phase: str) -> None:
        """Refuse a misspelt or renamed phase or gate, which would require nothing and so pass."""
        described = set(self.settings["workflow.agents"])
        for section, table in isdlc_files.PHASE_TABLES.items():
            described.update(_keys(self._configs[section], table))
        if phase not in described:
            cause = f"the phase '{phase}' has no agent, gate or artifact"
            remedy = (
                f"{suggest(phase, described)} If it was renamed during a run, the user can give"
                " the run today's phases with `isdlc workflow switch TYPE`."
            )
            raise IsdlcError(cause, path=self._workflows.path, remedy=remedy)
        if not self._is_spelling_checked:
            check(self._configs, self.settings["workflow.agents"])
            self._is_spelling_checked = True

    @cached_property
    def _written_home(self) -> str:
        return isdlc_files.written_home(self._artifacts.values)

    def _exists(self, path: str) -> bool:
        return os.path.exists(files.find_file(self._root, path))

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


def _built_in_configs() -> dict[str, Fields]:
    configs = isdlc_files.built_in_configs()
    return {section: Fields(values, "") for section, values in configs.items()}


def _project_configs(root: str) -> dict[str, Fields]:
    return {section: _read(root, name) for section, name in CONFIG_FILES.items()}


def _raise_if_about_workflows(error: IsdlcError) -> None:
    """Let a mistake in another setting pass, so that it switches no gate off."""
    if error.cause.startswith(("workflow.", "invalid TOML")):
        raise error


def _read(root: str, name: str) -> Fields:
    path = find_config(root, name)
    remedy = "Restore it from git. With none of the three files, the built-in workflows apply."
    if not path:
        missing = f"{CONFIG_FOLDERS[0]}/{name}"
        raise IsdlcError("missing, and workflows need it", path=missing, remedy=remedy)
    shown = os.path.relpath(path, root)
    text = Door(root).read(path, Origin.OWN)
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
