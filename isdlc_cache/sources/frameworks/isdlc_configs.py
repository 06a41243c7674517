"""iSDLC's three JSON configs: whole for the main conversation, and cut to a phase for agents."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from isdlc_cache.base.config import ARTIFACT_PATHS, ITERATION_REQUIREMENTS, WORKFLOW_CONFIG
from isdlc_cache.base.jsonfile import lookup, members, merge
from isdlc_cache.context.items import ALL, IN_FULL, PHASE_BLANK, Audience, Item, Section, new_item
from isdlc_cache.context.packing import dump
from isdlc_cache.sources.builder import CatalogBuilder
from isdlc_cache.sources.frameworks import isdlc_files

# For manifests whose phase keys are outdated or absent.
_USUAL_PHASES = {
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


class _Excerpt(NamedTuple):
    """Part of a config, in the file's own shape. An agent gets the first one that applies."""

    value: Any
    phase: str = ""
    workflow: str = ""


def collect(builder: CatalogBuilder, commands: tuple[str, ...]) -> Iterator[Item]:
    excerpts_of = {
        WORKFLOW_CONFIG: _workflows,
        ITERATION_REQUIREMENTS: _gates,
        ARTIFACT_PATHS: _artifacts,
    }
    values: dict[str, Any] = {}
    paths = {}
    for name, file in isdlc_files.CONFIG_FILES.items():
        path = builder.sources.locate(isdlc_files.CONFIG_FOLDERS, file)
        if path and (value := builder.sources.json(path)):
            values[name], paths[name] = value, path
    if any(lookup(value, "origin") == isdlc_files.ORIGIN for value in values.values()):
        _apply_folder_setting(builder, values)
    else:
        # iSDLC's own agents are long, and their briefs already have what they are told to read.
        theirs = (agent for agent in builder.agents.values() if agent.follows_workflow)
        builder.not_scanned.update(agent.name.lower() for agent in theirs)
    for name, value in values.items():
        path = paths[name]
        section = Section(name, is_json=True)
        audience = Audience(main=IN_FULL, commands=commands)
        yield new_item(section, audience, name, dump(value), path=path, is_whole=True)
        for excerpt in excerpts_of[name](value):
            yield new_item(
                section._replace(is_listed=False),
                Audience(agents=(ALL,), only_phase=excerpt.phase, only_workflow=excerpt.workflow),
                name,
                dump(excerpt.value),
                path=path,
                key=name,
                has_blanks=name == ARTIFACT_PATHS,
            )
    builder.workflows += members(values, WORKFLOW_CONFIG, "workflows")
    builder.phases += dict.fromkeys([*_phases(values), *builder.settings["workflow.agents"]])
    _assign_phases(builder, members(values, WORKFLOW_CONFIG, "phase_agents"))


def _apply_folder_setting(builder: CatalogBuilder, values: dict[str, Any]) -> None:
    """Make the starter's artifact paths say where a new run's documents really go."""
    written = isdlc_files.written_home(values.get(ARTIFACT_PATHS))
    setting = builder.settings["workflow.folder"]
    home = isdlc_files.home_for_new_runs(written, setting, builder.sources.watch)
    isdlc_files.move_artifacts(values.get(ARTIFACT_PATHS), home)


def _pick(config: Any, *keys: str) -> dict[str, Any]:
    return {key: config[key] for key in keys if key in members(config)}


def _workflows(config: Any) -> Iterator[_Excerpt]:
    for name, workflow in members(config, "workflows").items():
        if workflow:
            yield _Excerpt({"workflows": {name: workflow}, **_pick(config, "rules")}, workflow=name)


def _gates(config: Any) -> Iterator[_Excerpt]:
    rules = _pick(config, "gate_blocking_rules", "escalation_rules")
    gates = members(config, "phase_requirements")
    for workflow in members(config, "workflow_overrides"):
        for phase, override in members(config, "workflow_overrides", workflow).items():
            if gate := merge(gates.get(phase), override):
                yield _Excerpt({"phase_requirements": {phase: gate}, **rules}, phase, workflow)
    for phase, gate in gates.items():
        if gate:
            yield _Excerpt({"phase_requirements": {phase: gate}, **rules}, phase)


def _artifacts(config: Any) -> Iterator[_Excerpt]:
    for phase, artifacts in members(config, "phases").items():
        if artifacts:
            yield _Excerpt({"phases": {phase: artifacts}}, phase)
    # Saying that there are none saves the agent from reading the file to find out.
    yield _Excerpt({"phases": {PHASE_BLANK: {"paths": []}}}, ALL)


def _phases(values: dict[str, Any]) -> list[str]:
    keys = [
        *members(values, ITERATION_REQUIREMENTS, "phase_requirements"),
        *members(values, ARTIFACT_PATHS, "phases"),
    ]
    for workflow in members(values, WORKFLOW_CONFIG, "workflows").values():
        listed = lookup(workflow, "phases")
        if isinstance(listed, (list, dict)):
            keys += listed
    return sorted({key for key in keys if isinstance(key, str) and not key.startswith("_")})


def _assign_phases(builder: CatalogBuilder, phase_agents: dict[str, Any]) -> None:
    """Give each agent the phase that it works in when nothing else names one."""
    spelled = {phase.lower(): phase for phase in builder.phases}
    # Phases were renumbered between releases but kept their names.
    by_name = {phase.partition("-")[2]: phase for phase in reversed(builder.phases) if "-" in phase}
    for agent in list(builder.agents.values()):
        if agent.follows_workflow:
            phase = spelled.get(agent.phase.lower()) or _USUAL_PHASES.get(agent.name)
            builder.agent(agent.name, phase=phase or by_name.get(agent.phase.partition("-")[2], ""))
    for phase, name in reversed(phase_agents.items()):
        if isinstance(name, str):
            builder.agent(name, phase=phase, follows_workflow=True)
