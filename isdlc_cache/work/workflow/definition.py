"""Reads the workflows, gates and artifact paths: the project's own, or else the built-in ones."""

import os
from collections.abc import Collection
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from isdlc_cache.base import config, files, jsonfile, schema
from isdlc_cache.base.config import ARTIFACT_PATHS, ITERATION_REQUIREMENTS, WORKFLOW_CONFIG
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.sources.frameworks import isdlc_files
from isdlc_cache.sources.frameworks.isdlc_files import CONFIG_FILES, CONFIG_FOLDERS, PLACEHOLDER
from isdlc_cache.work.workflow.engine import Run

RECORD = "gates.json"

_ARTICLES = "constitutional_validation"
# Any other key of a definition is a note for the agents, unless it looks like a misspelt one.
_NOTES = ("origin", "version", "rules", "criteria", "then")


class Phase(NamedTuple):
    """Describes one phase of a run: who does it, and what its gate requires."""

    key: str
    agent: str
    # A subagent does the work: `agent`, or a general one if that is empty.
    is_delegated: bool
    artifacts: list[str]
    commands: list[str]
    criteria: list[str]
    articles: list[str]
    # The keys of `gates.GATES` that are switched on. Other modules ask for three of them.
    gates: list[str]
    runs_tests: bool
    needs_approval: bool
    is_review: bool


class _Map(NamedTuple):
    """A map in one of the definition files. Its errors name the file and the key."""

    values: dict[str, Any]
    path: str
    prefix: str = ""

    def get(self, key: str, kind: Any, default: Any) -> Any:
        if (value := self.values.get(key)) is None:
            return default
        return schema.convert(value, kind, self.path, self.prefix + key)

    def map(self, key: str) -> "_Map":
        return _Map(self.get(key, dict, {}), self.path, f"{self.prefix}{key}.")

    def maps(self) -> dict[str, "_Map"]:
        """Return each map in this one. A key that starts with an underscore is a comment."""
        return {key: self.map(key) for key in self.values if not key.startswith("_")}

    def texts(self, key: str) -> list[str]:
        texts: list[str] = self.get(key, list[str], [])
        if not all(text.strip() and "\0" not in text for text in texts):
            raise self.error(key, "must be a list of strings, none of them empty")
        return texts

    def details(self, key: str) -> "_Map":
        """Read a gate that is true, false, or a map with details and perhaps `enabled`."""
        if isinstance(self.values.get(key), dict):
            return self.map(key)
        return _Map({"enabled": self.get(key, bool, None)}, self.path)

    def error(self, key: str, problem: str, remedy: str = "Correct it.") -> IsdlcError:
        return IsdlcError(f"{self.prefix}{key} {problem}", path=self.path, remedy=remedy)

    def refuse_unknown(self, *known: str) -> None:
        for key in self.maps().keys() - known:
            raise self.error(key, "is not a known key", suggest(key, known))

    def refuse_typos(self, *known: str, allowed: Collection[str] = _NOTES) -> None:
        for key in self.values:
            if key not in known and key not in allowed and not key.startswith("_"):
                for near in get_close_matches(key.lower(), known, n=1, cutoff=0.85):
                    raise self.error(key, "is not a known key", f"Did you mean '{near}'?")


