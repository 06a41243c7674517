"""Defines `isdlc workflow`, and runs those of its commands that only read."""

import argparse

from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.paths import Layout
from isdlc_cache.cli import output, paging, parsing, submitting, workflow_start, workflow_steps
from isdlc_cache.cli.conversation import routine_program, with_sandbox_advice
from isdlc_cache.cli.workflow_shared import (
    describe_gates,
    member_of,
    print_approvable,
    print_status,
    select,
    select_here,
    shell_for,
)
from isdlc_cache.work.workflow import gates, instructions, status, steps
from isdlc_cache.work.workflow.engine import Run
from isdlc_cache.work.workflow.store import Store

_UNJUDGED = "Any written criteria are the model's to judge, and were not checked."


def register(parser: argparse.ArgumentParser) -> None:
    example = "isdlc workflow start change 'Add CSV export'"
    commands = parsing.subcommands(parser, example)
    command = parsing.add_command(commands, "start", "Begin a workflow, on a branch of its own")
    command.add_argument("type", metavar="TYPE", help="usually change; or quick, fix or feature")
    command.add_argument("text", metavar="TEXT", help="the request")
    text = "of its folder and branch; that of an unfinished workflow takes it up"
    command.add_argument("--name", metavar="NAME", help=text)
    text = "the branch to start from and propose to; a workflow in progress here then waits"
    command.add_argument("--base", metavar="NAME", default="", help=text)
    parsing.handle(command, workflow_start.start, example)
    command = parsing.add_command(commands, "status", "Show the phase, and what blocks it")
    parsing.handle(command, _status, "isdlc workflow status")
    command = parsing.add_command(commands, "next", "Say what to do now: agent, prompt and gate")
    text = "add the agent's instructions and brief, to do the phase without delegating"
    command.add_argument("--inline", action="store_true", help=text)
    text = "with --inline: leave out what this client loads itself"
    command.add_argument("--client", metavar="NAME", help=text)
    paging.add_flag(command)
    parsing.handle(command, _next, "isdlc workflow next")
    command = parsing.add_command(commands, "check", "Judge the gates, and change nothing")
    text = "judge all of this workflow from its committed record, as in CI"
    command.add_argument("name", nargs="?", metavar="NAME", help=text)
    parsing.handle(command, _check, "isdlc workflow check csv-export")
    command = parsing.add_command(commands, "advance", "Pass the phase if its gate holds")
    text = "send the work back instead: to PHASE, else implementation or the previous phase"
    command.add_argument("--back", nargs="?", const="", metavar="PHASE", help=text)
    command.add_argument("--reason", metavar="TEXT", help="with --back: what must be redone")
    parsing.handle(command, workflow_steps.advance, "isdlc workflow advance")
    text = "Judge the gates again, push, and open or update the pull request"
    submitting.register(parsing.add_command(commands, "submit", text), closes_goal=False)
    text = "Approve what `status` says is waiting for you"
    command = parsing.add_command(commands, "approve", text)
    text = "a finished workflow whose work has changed; default: this branch's"
    command.add_argument("name", nargs="?", metavar="NAME", help=text)
    command.add_argument("--reason", metavar="TEXT", help="kept in the record")
    parsing.handle(command, workflow_steps.approve, "isdlc workflow approve")
    command = parsing.add_command(commands, "skip", "Go on without this phase")
    command.add_argument("--reason", metavar="TEXT", required=True, help="kept in the record")
    parsing.handle(
        command, workflow_steps.skip, "isdlc workflow skip --reason 'No design choice to make'"
    )
    text = "Change the workflow's type, and keep the phases that have passed"
    command = parsing.add_command(commands, "switch", text)
    command.add_argument("type", metavar="TYPE", help="as for `start`")
    command.add_argument("--reason", metavar="TEXT", help="kept in the record")
    parsing.handle(command, workflow_steps.switch, "isdlc workflow switch feature")
    command = parsing.add_command(commands, "cancel", "End the workflow, and keep its work")
    text = "one that waits on another branch; default: this branch's"
    command.add_argument("name", nargs="?", metavar="NAME", help=text)
    command.add_argument("--reason", metavar="TEXT", help="kept in the record")
    parsing.handle(command, workflow_steps.cancel, "isdlc workflow cancel")


