"""Which phase and workflow a delegation belongs to."""

from __future__ import annotations

import os
import re

from isdlc_cache import files, jsonfile
from isdlc_cache.errors import IsdlcError
from isdlc_cache.layout import Layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isdlc_cache.context.model import Catalog

# For manifests whose phase keys are outdated or absent.
USUAL_PHASES = {
    "quick-scan-agent": "00-quick-scan",
    "requirements-analyst": "01-requirements",
    "impact-analysis-orchestrator": "02-impact-analysis",
    "tracing-orchestrator": "02-tracing",
    "solution-architect": "03-architecture",
    "system-designer": "04-design",
    "test-design-engineer": "05-test-strategy",
    "software-developer": "06-implementation",
    "integration-tester": "07-testing",
    "qa-engineer": "08-code-review",
    "quality-loop-engineer": "16-quality-loop",
}

# The state file keeps its history, so it may outgrow an ordinary source.
_MAX_STATE_BYTES = 20_000_000


class Assignment:
    """The phase comes from the prompt, else the state file, else the agent."""

    def __init__(self, layout: Layout, catalog: Catalog, agent: str, prompt: str = "") -> None:
        self.agent = agent
        self.problem: IsdlcError | None = None
        self.active = active = lookup(self._state(layout), "active_workflow")
        phases = {phase.lower(): phase for phase in known_phases(catalog)}
        keyed = stated(prompt, "Phase key")
        self.phase = (
            phases.get(keyed.lower(), keyed)
            or _known(phases, stated(prompt, "Phase"))
            or _text(active, "current_phase")
            or _own_phase(catalog, agent, phases)
        )
        workflows = lookup(catalog["configs"], "WORKFLOW_CONFIG", "value", "workflows")
        named = stated(prompt, "Workflow")
        self.workflow = named if lookup(workflows, named) else _text(active, "type")
        folder = re.search(r"(?im)^\W*Artifact[ _]folder\**:\** *`?([^`\n]+)", prompt)
        written = folder[1].strip().removeprefix("docs/requirements/").rstrip("/") if folder else ""
        self.artifact_folder = written or _text(active, "artifact_folder")

    def _state(self, layout: Layout) -> Any:
        path = os.path.join(layout.root, layout.state)
        try:
            text = files.read_text(path, _MAX_STATE_BYTES) if os.path.exists(path) else ""
            return jsonfile.parse_object(text, path)
        except IsdlcError as problem:
            self.problem = problem
            return {}


def known_phases(catalog: Catalog) -> list[str]:
    configs = catalog["configs"]
    workflows = lookup(configs, "WORKFLOW_CONFIG", "value", "workflows")
    groups = [
        *(lookup(w, "phases") for w in (workflows.values() if isinstance(workflows, dict) else ())),
        lookup(configs, "ITERATION_REQUIREMENTS", "value", "phase_requirements"),
        lookup(configs, "ARTIFACT_PATHS", "value", "phases"),
    ]
    keys = (key for group in groups if isinstance(group, (list, dict)) for key in group)
    return sorted({key for key in keys if isinstance(key, str) and not key.startswith("_")})


def stated(prompt: str, label: str, lead: str = "") -> str:
    """The word after `label:` in a prompt, whatever Markdown is around it."""
    match = re.search(rf"(?i)\b{label}\**:[* \t`\"']*{lead}(\w(?:[\w.-]*\w)?)", prompt)
    return match[1] if match else ""


def lookup(value: Any, *keys: str) -> Any:
    """A nested member of parsed JSON, or None wherever the shape is not as expected."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def merge(base: Any, override: Any) -> Any:
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: merge(base.get(key), value) for key, value in override.items()}
    return base if override is None else override


def _known(phases: dict[str, str], word: str) -> str:
    return phases.get(word.lower(), "")


def _text(value: Any, key: str) -> str:
    member = lookup(value, key)
    return member if isinstance(member, str) else ""


def _own_phase(catalog: Catalog, agent: str, phases: dict[str, str]) -> str:
    listed = _text(lookup(catalog["agents"], agent), "phase")
    # Phases were renumbered between releases but kept their names.
    renamed = (p for p in phases.values() if p.partition("-")[2] == listed.partition("-")[2] != "")
    return _known(phases, listed) or USUAL_PHASES.get(agent) or next(renamed, "")
