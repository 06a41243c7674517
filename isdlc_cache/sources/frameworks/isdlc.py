"""iSDLC and our starter: the three JSON configs, and the roundtable's personas and topics.

The main conversation gets each config whole, and an agent gets the part for its phase.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from isdlc_cache.base import config, frontmatter, paths
from isdlc_cache.base.config import ARTIFACT_PATHS, ITERATION_REQUIREMENTS, WORKFLOW_CONFIG
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.jsonfile import lookup, members, merge
from isdlc_cache.base.text import canonical
from isdlc_cache.context.items import ALL, IN_FULL, PHASE_BLANK, Audience, Item, Section, new_item
from isdlc_cache.context.packing import dump
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Profile
from isdlc_cache.sources.frameworks import isdlc_files

_ADVICE = (
    "A framework agent gets its skills, gate, artifact paths, constitution and external skills"
    " (the roundtable also its personas and topics) appended to its prompt by a hook. Do not"
    " paste them: give the task and a line `Phase key: KEY`."
)
# The first arguments of /isdlc that run no workflow. Any other may, free text included.
_OTHER_VERBS = (
    *("analyze", "analyse", "discover", "skill", "status", "cancel", "add", "memory"),
    *("project", "constitution", "escalate", "configure-cloud"),
)
_FOR_WORKFLOWS = Audience(IN_FULL, commands=("isdlc *", "build"))
_FOR_ANALYSIS = Audience(IN_FULL, commands=("isdlc analyze", "isdlc analyse", "analyze"))
_FOR_SKILLS = Audience(IN_FULL, commands=("discover", "isdlc discover", "isdlc skill"))
_NEED_CONSTITUTION = ("isdlc", "discover", "analyze", "build")
_ROUNDTABLES = ("roundtable-analyst", "bug-roundtable-analyst")
_DELEGATES = re.compile(r"(?i)delegate\w*\b[^.\n]{0,40}`roundtable-analyst`")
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


def _detect(sources: Sources) -> str:
    for name in (*isdlc_files.CONFIG_FILES.values(), isdlc_files.SKILLS_MANIFEST):
        if found := sources.locate(isdlc_files.CONFIG_FOLDERS, name):
            return found
    # Our own /isdlc needs no context, and is in projects that have nothing else of iSDLC.
    command = ".claude/commands/isdlc.md"
    if sources.peek(command, "ours", lambda text: paths.OWN_SKILL_MARK in text) is False:
        return command
    return next(iter(_roundtable_files(sources).values()), "")


def _collect(builder: CatalogBuilder) -> Iterator[Item]:
    builder.advice.append(_ADVICE)
    has_text = False
    for position, item in enumerate(builder.items):
        if item.section.name == config.CONSTITUTION:
            audience, has_text = item.audience._replace(commands=_NEED_CONSTITUTION), True
            builder.items[position] = item._replace(audience=audience)
        elif item.section.is_listed:
            # All else that the builder has so far is skills.
            builder.items[position] = item._replace(audience=_FOR_SKILLS)
    # One that could not be read has a problem of its own, with the right remedy.
    if not has_text and not builder.sources.unreadable:
        folder = builder.layout.manifest_folders[paths.is_published(builder.sources.watch)]
        remedy = f"Write {folder}/constitution.md."
        builder.remark(Problem("", "There is no constitution", remedy), "articles")
    if command := builder.commands.get("isdlc"):
        command.verbs.extend(_OTHER_VERBS)
    yield from _configs(builder)
    yield from _roundtable(builder)


class _Excerpt(NamedTuple):
    """Part of a config, in the file's own shape. An agent gets the first one that applies."""

    value: Any
    phase: str = ""
    workflow: str = ""


def _configs(builder: CatalogBuilder) -> Iterator[Item]:
    sources = builder.sources
    values, places = {}, {}
    for name, file in isdlc_files.CONFIG_FILES.items():
        # The starter has these too, so the reason does not name iSDLC.
        builder.explanation.note_section(name, "it defines the workflows")
        path = sources.locate(isdlc_files.CONFIG_FOLDERS, file)
        if path and (value := sources.json(path)):
            values[name], places[name] = value, path
    if any(lookup(value, "origin") == isdlc_files.ORIGIN for value in values.values()):
        # The starter's artifact paths must say where a new run's documents really go.
        written = isdlc_files.written_home(values.get(ARTIFACT_PATHS))
        setting = builder.settings["workflow.folder"]
        home = isdlc_files.home_for_new_runs(written, setting, sources.watch)
        isdlc_files.move_artifacts(values.get(ARTIFACT_PATHS), home)
    else:
        # iSDLC's own agents are long, and their briefs already have what they are told to read.
        for agent in builder.agents.values():
            if agent.follows_workflow:
                builder.not_scanned.add(agent.name.lower())
    for name, value in values.items():
        section, path = Section(name, is_json=True), places[name]
        yield new_item(section, _FOR_WORKFLOWS, name, dump(value), path=path, is_whole=True)
        section, blanks = section._replace(is_listed=False), name == ARTIFACT_PATHS
        for part in _EXCERPTS[name](value):
            audience = Audience(agents=(ALL,), only_phase=part.phase, only_workflow=part.workflow)
            text = dump(part.value)
            yield new_item(section, audience, name, text, path=path, key=name, has_blanks=blanks)
    builder.workflows += members(values, WORKFLOW_CONFIG, "workflows")
    _add_phases(builder, values)


def _pick(value: Any, *keys: str) -> dict[str, Any]:
    return {key: value[key] for key in keys if key in members(value)}


def _workflows(value: Any) -> Iterator[_Excerpt]:
    for name, workflow in members(value, "workflows").items():
        if workflow:
            yield _Excerpt({"workflows": {name: workflow}, **_pick(value, "rules")}, workflow=name)


