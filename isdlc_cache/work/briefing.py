"""Builds an agent's brief for the phase that it works in. Every route to an agent uses this."""

import os
import re
from contextlib import suppress
from typing import Any, NamedTuple

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError, Problem, problem_of, suggest
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import WORD_JOINER, canonical, without_frontmatter
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client, ShellTool, is_built_in
from isdlc_cache.context import audience, briefs, markers, references
from isdlc_cache.context.briefs import Brief
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.door import Door
from isdlc_cache.context.items import ALL, FOLDER_BLANK, REQUIRED_READING, Audience, file_item
from isdlc_cache.work.workflow import active_entry

# In quotes it may hold spaces. Otherwise it is one word, and a sentence may follow.
_FOLDER = re.compile(r"""(?im)^\W{0,9}Artifact[ _]folder\**:\** *(?:[`"']([^`"'\n]+)|(\S+))""")
_PARENTS_JOB = (
    "You are a subagent. Running `workflow next`, `advance` and the other workflow and session"
    " commands is your parent's job: do only your task, and reply."
)
_LISTENER = ".claude/hooks/dispatchers/post-task-dispatcher.cjs"
# During requirements, iSDLC takes these for the user's menu choices and finished steps.
_MENU_WORDS = (
    r"s(?=elect(?:ed|ion)?:?\s*\[?[arcsx])|c(?=hose:?\s*\[?[arcsx])|\[(?=[arcsx]\]\s*[arcse])"
    r"|y(?=our choice:)|e(?=nter selection)|p(?=roceeding\s+to\s+next)|s(?=aving\s+artifacts)"
    r"|a(?=rtifacts\s+saved)|r(?=equirements\s+finalized)|s(?=tep\s+[1-7].*(?:complete|done))"
    r"|[pfu](?=(?:roject\s+discovery|ersona.*identification|unctional.*requirements"
    r"|ser\s+stories|rioritization).*complete)"
)


class Assignment(NamedTuple):
    """The part of a workflow that an agent is started for. Any of it may be empty."""

    phase: str
    workflow: str
    artifact_folder: str
    # The state file's `active_workflow`.
    active: dict[str, Any]
    problems: list[Problem]


class Briefing(NamedTuple):
    brief: Brief
    assignment: Assignment

    @property
    def problems(self) -> list[Problem]:
        return [*self.assignment.problems, *self.brief.problems()]


def build(
    layout: Layout,
    catalog: Catalog,
    client: Client,
    agent: str,
    prompt: str = "",
    already_sent: str = "",
) -> Briefing:
    """Assign the agent a phase and build its brief, leaving out what `already_sent` contains."""
    task = _assign(layout, catalog, agent, prompt)
    if defined := catalog.agents.get(canonical(agent)):
        agent = defined.name
    built_in = is_built_in(client, agent)
    recipient = audience.of_agent(catalog, agent, client.name, is_built_in=built_in)
    unreadable: list[Problem] = []
    if recipient.agents:
        named = references.in_prompt(prompt, layout.root, catalog.rules, catalog.nameable)
        recipient = recipient._replace(phase=task.phase, workflow=task.workflow, named=named)
        catalog, unreadable = _with_files(layout.root, catalog, named)
    notes: list[str] = []
    if "events" in task.active:
        # The gate check on the delegation reports any error.
        with suppress(IsdlcError):
            catalog, notes = _for_run(layout, catalog, task)
    brief = briefs.compose(catalog, agent, recipient, task.artifact_folder, already_sent)
    if ALL in recipient.agents:
        notes += _unsent_files(catalog)
    # A subagent that inherits the conversation also inherits our orders to its parent.
    if " workflow next" in already_sent:
        notes.append(_PARENTS_JOB)
    if "\n".join(notes) in already_sent:
        notes = []
    return Briefing(brief._replace(notes=[*brief.notes, *notes], unreadable=unreadable), task)


def stated(prompt: str, label: str, lead: str = "") -> str:
    """Return the word after `label:` and `lead` in a prompt, whatever Markdown is around it."""
    match = re.search(rf"(?i)\b{label}\**:[* \t`\"']*{lead}(\w(?:[\w.-]*\w)?)", prompt)
    return match[1] if match else ""


def stated_project(prompt: str) -> str:
    """Return the monorepo project that iSDLC's orchestrator names in a prompt, if any."""
    return stated(prompt, "MONOREPO CONTEXT", "--project ")


def mask_for_isdlc(brief: str, root: str, active: dict[str, Any]) -> str:
    """Put an invisible joiner into the words that iSDLC's hooks now search the prompt for."""
    patterns = []
    if active.get("current_phase") == "01-requirements":
        patterns.append(_MENU_WORDS)
    if active.get("type") == "discover":
        patterns.append("d(?=iscover)")
    if not patterns or not os.path.exists(os.path.join(root, _LISTENER)):
        return brief
    return re.sub(f"(?i){'|'.join(patterns)}", rf"\g<0>{WORD_JOINER}", brief)


