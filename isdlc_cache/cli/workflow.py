"""`isdlc workflow`."""

import argparse
import os
import sys
from contextlib import suppress

from isdlc_cache import git, launchers, layout, program
from isdlc_cache.cli import gate_output, output, parsing, workflow_report
from isdlc_cache.cli.conversation import running_conversation
from isdlc_cache.errors import IsdlcError, suggest
from isdlc_cache.goals import editing
from isdlc_cache.goals.goal import Goal
from isdlc_cache.layout import Layout
from isdlc_cache.project import find_project, find_workspace
from isdlc_cache.text import one_line
from isdlc_cache.workflow import engine, gates, instructions, standing, starting, steps
from isdlc_cache.workflow.engine import Run
from isdlc_cache.workflow.gates import Finding
from isdlc_cache.workflow.state import Store

_UNJUDGED = "No command checks the criteria or the articles."


def register(parser: argparse.ArgumentParser) -> None:
    example = "isdlc workflow start feature 'Add CSV export'"
    commands = parsing.subcommands(parser, example)
    command = parsing.add_command(commands, "start", "Begin a workflow, with a branch and a goal")
    command.add_argument("type", metavar="TYPE", help="in the starter: feature, fix or quick")
    command.add_argument("text", metavar="TEXT", help="the request")
    text = "of its folder and branch; that of an unfinished workflow takes it up"
    command.add_argument("--name", metavar="NAME", help=text)
    parsing.handle(command, _start, example)
    command = parsing.add_command(commands, "status", "Show the phase, and what blocks it")
    parsing.handle(command, _status, "isdlc workflow status")
    command = parsing.add_command(commands, "next", "Say what to do now: agent, prompt and gate")
    parsing.handle(command, _next, "isdlc workflow next")
    command = parsing.add_command(commands, "check", "Judge the gates, and change nothing")
    text = "judge all of this workflow from its committed record, as in CI"
    command.add_argument("name", nargs="?", metavar="NAME", help=text)
    parsing.handle(command, _check, "isdlc workflow check csv-export")
    command = parsing.add_command(commands, "advance", "Pass the phase if its gate holds")
    text = "send the work back instead: to PHASE, or else to implementation"
    command.add_argument("--back", nargs="?", const="", metavar="PHASE", help=text)
    command.add_argument("--reason", metavar="TEXT", help="with --back: what must be redone")
    parsing.handle(command, _advance, "isdlc workflow advance")
    text = "Approve the artifacts that wait for you, or more attempts at a gate"
    command = parsing.add_command(commands, "approve", text)
    command.add_argument("--reason", metavar="TEXT", help="kept in the record")
    parsing.handle(command, _approve, "isdlc workflow approve")
    command = parsing.add_command(commands, "skip", "Go on without this phase")
    command.add_argument("--reason", metavar="TEXT", required=True, help="kept in the record")
    parsing.handle(command, _skip, "isdlc workflow skip --reason 'No design choice to make'")
    command = parsing.add_command(commands, "cancel", "End the workflow, and keep its work")
    command.add_argument("--reason", metavar="TEXT", help="kept in the record")
    parsing.handle(command, _cancel, "isdlc workflow cancel")


def _start(arguments: argparse.Namespace) -> None:
    selected, goal_root = _select_here(arguments), find_workspace(arguments.folder)
    description, now = editing.clean(arguments.text, "request"), steps.now("milliseconds")
    with steps.changing(selected) as store:
        run = starting.plan(store, arguments.type, description, arguments.name, now)
        is_resumed = run.started_at != now
        purpose = Goal(goal_root).purpose
        # The state is written last: after a kill, the same command finishes the job.
        starting.make_branch(selected.root, run)
        if not purpose:
            editing.start(
                goal_root, run.description, replace=False, conversation=running_conversation()
            )
        store.save(run)
    if not run.branch:
        output.warn("this is no git repository, so no branch was made.")
    elif git.is_tracked(os.path.join(selected.root, selected.state)):
        output.warn(f"git tracks {selected.state}. Run `git rm --cached {selected.state}`.")
    lines = [f"{'Took up' if is_resumed else 'Started'} the {run.type} workflow '{run.name}'."]
    if run.branch:
        lines.append(f"Branch: {run.branch}")
    lines.append(f"Folder: {store.definition.folder(run.name)}/")
    lines.append(
        f"Goal{', already open' if purpose else ''}: {one_line(purpose or run.description)}"
    )
    lines.append(f"Next: `{_cli(selected)} workflow next`")
    _report(arguments, selected, lines, resumed=is_resumed, opened_goal=not purpose)


