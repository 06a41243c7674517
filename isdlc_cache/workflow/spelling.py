"""Refuses the typos in a workflow's definition that would silently switch a gate off."""

from collections.abc import Collection, Iterator

from isdlc_cache import config
from isdlc_cache.errors import IsdlcError, suggest
from isdlc_cache.formats.jsonfile import members
from isdlc_cache.formats.schema import Fields
from isdlc_cache.formats.sections import ARTIFACT_PATHS, ITERATION_REQUIREMENTS, WORKFLOW_CONFIG
from isdlc_cache.frameworks.isdlc import defaults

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
    usual = set(workflows.get(defaults.USUAL_TYPE, ()))
    for section, table in defaults.PHASE_TABLES.items():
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
    shipped = members(defaults.configs(), ITERATION_REQUIREMENTS, "workflow_overrides")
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