def _assign(layout: Layout, catalog: Catalog, name: str, prompt: str) -> Assignment:
    """Take the phase from the prompt, else the state file, else the agent's definition."""
    agent = catalog.agents.get(canonical(name))
    active, problems = {}, []
    if agent and agent.follows_workflow:
        try:
            active = active_entry(layout)
        except IsdlcError as error:
            problems.append(problem_of(error))
    known, keyed = _known_phases(catalog), stated(prompt, "Phase key")
    phase = known.get(keyed.lower()) or known.get(stated(prompt, "Phase").lower())
    phase = phase or str(active.get("current_phase") or (agent and agent.phase) or "")
    if keyed and catalog.phases and keyed.lower() not in (*known, phase.lower()):
        cause = f"The prompt for {name} has the unknown phase key '{keyed}'"
        used = f"so its brief is for {phase or 'no phase'}"
        problems.append(Problem("", f"{cause}, {used}", suggest(keyed, catalog.phases)))
    workflow = stated(prompt, "Workflow")
    if workflow not in catalog.workflows:
        workflow = str(active.get("type") or "")
    folder = _stated_folder(prompt) or str(active.get("artifact_folder") or "")
    return Assignment(phase, workflow, folder, active, problems)


def _with_files(root: str, catalog: Catalog, named: set[str]) -> tuple[Catalog, list[Problem]]:
    """Add the files that a prompt names. There are too many candidates to store them all."""
    items, problems, door = [], [], Door(root)
    for path in sorted(named - {item.path for item in catalog.items if item.is_whole}):
        try:
            text = door.read_listed(path)
            files.refuse_conflict(text, path)
            items.append(file_item(REQUIRED_READING, Audience(), path, text.strip("\n")))
        except IsdlcError as error:
            problems.append(problem_of(error))
    return catalog._replace(items=catalog.items + items), problems


def _for_run(layout: Layout, catalog: Catalog, task: Assignment) -> tuple[Catalog, list[str]]:
    """Put the run's own folder into the artifact paths, and list what its earlier phases wrote."""
    # The engine is slow to import, and most briefs are for no run.
    from isdlc_cache.work.workflow import gates, status, store

    runs = store.Store(layout)
    if not (run := runs.run_in_progress) or run.name != task.artifact_folder:
        return catalog, []
    # The run may have begun before new ones were sent elsewhere.
    usual, actual = runs.definition.homes[0] + FOLDER_BLANK, runs.definition.folder(run.name)
    items = list(catalog.items)
    for index, item in enumerate(items):
        if item.has_blanks:
            items[index] = item._replace(body=item.body.replace(usual, actual))
    # The documents may still change, so only their paths are sent.
    lead = "Earlier phases wrote these. Read those that bear on your task:"
    notes = briefs.listing(lead, status.earlier_artifacts(gates.Trial(runs, run), task.phase))
    return catalog._replace(items=items), notes


def _unsent_files(catalog: Catalog) -> list[str]:
    """Name the sources that could not be read, so that the agent knows what it may lack."""
    # A problem in a definition is about a file that it names, and the client loads the rest.
    definitions = {path for agent in catalog.agents.values() for path in agent.paths}
    definitions.update(command.path for command in catalog.commands.values())
    lines = []
    for problem in catalog.problems:
        if problem.path and problem.path in catalog.watched and problem.path not in definitions:
            lines.append(f"{problem.path}: {problem.cause}")
    lead = "These files could not be sent. Read one yourself if your task depends on it:"
    return briefs.listing(lead, lines[:5])


def _known_phases(catalog: Catalog) -> dict[str, str]:
    """Return the phases that skills, agents or workflows name. The workflows' spelling wins."""
    phases = [phase for item in catalog.items for phase in item.audience.phases]
    phases += [agent.phase for agent in catalog.agents.values()]
    return {key.lower(): key for key in (*phases, *catalog.phases) if key not in ("", "all")}


def _stated_folder(prompt: str) -> str:
    if not (match := _FOLDER.search(prompt)):
        return ""
    written = match[1] or match[2].lstrip("*").rstrip("*.,;:)")
    path = written.strip().removeprefix("./").rstrip("/")
    return path.removeprefix("docs/requirements/").removeprefix(".isdlc/work/")


def own_instructions(root: str, catalog: Catalog, name: str) -> str:
    """Return an agent's definition, for a conversation that does the agent's work itself."""
    agent = catalog.agents.get(canonical(name))
    if not agent or not agent.paths:
        return f"No file defines the agent {name}, so it has no instructions of its own."
    text = without_frontmatter(Door(root).read_listed(agent.paths[0])).strip()
    if agent.paths[0].endswith(".toml"):
        # The hook that adds a brief never comes here.
        import tomllib

        text = tomllib.loads(text).get("developer_instructions", "")
    return markers.escape_markers(f"For this phase, follow the instructions of {name}:\n\n{text}")


def for_this_client(selected: Layout, catalog: Catalog) -> Catalog:
    """Leave out what the ignore file of the client that runs this command hides from it."""
    paths, door = {item.path for item in catalog.items}, Door(selected.root)
    for name in table.CLIENTS:
        if table.find(name).shell_tool() != ShellTool():
            paths -= {problem.path for problem in door.hidden_from(name, paths - {""})}
    return catalog._replace(items=[item for item in catalog.items if item.path in paths])