def _status(arguments: argparse.Namespace) -> None:
    selected = _select(arguments)
    current = standing.status(selected)
    if arguments.json:
        output.print_json({"workflow": current and current._asdict()})
    elif current:
        workflow_report.print_status(current)
    else:
        print("No workflow is in progress.")


def _next(arguments: argparse.Namespace) -> None:
    selected = _select(arguments)
    store, cli = steps.open_store(selected), _cli(selected)
    latest = store.latest()
    if latest and not latest.is_open:
        output.report(arguments.json, {"action": "close"}, _finished(latest, cli))
        return
    run = steps.require_active(store)
    step = instructions.next_step(store, run)
    text = instructions.describe(step, run, cli)
    gate = step.phase._asdict()
    about = {"action": step.action, "phase": gate.pop("key"), "agent": gate.pop("agent") or None}
    output.report(
        arguments.json, {**about, "prompt": step.prompt, "gate": gate, "text": text}, text
    )


def _check(arguments: argparse.Namespace) -> int:
    selected = _select_here(arguments)
    store = steps.open_store(selected)
    run = _run_to_check(store, arguments.name)
    selected = workflow_report.member_of(run, selected)
    is_whole = arguments.name is not None or not run.is_open
    judge = gates.judge_whole if is_whole else gates.judge_step
    with workflow_report.shell_for(selected) as shell:
        findings = judge(store, run, shell)
    unmet = gates.unmet(findings)
    subject = f"'{run.name}'" if is_whole else run.phase
    verdict = f"{len(unmet)} unmet in {subject}." if unmet else f"Every gate of {subject} holds."
    fields = {"name": run.name, "holds": not unmet, "gates": _as_json(findings)}
    output.report(arguments.json, fields, _join(selected, findings, f"{verdict} {_UNJUDGED}"))
    return 1 if unmet else 0


def _run_to_check(store: Store, name: str | None) -> Run:
    if name is None:
        if not store.active and not store.latest() and store.names():
            remedy = f"Name one, as in `isdlc workflow check NAME`. {suggest('', store.names())}"
            raise IsdlcError("no workflow is in progress", remedy=remedy)
        return store.latest() or steps.require_active(store)
    # A branch's name or a folder's path does too, which is what CI has at hand.
    wanted = name.rstrip("/").rpartition("/")[2].lower()
    for known in store.names():
        if known.lower() == wanted and (record := store.record(known)):
            return record
    if store.active and store.active.name.lower() == wanted:
        return steps.require_active(store)
    raise IsdlcError(f"no gate record for '{name}'", remedy=suggest(name, store.names()))


def _advance(arguments: argparse.Namespace) -> int:
    selected = _select_here(arguments)
    if arguments.back is not None:
        return _send_back(arguments, selected)
    if arguments.reason is not None:
        raise IsdlcError("--reason goes with --back", remedy="Give both, or neither.")
    with workflow_report.shell_for(selected) as shell:
        before, run, findings = steps.advance(selected, shell)
    unmet, store = gates.unmet(findings), Store(selected)
    if not unmet:
        lines = [f"Passed {before.phase}. {_UNJUDGED}", _onwards(store, run)]
    elif run == before:
        lines = [f"{run.phase} waits for the user's approval."]
    else:
        attempts = f"attempt {len(run.failures)} of {store.definition.max_attempts}"
        lines = [f"{run.phase} did not pass ({attempts}). Next: `{_cli(selected)} workflow next`"]
    text = _join(selected, findings, "\n".join(lines))
    _report(arguments, selected, [text], passed=not unmet, gates=_as_json(findings))
    return 1 if unmet else 0


