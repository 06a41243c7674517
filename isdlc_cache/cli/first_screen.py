"""The project's state in a few lines, which `isdlc` alone prints and `init` ends with."""

import os
from pathlib import Path

from isdlc_cache.base import config, paths, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout, find_workspace
from isdlc_cache.base.text import clip, one_line
from isdlc_cache.cli import output
from isdlc_cache.cli.instructions_report import InstructionsReport
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client
from isdlc_cache.context.catalog import Catalog, Explanation
from isdlc_cache.sources import build, deliveries
from isdlc_cache.work.goals.goal import Goal
from isdlc_cache.work.workflow import gates, status
from isdlc_cache.work.workflow.store import Store
from isdlc_installer.install import plan_install
from isdlc_installer.target import Target

_LABEL_WIDTH = 10
_LONGEST_GOAL = 160


def show(folder: str, *, is_just_installed: bool = False) -> None:
    selected = paths.select(find_workspace(folder), folder)
    titles = [table.find(name).title for name in table.installed_names(selected.root)]
    client = table.usual(selected.root)
    lines: dict[str, str] = {}
    state, fix = "isdlc is not installed", ""
    advice = "look first: `isdlc context` · install: `isdlc init` · more: `isdlc --help`"
    try:
        catalog, _, explanation = build.compile_index(selected, also=client.name)
        lines["Context"] = _context(selected.root, catalog, explanation, client)
        if titles:
            state = f"ready for {', '.join(titles)}"
            typed = sorted(catalog.commands.keys() & {"discover", "isdlc"}) or ["start"]
            tried = " or ".join(client.command_sign + name for name in typed)
            advice = f"run `{client.name}` and try {tried} · who gets what: `isdlc context`"
            lines["Checks"] = _checks(selected)
            fix = _needed_fix(selected, catalog, is_just_installed)
        if work := _workflow(selected, client) or _goal(selected, client):
            lines["Work"], advice = work
    except IsdlcError as error:
        lines["Problem"] = str(error)
        if titles:
            fix = "`isdlc doctor`"
    if fix:
        state = "installed, but it needs attention"
    output.say(f"{os.path.basename(selected.code_folder)}: {state}")
    for label, text in (*lines.items(), ("Next", fix or advice)):
        # The backticks have kept each command on one line.
        wrapped = output.wrap(program.in_remedies(text), label.ljust(_LABEL_WIDTH))
        print(wrapped.replace("`", ""))


def _context(root: str, catalog: Catalog, explanation: Explanation, client: Client) -> str:
    everyone, parts = deliveries.everyone(catalog, client), []
    if any(one.tokens for one in everyone):
        parts.append(f"{everyone[0].tokens:,} tokens a conversation")
    for kind, noun in ((deliveries.AGENT, "an agent"), (deliveries.COMMAND, "a command")):
        if most := max((one.tokens for one in everyone if one.kind == kind), default=0):
            parts.append(f"up to {most:,} {noun}")
    report = InstructionsReport(root, "", catalog, None)
    if files := len(report.delivered):
        parts.append(f"{output.count(files, 'instruction file')} that a client would lose")
    said = ", ".join(parts)
    if not parts:
        said = "nothing to send: this project names no documents that its agents must read"
    elif not report.is_installed:
        said = f"would send {said}"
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


def _workflow(selected: Layout, client: Client) -> tuple[str, str] | None:
    """Return this branch's workflow, and what the user can do about it."""
    current, store = status.status(selected), Store(selected)
    if not current:
        run = store.run_of_branch()
        if not run or not run.is_finished:
            return None
        if gates.unmet(gates.Trial(store, run).judge_whole()):
            return (
                f"{run.name}: finished, but a gate no longer holds",
                "see `isdlc workflow status`",
            )
        return f"{run.name}: finished", "open or update its pull request: `isdlc workflow submit`"
    place = current.name
    if current.phase in current.phases and len(current.phases) > 1:
        place += f", phase {current.phases.index(current.phase) + 1} of {len(current.phases)}"
    if current.is_waiting:
        advice = f"to approve {current.can_approve}: `isdlc workflow approve`"
        return f"{place}: waiting for your approval", advice
    return f"{place}: {current.phase}", f"run `{client.name}` and ask it to go on"


def _goal(selected: Layout, client: Client) -> tuple[str, str] | None:
    """Return the open goal, and what the user can do about it."""
    goal = Goal(selected.root)
    if not goal.purpose:
        return None
    said = clip(one_line(goal.purpose), _LONGEST_GOAL)
    if goal.tasks:
        said += f" ({output.count(len(goal.open_tasks), 'open task')})"
    return said, f"run `{client.name}` and go on · when it is done: `isdlc session close`"