class Definition:
    """Checks each value as it is read, because a gate with a typo must not pass."""

    def __init__(self, root: str) -> None:
        self._root = root
        self.is_built_in = not any(find_config(root, name) for name in CONFIG_FILES.values())
        if self.is_built_in:
            configs = isdlc_files.built_in_configs()
            self._configs = {section: _Map(values, "") for section, values in configs.items()}
        else:
            self._configs = {section: _read(root, name) for section, name in CONFIG_FILES.items()}
        self._workflows = self._configs[WORKFLOW_CONFIG].map("workflows")
        self.types = list(self._workflows.maps())
        self._gates = self._configs[ITERATION_REQUIREMENTS]
        self._artifacts = self._configs[ARTIFACT_PATHS]
        self._written_home = isdlc_files.written_home(self._artifacts.values)
        # Unknown keys under [workflow] in the settings, any of which may be a misspelt check.
        self.unknown_settings: list[str] = []
        self.settings = config.load(root, self._judge_bad_setting, strict=False)

    @property
    def max_attempts(self) -> int:
        rules = self._gates.map("escalation_rules")
        # The number may be in quotes.
        written = str(rules.get("max_gate_attempts", int | str, 3))
        if not written.isdecimal() or not int(written):
            raise rules.error("max_gate_attempts", "must be a whole number of at least 1")
        return int(written)

    def find_type(self, typed: str) -> str:
        for name in (typed, *self.types):
            if name in self.types and name.lower() == typed.lower():
                return name
        cause = f"no workflow type '{typed}'"
        raise IsdlcError(cause, path=self._workflows.path, remedy=suggest(typed, self.types))

    def phases_of(self, workflow: str) -> tuple[str, ...]:
        entry = self._workflows.map(self.find_type(workflow))
        phases = entry.texts("phases")
        if not phases or len(set(phases)) < len(phases):
            raise entry.error("phases", "must be a list of phases, each named once")
        return tuple(phases)

    @cached_property
    def homes(self) -> list[str]:
        """Return what may come before a run's name in its folder. New runs get the first."""
        written = isdlc_files.WORK_HOME if self.is_built_in else self._written_home
        if not _is_plain_path(written):
            raise self._artifacts.error("phases", "must have only paths inside the project")
        setting = self.settings["workflow.folder"]
        chosen = isdlc_files.home_for_new_runs(written, setting, self._exists)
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
            parent, prefix = os.path.split(f"{self._root}/{files.name_as_saved(self._root, home)}")
            names.update(p.name.removeprefix(prefix) for p in Path(parent).glob(f"{prefix}*"))
        return sorted(names)

    def phases(self, run: Run, gates: Collection[str]) -> dict[str, Phase]:
        """Return a run's phases by key. `gates` are the keys that switch a gate on."""
        described = set(self.settings["workflow.agents"])
        for section, table in isdlc_files.PHASE_TABLES.items():
            described.update(self._configs[section].map(table).values)
        folder = self.folder(run.name)
        phases = {key: self._phase(run, folder, key, gates) for key in run.phases}
        for key, phase in phases.items():
            # A misspelt or renamed phase would require nothing, and so pass.
            has_gate = phase.artifacts or phase.commands or phase.gates
            is_dropped = run.type in self.types and key not in self.phases_of(run.type)
            if key not in described or (is_dropped and not has_gate and key == run.phase):
                cause, hint = f"the phase '{key}' has no gate", suggest(key, described - {key})
                remedy = f"{hint} `isdlc workflow switch TYPE` gives a run today's phases."
                raise IsdlcError(cause, path=self._workflows.path, remedy=remedy)
        self._refuse_typos((*gates, "commands", _ARTICLES))
        return phases

    def usual_agent(self, phase: str) -> str:
        """Return the agent that workflows.json gives the phase, which knows how to do it."""
        if self.is_built_in:
            return ""
        return str(self._configs[WORKFLOW_CONFIG].map("phase_agents").get(phase, str, ""))

    def _phase(self, run: Run, folder: str, key: str, gates: Collection[str]) -> Phase:
        usual = self._gates.map("phase_requirements").map(key)
        override = self._gates.map("workflow_overrides").map(run.type).map(key)
        # Upstream's definitions mark their review only by its name.
        if key.endswith("code-review"):
            usual = usual._replace(values={"review": True} | usual.values)
        enabled = [gate for gate in gates if _is_enabled(gate, override, usual)]
        articles = []
        # The built-in gates number the articles of the starter's constitution, which is not here.
        if _is_enabled(_ARTICLES, override, usual) and not self.is_built_in:
            articles = _texts("articles", override.details(_ARTICLES), usual.details(_ARTICLES))
        artifacts, entry = [], self._artifacts.map("phases").map(key)
        for written in entry.texts("paths"):
            path = written.replace("\\", "/")
            if not _is_plain_path(path):
                raise entry.error("paths", "must be paths inside the project, from its root")
            path = path.replace(f"{self._written_home}{PLACEHOLDER}/", f"{folder}/", 1)
            artifacts.append(path.replace(PLACEHOLDER, run.name))
        chosen = self.settings["workflow.agents"]
        agent = chosen.get(key, self.usual_agent(key)).strip()
        return Phase(
            key=key,
            agent=agent,
            is_delegated=bool(agent) or ("review" in enabled and key not in chosen),
            artifacts=artifacts,
            commands=_texts("commands", override, usual),
            criteria=_texts("criteria", override, usual),
            articles=articles,
            gates=enabled,
            runs_tests="test_iteration" in enabled,
            needs_approval="user_approval" in enabled,
            is_review="review" in enabled,
        )

    def _refuse_typos(self, gate_keys: tuple[str, ...]) -> None:
        """Raise an error that names the file and key of the first typo."""
        self._configs[WORKFLOW_CONFIG].refuse_typos("workflows", "phase_agents")
        self._gates.refuse_typos("phase_requirements", "workflow_overrides", "escalation_rules")
        self._gates.map("escalation_rules").refuse_typos("max_gate_attempts")
        self._artifacts.refuse_typos("phases")
        workflows = {name: entry.texts("phases") for name, entry in self._workflows.maps().items()}
        phases = set().union(*workflows.values())
        for section, table in isdlc_files.PHASE_TABLES.items():
            # Two phases may have similar names, so only one that lacks its entry can be meant.
            listed = self._configs[section].map(table)
            listed.refuse_typos(*phases.difference(listed.values), allowed=phases)
        for gate in self._gates.map("phase_requirements").maps().values():
            gate.refuse_typos(*gate_keys)
        for entry in self._artifacts.map("phases").maps().values():
            entry.refuse_typos("paths")
        for phase in self.settings["workflow.agents"].keys() - phases:
            cause = f"workflow.agents.{phase} is not a phase of any workflow"
            raise IsdlcError(cause, path=config.PROJECT_FILE, remedy=suggest(phase, phases))
        # The starter's own overrides are no typos, even if the user has removed what they apply to.
        shipped = isdlc_files.configs()[ITERATION_REQUIREMENTS]["workflow_overrides"]
        overrides = self._gates.map("workflow_overrides")
        overrides.refuse_unknown(*workflows, *shipped)
        for workflow, entry in overrides.maps().items():
            entry.refuse_unknown(*workflows.get(workflow, []), *shipped.get(workflow, {}))
            for gate in entry.maps().values():
                gate.refuse_typos(*gate_keys)

    def _judge_bad_setting(self, error: IsdlcError) -> None:
        """Let a mistake in another table pass, so that it switches no gate off."""
        key = error.key if isinstance(error, config.SettingError) else ""
        if key.startswith("workflow.") and key not in config.SETTINGS:
            self.unknown_settings.append(key)
        elif not key or key.startswith("workflow."):
            raise error

    def _exists(self, path: str) -> bool:
        return os.path.exists(files.find_file(self._root, path))