def _send_back(arguments: argparse.Namespace, selected: Layout) -> int:
    if arguments.reason is None:
        raise IsdlcError("--back needs a reason", remedy="Add --reason 'WHAT MUST BE REDONE'.")
    run = steps.send_back(selected, arguments.back, _reason(arguments))
    said = f"Sent the work back to {run.phase}. Next: `{_cli(selected)} workflow next`"
    _report(arguments, selected, [said])
    return 0


def _approve(arguments: argparse.Namespace) -> None:
    selected = _select(arguments)
    _, events = steps.approve(selected, _reason(arguments))
    lines = []
    for event in events:
        if event.kind == engine.APPROVED:
            lines.append(f"Approved {', '.join(dict(event.artifacts)) or event.phase}.")
        else:
            lines.append(f"Allowed more attempts at {event.phase}.")
    _report(arguments, selected, lines)


def _skip(arguments: argparse.Namespace) -> None:
    selected = _select(arguments)
    run = steps.skip(selected, _reason(arguments))
    lines = [f"Skipped {run.events[-1].phase}.", _onwards(Store(selected), run)]
    _report(arguments, selected, lines)


def _cancel(arguments: argparse.Namespace) -> None:
    selected = _select(arguments)
    run = steps.cancel(selected, _reason(arguments))
    _report(arguments, selected, [f"Cancelled '{run.name}'. Its branch, files and goal are kept."])


def _onwards(store: Store, run: Run) -> str:
    cli = _cli(store.layout)
    commit = f"Commit the work, with {store.definition.folder(run.name)}/."
    if run.is_open:
        return f"{commit} Next is {run.phase}: `{cli} workflow next`"
    return f"{commit} {_finished(run, cli)}"


def _finished(run: Run, cli: str) -> str:
    return (
        f"The workflow '{run.name}' is finished. If the user wants a pull request,"
        f" `{cli} session close` opens it."
    )


def _report(arguments: argparse.Namespace, at: Layout, lines: list[str], **more: object) -> None:
    if not arguments.json:
        print("\n".join(lines))
        return
    current = standing.status(at)
    output.print_json({"workflow": current and current._asdict(), **more})


def _join(selected: Layout, findings: list[Finding], verdict: str) -> str:
    spelled = f"`{_cli(selected)} "
    shown = [f._replace(remedy=f.remedy.replace("`isdlc ", spelled)) for f in findings]
    return f"{gate_output.describe(shown)}\n{verdict}".lstrip()


def _as_json(findings: list[Finding]) -> list[dict[str, object]]:
    return [finding._asdict() for finding in findings]


def _reason(arguments: argparse.Namespace) -> str:
    return "" if arguments.reason is None else one_line(editing.clean(arguments.reason, "reason"))


def _select(arguments: argparse.Namespace) -> Layout:
    selected = layout.select(find_project(arguments.folder), arguments.folder)
    if selected.problem:
        raise selected.problem
    return selected


def _select_here(arguments: argparse.Namespace) -> Layout:
    """For what a project pre-approves. That must not stretch to another project's commands."""
    selected = _select(arguments)
    here = selected.root
    with suppress(IsdlcError):
        here = find_project()
    if here != selected.root:
        cause = "-C leads from this project into another, whose commands would run"
        raise IsdlcError(cause, path=selected.root, remedy="Run it from that folder.")
    return selected


def _cli(selected: Layout) -> str:
    """A model that came through a launcher is told that form, which is the pre-approved one."""
    if os.path.basename(sys.argv[0]) == "bootstrap.py":
        return launchers.installed_cli(os.path.join(selected.root, layout.RECEIPT))
    return program.name()
