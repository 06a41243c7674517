"""Which phase and workflow an agent is started for, and the brief that follows from that."""

import os
import re
from typing import Any, NamedTuple

from isdlc_cache.context import audience, briefs, references
from isdlc_cache.context.agent_names import canonical
from isdlc_cache.context.briefs import Brief
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.delimiters import escape_markers
from isdlc_cache.context.items import REQUIRED_READING, Audience, file_item
from isdlc_cache.errors import IsdlcError, Problem, problem_of, suggest
from isdlc_cache.formats import jsonfile
from isdlc_cache.project.paths import Layout
from isdlc_cache.system import files

# The state file keeps its history, so it may outgrow an ordinary source.
_MAX_STATE_BYTES = 20_000_000
# In quotes it may hold spaces. Otherwise it is one word, and a sentence may follow.
_FOLDER = re.compile(r"""(?im)^\W{0,9}Artifact[ _]folder\**:\** *(?:[`"']([^`"'\n]+)|(\S+))""")


class Assignment(NamedTuple):
    agent: str
    prompt: str
    phase: str
    workflow: str
    artifact_folder: str
    # The state file's `active_workflow`.
    active: dict[str, Any]
    problems: list[Problem]


def assign(layout: Layout, catalog: Catalog, name: str, prompt: str = "") -> Assignment:
    """The phase comes from the prompt, else the state file, else the agent."""
    agent = catalog.agents.get(canonical(name))
    problems = []
    active: dict[str, Any] = {}
    if agent and agent.follows_workflow:
        try:
            active = jsonfile.members(_read_state(layout), "active_workflow")
        except IsdlcError as error:
            problems.append(problem_of(error))
    known = {phase.lower(): phase for phase in _known_phases(catalog)}
    keyed = stated(prompt, "Phase key")
    phase = known.get(keyed.lower()) or known.get(stated(prompt, "Phase").lower())
    phase = phase or _text(active, "current_phase") or (agent.phase if agent else "")
    if keyed and catalog.phases and keyed.lower() not in (*known, phase.lower()):
        cause = f"The prompt for {name} has the unknown phase key '{keyed}'"
        used = f"so its brief is for {phase}" if phase else "so its brief has no gate"
        problems.append(Problem("", f"{cause}, {used}", suggest(keyed, catalog.phases)))
    workflow = stated(prompt, "Workflow")
    if workflow not in catalog.workflows:
        workflow = _text(active, "type")
    folder = _stated_folder(prompt) or _text(active, "artifact_folder")
    return Assignment(
        agent.name if agent else name, prompt, phase, workflow, folder, active, problems
    )


def brief(
    layout: Layout,
    catalog: Catalog,
    task: Assignment,
    client: str,
    *,
    is_built_in: bool = False,
    held: str = "",
) -> Brief:
    """`held` is text that the agent already has, and that the brief leaves out."""
    reader = audience.of_agent(catalog, task.agent, client, is_built_in=is_built_in)
    problems: list[Problem] = []
    if reader.agents:
        named = references.in_prompt(task.prompt, layout.root, catalog.rules, catalog.nameable)
        reader = reader._replace(phase=task.phase, workflow=task.workflow, named=named)
        catalog, problems = _with_files(layout.root, catalog, named)
    composed = briefs.compose(catalog, task.agent, reader, task.artifact_folder, held)
    composed = composed._replace(unreadable=problems)
    notes = _earlier_work(layout, task)
    if "\n".join(notes) in held:
        return composed
    return composed._replace(notes=[*composed.notes, *notes])


def stated(prompt: str, label: str, lead: str = "") -> str:
    """The word after `label:` in a prompt, whatever Markdown is around it."""
    match = re.search(rf"(?i)\b{label}\**:[* \t`\"']*{lead}(\w(?:[\w.-]*\w)?)", prompt)
    return match[1] if match else ""


def _with_files(root: str, catalog: Catalog, named: set[str]) -> tuple[Catalog, list[Problem]]:
    """A framework has megabytes that a prompt may name, so they are read only when it does."""
    items, problems = [], []
    for path in sorted(named - {item.path for item in catalog.items if item.is_whole}):
        try:
            text = files.read_text(os.path.join(root, path))
            files.refuse_conflict(text, path)
            items.append(file_item(REQUIRED_READING, Audience(), path, text.strip("\n")))
        except IsdlcError as error:
            problems.append(problem_of(error))
    return catalog._replace(items=catalog.items + items), problems


def _earlier_work(layout: Layout, task: Assignment) -> list[str]:
    """The artifacts change, so the brief names them and does not carry them."""
    if not task.active or task.artifact_folder != _text(task.active, "artifact_folder"):
        return []
    # Most delegations belong to no workflow, and need not pay for its engine.
    from isdlc_cache.workflow import status

    try:
        paths = status.earlier_artifacts(layout, task.phase)
    except IsdlcError:
        # The judgement of the delegation reports it.
        return []
    if not paths:
        return []
    lead = "Earlier phases wrote these. Read those that bear on your task:"
    return [lead, *(escape_markers(f"- {path}") for path in paths)]


def _known_phases(catalog: Catalog) -> list[str]:
    """Also those that only a binding or an agent names. The configs' spelling comes last."""
    bound = [phase for item in catalog.items for phase in item.audience.phases]
    usual = [agent.phase for agent in catalog.agents.values() if agent.phase]
    return [phase for phase in (*bound, *usual, *catalog.phases) if phase != "all"]


def _stated_folder(prompt: str) -> str:
    match = _FOLDER.search(prompt)
    if not match:
        return ""
    written = match[1] or match[2].lstrip("*").rstrip("*.,;:)")
    return written.strip().removeprefix("./").removeprefix("docs/requirements/").rstrip("/")


def _read_state(layout: Layout) -> dict[str, Any]:
    path = os.path.join(layout.root, layout.state)
    if not os.path.exists(path):
        return {}
    return jsonfile.parse_object(files.read_text(path, _MAX_STATE_BYTES), path)


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    return value if isinstance(value, str) else ""
