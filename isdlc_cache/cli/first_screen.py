"""The project's state in a few lines, which `isdlc` alone prints and `init` ends with."""

import os
from pathlib import Path

from isdlc_cache.base import config, paths, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout, find_workspace
from isdlc_cache.base.text import clip, one_line
from isdlc_cache.cli import output, projects
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client
from isdlc_cache.context.catalog import Catalog, Explanation
from isdlc_cache.sources import build, deliveries
from isdlc_cache.work.goals.goal import Goal
from isdlc_cache.work.workflow import gates, instructions, status
from isdlc_cache.work.workflow.store import Store
from isdlc_installer.install import plan_install
from isdlc_installer.target import Target

_LABEL_WIDTH = 10
_LONGEST_GOAL = 160


def show(folder: str, *, is_just_installed: bool = False) -> None:
    selected = paths.select(find_workspace(folder), folder)
    clients = [table.find(name) for name in projects.installed_clients(selected.root)]
    client = projects.usual_client(selected.root)
    lines: dict[str, str] = {}
    state, fix = "isdlc is not installed", ""
    if clients:
        state = f"ready for {', '.join(one.title for one in clients)}"
    try:
        catalog, explanation = build.explain(selected, client)
        lines["Context"] = _context(catalog, explanation, client, is_installed=bool(clients))
        if clients:
            lines["Checks"] = _checks(selected)
            fix = _needed_fix(selected, catalog, is_just_installed)
        lines["Work"], lines["Next"] = _work(selected, client)
        if not lines["Next"]:
            lines["Next"] = _first_step(catalog, client, is_installed=bool(clients))
    except IsdlcError as error:
        lines["Problem"], fix = str(error), "`isdlc doctor`" if clients else ""
    if fix:
        state, lines["Next"] = "installed, but it needs attention", fix
    output.say(f"{os.path.basename(selected.code_folder)}: {state}")
    for label, text in lines.items():
        if text:
            # The backticks have kept each command on one line.
            wrapped = output.wrap(program.in_remedies(text), label.ljust(_LABEL_WIDTH))
            print(wrapped.replace("`", "") if label in ("Checks", "Next") else wrapped)


def _context(
    catalog: Catalog, explanation: Explanation, client: Client, *, is_installed: bool
) -> str:
    largest = {deliveries.AGENT: 0, deliveries.COMMAND: 0}
    main, *others = deliveries.everyone(catalog, client)
    for one in others:
        largest[one.kind] = max(largest[one.kind], one.tokens)
    sizes = [f"{main.tokens:,} tokens a conversation"]
    if largest[deliveries.AGENT]:
        sizes.append(f"up to {largest[deliveries.AGENT]:,} an agent")
    if largest[deliveries.COMMAND]:
        sizes.append(f"up to {largest[deliveries.COMMAND]:,} a command")
    said = ", ".join(sizes) if is_installed else f"would send {', '.join(sizes)}"
    if not main.tokens and len(sizes) == 1:
        said = "nothing to send: this project names no documents for its agents to read"
        if explanation.suggestions:
            said = "nothing to send: no document is plainly required"
    if suggested := {one.path for one in explanation.suggestions}:
        said += f"\n`isdlc context` lists {output.count(len(suggested), 'file')} that you could add"
    return said


def _checks(selected: Layout) -> str:
    settings = config.load(selected.root, strict=False)
    commands = filter(None, [settings["workflow.test_command"], *settings["workflow.checks"]])
    return " · ".join(f"`{command}`" for command in commands) or "none stored yet"


def _needed_fix(selected: Layout, catalog: Catalog, is_just_installed: bool) -> str:
    if not is_just_installed:
        plan = plan_install(Target(Path(selected.root)))
        if any(change.path not in plan.personal_paths for change in plan.changes):
            return "the install is out of date: `isdlc update`"
    if catalog.problems:
        return f"see {output.count(len(catalog.problems), 'warning')}: `isdlc doctor`"
    return ""


def _work(selected: Layout, client: Client) -> tuple[str, str]:
    """Return the workflow or goal in progress, and what the user can do about it."""
    current = status.status(selected)
    if not current:
        if finished := _finished_work(Store(selected)):
            return finished
        goal = Goal(selected.root)
        if not goal.purpose:
            return "", ""
        tasks = f" ({output.count(len(goal.open_tasks), 'open task')})" if goal.tasks else ""
        advice = f"run `{client.name}` and go on · when it is done: `isdlc session close`"
        return clip(one_line(goal.purpose), _LONGEST_GOAL) + tasks, advice
    place = current.name
    if current.phase in current.phases:
        place += f", phase {current.phases.index(current.phase) + 1} of {len(current.phases)}"
    store = Store(selected)
    run = None if store.is_kept_by_upstream else store.run_in_progress
    step = instructions.next_step(store, run) if run else None
    if step and step.action == instructions.ASK_APPROVAL:
        documents = ", ".join(step.phase.artifacts) or "the work"
        advice = f"read {documents}, then: `isdlc workflow approve`"
        return f"{place}: waiting for your approval", advice
    if step and step.action == instructions.ASK_USER:
        advice = "see `isdlc workflow status`; to allow more: `isdlc workflow approve`"
        return f"{place}: out of attempts", advice
    return f"{place}: {current.phase}", f"run `{client.name}` and ask it to go on"


def _finished_work(store: Store) -> tuple[str, str] | None:
    run = store.run_of_branch()
    if not run or not run.is_finished:
        return None
    if gates.unmet(gates.judge_whole(store, run)):
        return f"{run.name}: finished, but a gate no longer holds", "see `isdlc workflow status`"
    return f"{run.name}: finished", "open or update its pull request: `isdlc workflow submit`"


def _first_step(catalog: Catalog, client: Client, *, is_installed: bool) -> str:
    if not is_installed:
        return "look first: `isdlc context` · install: `isdlc init` · more: `isdlc --help`"
    typed = [client.command_sign + n for n in ("discover", "isdlc") if n in catalog.commands]
    tried = " or ".join(typed) or f"{client.command_sign}start"
    return f"run `{client.name}` and try {tried} · who gets what: `isdlc context`"