def _status(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    current, store = status.status(selected), Store(selected)
    elsewhere = {run.name: run.branch for run in store.runs_elsewhere}
    if arguments.json:
        output.print_json({"workflow": current and current._asdict(), "other_branches": elsewhere})
        return
    if current:
        print_status(current)
    else:
        print("No workflow is in progress.")
        try:
            _print_last_run(store)
        except IsdlcError as error:
            output.warn(error)
    for name, branch in elsewhere.items():
        print(f"'{name}' waits on the branch {branch}.")


def _print_last_run(store: Store) -> None:
    if run := steps.left_unfinished(store):
        output.advise(f"This branch's '{run.name}' is unfinished. {gates.resume_hint(store, run)}")
    elif run := store.run_of_branch():
        findings = gates.judge_whole(store, run)
        print(f"This branch's '{run.name}' is finished.")
        for finding in gates.unmet(findings):
            output.say(finding.evidence, f"  Unmet in {finding.phase}: ")
        if approvable := gates.approvable(findings):
            print_approvable(status.describe_approval(store, run, approvable))
    elif not store.is_kept_by_upstream:
        for run in steps.finished_and_waiting(store):
            print(f"The finished '{run.name}' has changed since you approved it.")
            if approvable := gates.approvable(gates.judge_whole(store, run)):
                what = status.describe_approval(store, run, approvable)
                print_approvable(what, gates.approve_command(run))


def _next(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    store = steps.open_store(selected)
    latest = store.run_of_branch()
    if latest and not latest.is_open:
        action, text = "close", instructions.describe_finish(store, latest)
        if unmet := gates.unmet(gates.judge_whole(store, latest)):
            said = f"'{latest.name}' has finished, but these gates no longer hold."
            action, text = "fix gates", describe_gates(unmet, said)
        output.report(arguments.json, {"action": action}, text, verbatim=True)
        return
    run = steps.require_active(store)
    step = instructions.next_step(store, run)
    text = with_sandbox_advice(instructions.describe(step, run, inline=arguments.inline))
    again = f"{routine_program()} workflow next"
    if arguments.inline and step.action == instructions.WORK:
        text = f"{text}\n\n{_agent_text(selected, step, arguments.client)}".rstrip()
        again += f" --inline --client {arguments.client}" if arguments.client else " --inline"
    text = paging.shown(arguments, text, again)
    gate = step.phase._asdict()
    about = {"action": step.action, "phase": gate.pop("key"), "agent": gate.pop("agent") or None}
    fields = {**about, "prompt": step.prompt, "gate": gate, "text": text}
    output.report(arguments.json, fields, text, verbatim=True)


def _agent_text(selected: Layout, step: instructions.Step, client_name: str | None) -> str:
    """Return the instructions and brief of the phase's agent, for `next --inline`."""
    # Only this form of `next` needs the catalog and the clients, which are slow to import.
    from isdlc_cache.clients import table
    from isdlc_cache.sources import freshness
    from isdlc_cache.work import briefing

    client = table.find(client_name or table.DEFAULT)
    text, problems = briefing.text_for(selected, freshness.current_catalog(selected), step, client)
    for problem in problems:
        output.warn(problem)
    return text


def _check(arguments: argparse.Namespace) -> int:
    selected = select_here(arguments)
    store = steps.open_store(selected)
    run = _run_to_check(store, arguments.name)
    selected = member_of(run, selected)
    is_whole = arguments.name is not None or not run.is_open
    judge = gates.judge_whole if is_whole else gates.judge_step
    findings = judge(store, run, shell_for(selected))
    unmet = gates.unmet(findings)
    subject = f"'{run.name}'" if is_whole else run.phase
    verdict = f"{len(unmet)} unmet in {subject}." if unmet else f"Every gate of {subject} holds."
    fields = {
        "name": run.name,
        "holds": not unmet,
        "gates": [finding._asdict() for finding in findings],
    }
    output.report(arguments.json, fields, describe_gates(findings, f"{verdict} {_UNJUDGED}"))
    return 1 if unmet else 0


def _run_to_check(store: Store, name: str | None) -> Run:
    if name is None:
        if not store.run_in_progress and not store.run_of_branch() and store.names():
            remedy = f"Name one, as in `isdlc workflow check NAME`. {suggest('', store.names())}"
            raise IsdlcError("no workflow is in progress", remedy=remedy)
        return steps.require_latest(store)
    return steps.find_named(store, name)