def _gates(value: Any) -> Iterator[_Excerpt]:
    rules = _pick(value, "gate_blocking_rules", "escalation_rules")
    gates = members(value, "phase_requirements")
    for workflow in members(value, "workflow_overrides"):
        for phase, override in members(value, "workflow_overrides", workflow).items():
            if gate := merge(gates.get(phase), override):
                yield _Excerpt({"phase_requirements": {phase: gate}, **rules}, phase, workflow)
    for phase, gate in gates.items():
        if gate:
            yield _Excerpt({"phase_requirements": {phase: gate}, **rules}, phase)


def _artifacts(value: Any) -> Iterator[_Excerpt]:
    for phase, artifacts in members(value, "phases").items():
        if artifacts:
            yield _Excerpt({"phases": {phase: artifacts}}, phase)
    # Saying that there are none saves the agent from reading the file to find out.
    yield _Excerpt({"phases": {PHASE_BLANK: {"paths": []}}}, ALL)


_EXCERPTS = {
    WORKFLOW_CONFIG: _workflows,
    ITERATION_REQUIREMENTS: _gates,
    ARTIFACT_PATHS: _artifacts,
}


def _add_phases(builder: CatalogBuilder, values: dict[str, Any]) -> None:
    """List the phases, and give each agent the one that it works in when nothing else names one."""
    keys = [*members(values, ITERATION_REQUIREMENTS, "phase_requirements")]
    keys += members(values, ARTIFACT_PATHS, "phases")
    for workflow in members(values, WORKFLOW_CONFIG, "workflows").values():
        if isinstance(listed := lookup(workflow, "phases"), (list, dict)):
            keys += listed
    keys = sorted({key for key in keys if isinstance(key, str) and not key.startswith("_")})
    builder.phases += dict.fromkeys([*keys, *builder.settings["workflow.agents"]])
    spelled = {phase.lower(): phase for phase in builder.phases}
    # Phases were renumbered between iSDLC's releases but kept their names.
    by_name = {phase.partition("-")[2]: phase for phase in reversed(builder.phases) if "-" in phase}
    for agent in list(builder.agents.values()):
        if agent.follows_workflow:
            phase = spelled.get(agent.phase.lower()) or _USUAL_PHASES.get(agent.name)
            builder.agent(agent.name, phase=phase or by_name.get(agent.phase.partition("-")[2], ""))
    for phase, name in reversed(members(values, WORKFLOW_CONFIG, "phase_agents").items()):
        if isinstance(name, str):
            builder.agent(name, phase=phase, follows_workflow=True)


def _roundtable(builder: CatalogBuilder) -> Iterator[Item]:
    """Yield each persona and topic twice, as iSDLC's command and its agent look for them."""
    sources, main = builder.sources, _FOR_ANALYSIS
    command = builder.commands.get("isdlc")
    if command and sources.peek(command.path, "roundtable", _delegates_roundtable):
        main = Audience(IN_FULL)
    listed = Section(config.ROUNDTABLE_CONTEXT)
    builder.explanation.note_section(listed.name, "for the roundtable")
    agents = Audience(agents=tuple(map(canonical, _ROUNDTABLES)))
    for (kind, name), path in sorted(_roundtable_files(sources).items()):
        text = builder.document(sources.own(path))
        if not text:
            continue
        if kind == "Persona":
            title, key = " ".join(map(str.capitalize, re.split("[-_]", name))), f"persona-{name}"
        else:
            identifier = frontmatter.text_of(frontmatter.split(text)[0], "topic_id")
            title = path.rpartition("/")[2][:-3]
            key = f"topic: {identifier or title}"
        label, heading = f"{kind.lower()} {title}", f"### {kind}: {title}"
        yield new_item(listed, main, label, text, path=path, heading=heading, is_whole=True)
        # Escape any line of the file that looks like the start of the next block.
        text, heading = re.sub(r"(?m)^(?=--- (?:persona-|topic:))", r"\\", text), f"--- {key} ---"
        briefed = Section(
            f"{kind.upper()}_CONTEXT", joint="\n", is_delimited=False, is_listed=False
        )
        yield new_item(briefed, agents, key, text, path=path, heading=heading, is_whole=True)
        for agent in _ROUNDTABLES:
            builder.agent(agent, follows_workflow=True)


def _delegates_roundtable(command: str) -> bool:
    """Check whether this release of iSDLC runs the roundtable outside the main conversation."""
    is_inline = f"SECTION: {config.ROUNDTABLE_CONTEXT}" in command
    return not is_inline and bool(_DELEGATES.search(command))


def _roundtable_files(sources: Sources) -> dict[tuple[str, str], str]:
    """Return each path by its kind and name. A persona in the user's folder overrides iSDLC's."""
    found: dict[tuple[str, str], str] = {}
    for folder in paths.SKILL_FOLDERS:
        for path in sources.walk(f"{folder}/{isdlc_files.TOPICS}"):
            found.setdefault(("Topic", path.removeprefix(folder).lower()), path)
    for folder in (isdlc_files.PERSONA_FOLDER, *isdlc_files.AGENT_FOLDERS):
        for name in sources.names(folder):
            key = name.lower()
            is_persona = key.startswith("persona-") or folder == isdlc_files.PERSONA_FOLDER
            if is_persona and key.endswith(".md") and key != "readme.md":
                found.setdefault(("Persona", key[:-3].removeprefix("persona-")), f"{folder}/{name}")
    return found


_NOTE = "the conversation gets its configs, skills and personas, and each agent what it needs"
PROFILES = [Profile("iSDLC", _NOTE, _detect, _collect)]