def _is_plain_path(path: str) -> bool:
    """Say whether the path is relative and has no `..` in it."""
    is_absolute = path.startswith("/") or path[1:2] == ":"
    return path.isprintable() and not is_absolute and ".." not in path.split("/")


def find_config(root: str, name: str) -> str:
    """Return the path of this config file in the first folder that has it, or ""."""
    paths = (files.find_file(os.path.join(root, folder), name) for folder in CONFIG_FOLDERS)
    return next(filter(os.path.lexists, paths), "")


def _read(root: str, name: str) -> _Map:
    path = find_config(root, name) or os.path.join(root, CONFIG_FOLDERS[0], name)
    shown = os.path.relpath(path, root)
    if not os.path.lexists(path) or not (text := Door(root).read(path, Origin.OWN)).strip():
        remedy = "Restore it from git. With none of the three files, the built-in workflows apply."
        raise IsdlcError("missing or empty, and workflows need it", path=shown, remedy=remedy)
    return _Map(jsonfile.parse_object(text, shown), shown)


def _texts(key: str, override: _Map, usual: _Map) -> list[str]:
    return (usual if override.values.get(key) is None else override).texts(key)


def _is_enabled(key: str, override: _Map, usual: _Map) -> bool:
    for each in (override, usual):
        if (enabled := each.details(key).get("enabled", bool, None)) is not None:
            return bool(enabled)
    # Details alone turn the usual gate on. In an override they leave it as it was.
    return usual.values.get(key) is not None
