"""`isdlc workflow` takes a change through its phases and gates to a pull request."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import groupby
from typing import Any

import click

from isdlc_cache.base import files, program
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.paths import Layout, find_project
from isdlc_cache.base.text import join_truncated, one_line
from isdlc_cache.cli import output
from isdlc_cache.cli.conversation import paged, routine_program, with_sandbox_advice
from isdlc_cache.cli.parsing import CliGroup, Invocation, page_option
from isdlc_cache.clients import table
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.sources import freshness
from isdlc_cache.work import briefing
from isdlc_cache.work.closing import CloseOptions, CloseResult, Closing
from isdlc_cache.work.goals import editing, storage
from isdlc_cache.work.pull_request import description
from isdlc_cache.work.workflow import gates, instructions, starting, status, steps
from isdlc_cache.work.workflow.engine import GateResult, Run
from isdlc_cache.work.workflow.gate_commands import NO_COMMAND, SET_COMMAND, GateShell
from isdlc_cache.work.workflow.gates import Trial
from isdlc_cache.work.workflow.store import Store

_UNJUDGED = "Any written criteria are the model's to judge, and were not checked."
_NO_LONGER = "The workflow has finished, but these gates no longer hold."
_APPROVE = "`isdlc workflow approve`"
_name_argument = click.argument("name", required=False)
_reason_option = click.option("--reason", help="Kept in the record.")

workflow = CliGroup("workflow", help="Take a change through its phases and gates.", example="next")


@workflow.command(example="change 'Add CSV export'")
@click.argument("kind", metavar="TYPE")
@click.argument("text")
@click.option("--name", help="Of its folder and branch. An unfinished workflow's takes it up.")
@click.option("--base", default="", metavar="NAME", help="The branch to start from and propose to.")
def start(call: Invocation, kind: str, text: str, name: str | None, base: str) -> None:
    """Begin a workflow, on a branch of its own. TYPE is change, quick, fix or feature."""
    selected, request = _select_here(call), editing.clean(text, "request")
    run, is_resumed = starting.start(selected, kind, request, name, base, _require_commands)
    store = Store(selected)
    output.warn(*starting.warnings(store, run))
    print(f"{'Took up' if is_resumed else 'Started'} the {run.type} workflow '{run.name}'.")
    if run.branch:
        print("Branch:", ", from ".join(filter(None, [run.branch, run.base])))
    _report(call, f"Folder: {store.definition.folder(run.name)}/", run, resumed=is_resumed)


def _require_commands(trial: Trial) -> None:
    """Have a model agree on the commands while the code is untouched. A person is only warned."""
    needs_tests = any(phase.runs_tests for phase in trial.phases.values())
    if not needs_tests or trial.store.definition.settings["workflow.test_command"].strip():
        return
    cause = f"this workflow runs the tests, but {NO_COMMAND}"
    if routine_program() == program.AGENT and not trial.run.events:
        raise IsdlcError(cause, remedy=instructions.HOW_TO_AGREE)
    output.warn(f"{cause}. {SET_COMMAND}")


@workflow.command("status")
def show_status(call: Invocation) -> None:
    """Show the phase, and what it still needs."""
    store = Store(call.project())
    current = status.status(store.layout)
    elsewhere = {run.name: run.branch for run in store.runs_elsewhere}
    call.fields = {"workflow": current and current._asdict(), "other_branches": elsewhere}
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
    if run := store.left_unfinished():
        output.advise(f"This branch's '{run.name}' is unfinished. {gates.resume_hint(store, run)}")
    elif run := store.run_of_branch():
        findings = Trial(store, run).judge_whole()
        print(_describe_gates(gates.unmet(findings), f"This branch's '{run.name}' is finished."))
        if approvable := gates.approvable(findings):
            what = status.describe_approval(Trial(store, run), approvable)
            output.advise(f"{what} ({_APPROVE})", "  You can approve: ")


def print_status(current: status.Status) -> None:
    output.say(status.headline(current))
    lines = {
        "Request": one_line(current.description),
        "Folder": current.folder,
        "Branch": current.branch,
        "Completed": ", ".join(current.completed),
        "Skipped": ", ".join(current.skipped),
    }
    for label, value in lines.items():
        if value:
            output.say(value, f"  {label}: ")
    for blocker in current.blocked_by:
        output.say(blocker, "  Still needed: ")
    if current.can_approve:
        label = "  Waiting for your approval: " if current.is_waiting else "  You can approve: "
        output.advise(f"{current.can_approve} ({_APPROVE})", label)
    if current.kept_by == "upstream":
        print("  iSDLC keeps this workflow and judges its gates.")


@workflow.command("next")
@click.option("--inline", is_flag=True, help="Add the agent's instructions and brief.")
@click.option("--client", default=table.DEFAULT, metavar="NAME", help="As this client gets it.")
@page_option
def show_next(call: Invocation, inline: bool, client: str, page: int | None) -> None:
    """Say what to do now: the agent, its prompt and the gate."""
    selected = call.project()
    store = steps.open_store(selected)
    latest = store.run_of_branch()
    if latest and not latest.is_open:
        action, text = "close", instructions.describe_finish(store, latest)
        if unmet := gates.unmet(Trial(store, latest).judge_whole()):
            action, text = "fix gates", _describe_gates(unmet, _NO_LONGER)
        call.report({"action": action}, text, verbatim=True)
        return
    run = steps.require_active(store)
    step = instructions.next_step(store, run)
    text = with_sandbox_advice(instructions.describe(step, run, inline=inline))
    if inline and step.action == instructions.WORK and (agent := step.phase.agent):
        catalog = briefing.for_this_client(selected, freshness.current_catalog(selected))
        built = briefing.build(selected, catalog, table.find(client), agent, step.prompt)
        output.warn(*built.problems)
        own = briefing.own_instructions(selected.root, catalog, agent)
        text = "\n\n".join([text, own, built.brief.text()])
    text = paged(text, page, call.argv, is_json=call.json)
    gate = step.phase._asdict()
    about = {"action": step.action, "phase": gate.pop("key"), "agent": gate.pop("agent") or None}
    call.report({**about, "prompt": step.prompt, "gate": gate, "text": text}, text, verbatim=True)


@workflow.command(example="csv-export")
@_name_argument
def check(call: Invocation, name: str | None) -> int:
    """Judge the gates, and change nothing. With NAME, judge a whole committed record, as in CI."""
    store = steps.open_store(_select_here(call))
    if name is None and not store.run_in_progress and not store.run_of_branch() and store.names():
        remedy = f"Name one, as in `isdlc workflow check NAME`. {suggest('', store.names())}"
        raise IsdlcError("no workflow is in progress", remedy=remedy)
    run = steps.require_latest(store) if name is None else steps.find_named(store, name)
    shell = GateShell(store.member_of(run), _write)
    if name is None and run.is_open:
        subject, findings = run.phase, Trial(store, run).judge_step(shell)
    else:
        subject, findings = f"'{run.name}'", Trial(store, run).judge_whole(shell)
    unmet = gates.unmet(findings)
    verdict = f"{len(unmet)} unmet in {subject}." if unmet else f"Every gate of {subject} holds."
    fields = {"name": run.name, "holds": not unmet, "gates": [each._asdict() for each in findings]}
    call.report(fields, _describe_gates(findings, f"{verdict} {_UNJUDGED}"))
    return int(bool(unmet))


@workflow.command()
@click.option("--back", is_flag=False, flag_value="", metavar="[PHASE]", help="Send the work back.")
@click.option("--reason", help="With --back: what must be redone.")
def advance(call: Invocation, back: str | None, reason: str | None) -> int:
    """Pass the phase if its gate holds."""
    selected = _select_here(call)
    if (back is None) != (reason is None):
        raise IsdlcError("--back and --reason go together", remedy="Give both, or neither.")
    if back is not None:
        run = steps.send_back(selected, back, _clean(reason))
        _report(call, f"Sent the work back to {run.phase}.", run)
        return 0
    before, run, findings = steps.advance(selected, GateShell(selected, _write))
    unmet, store = gates.unmet(findings), Store(selected)
    if before.is_finished and unmet:
        said = _NO_LONGER
    elif before.is_finished:
        said = "Wrote the last steps into the record again."
    elif not unmet:
        said = f"Passed {before.phase}."
    elif run == before:
        said = f"{run.phase} waits for the user's approval."
    else:
        attempts = f"attempt {len(run.failures)} of {store.definition.max_attempts}"
        said = f"{run.phase} did not pass ({attempts})."
        if Trial(store, run).is_out_of_attempts:
            said += " The gate is now stopped until the user approves more, skips it or cancels."
    said, judged = _describe_gates(findings, said), list(map(GateResult._asdict, findings))
    _report(call, said, None if unmet else run, passed=not unmet, gates=judged)
    return int(bool(unmet))


@workflow.command()
@_name_argument
@_reason_option
def approve(call: Invocation, name: str | None, reason: str | None) -> None:
    """Approve what `status` says is waiting for you. NAME is a finished workflow."""
    selected = call.project()
    run, granted = steps.approve(selected, _clean(reason), name)
    verb = "Allowed" if granted.gate == gates.ATTEMPTS else "Approved"
    what = status.describe_approval(Trial(Store(selected), run), granted)
    _report(call, f"{verb} {what}.")


@workflow.command(example="--reason 'No design choice to make'")
@click.option("--reason", required=True, help="Kept in the record.")
def skip(call: Invocation, reason: str) -> None:
    """Go on without this phase."""
    run = steps.skip(call.project(), _clean(reason))
    _report(call, f"Skipped {run.events[-1].phase}.", run)


@workflow.command(example="feature")
@click.argument("kind", metavar="TYPE")
@_reason_option
def switch(call: Invocation, kind: str, reason: str | None) -> None:
    """Change the workflow's type, and keep the phases that have passed."""
    run = steps.switch(call.project(), kind, _clean(reason))
    kept = ", ".join(run.completed) or "no phase"
    _report(call, f"'{run.name}' is now a {run.type} workflow. Kept: {kept}.", run)


@workflow.command()
@_name_argument
@_reason_option
def cancel(call: Invocation, name: str | None, reason: str | None) -> None:
    """End the workflow, and keep its work. NAME is one that waits on another branch."""
    run = steps.cancel(call.project(), _clean(reason), name)
    _report(call, f"Cancelled '{run.name}'. Its branch and files are kept.")


def request_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags that `workflow submit` and `session close` share."""
    options = (
        click.option("--title", help="Default: the goal, or the workflow's request."),
        click.option("--body-file", metavar="FILE", help="A summary; - reads standard input."),
        click.option("--base", default="", metavar="NAME", help="The branch to propose to."),
        click.option("--draft", is_flag=True, help="Open the pull request as a draft."),
        click.option("--no-pr", is_flag=True, help="Push nothing and open nothing."),
        click.option("--no-commit", is_flag=True, help="Leave a goal's archive uncommitted."),
        click.option("--retry", is_flag=True, help="Only try a waiting pull request again."),
        click.option("--dry-run", is_flag=True, help="Show it and change nothing."),
    )
    for option in reversed(options):
        command = option(command)
    return command


@workflow.command(example="--title 'Add CSV export' --body-file -")
@request_options
def submit(call: Invocation, **options: Any) -> None:
    """Judge the gates again, push, and open or update the pull request."""
    propose(call, closes_goal=False, **options)


def propose(call: Invocation, closes_goal: bool, body_file: str | None, **flags: Any) -> None:
    """Open or update the pull request, after closing the goal if asked to."""
    root, title = call.root, flags["title"]
    flags["title"] = "" if title is None else description.checked_title(title)
    if body_file is not None:
        flags["body"] = _read_body(root, body_file)
    options = CloseOptions(**flags)
    work = Closing(call.workspace(), options, _write)
    result = work.close() if closes_goal else work.propose()
    request = result.pull_request
    output.warn(*_request_warnings(result, options))
    # A goal can be closed where there is no GitHub, but a submit has no other job.
    is_only_job = not (closes_goal or options.no_pr or options.dry_run)
    is_undone = is_only_job and request.status == "skipped"
    call.fields = {**asdict(result), "dry_run": options.dry_run}
    if not is_undone:
        _print_result(root, result, options)
    failure = result.commit_error
    if is_undone or request.status == "failed":
        failure = request.reason
    if failure:
        remedy = "Nothing is lost: the same command tries again."
        raise IsdlcError(failure.rstrip("."), remedy=remedy)


def _read_body(root: str, path: str) -> str:
    if path == "-":
        # One byte more than any body within the limit can have.
        data = sys.stdin.buffer.read(4 * description.MAX_WRITTEN + 1) if sys.stdin else b""
        return description.checked_body(files.decode(data, "standard input"), "standard input")
    text = Door(root).around(path).read(os.path.abspath(path), Origin.NAMED)
    return description.checked_body(text, path)


def _request_warnings(result: CloseResult, options: CloseOptions) -> Iterator[str]:
    request = result.pull_request
    for line in result.unmet_gates:
        yield f"a workflow gate is unmet: {line.rstrip('.')}."
    if result.uncommitted and not options.no_pr:
        names = join_truncated(result.uncommitted)
        yield f"the pull request will not have this uncommitted work: {names}."
    if request.unpushed_base_commits:
        commits = output.count(request.unpushed_base_commits, "commit")
        yield f"the pull request also has {commits} of {request.base}, until you push that."
    if request.status == "exists" and (options.title or options.body or options.base):
        yield "an open request keeps its own --title, --body-file and --base."


def _print_result(root: str, result: CloseResult, options: CloseOptions) -> None:
    request = result.pull_request
    archived, committed, pushed = "Archived", "Committed", "Pushed"
    if options.dry_run:
        archived, committed, pushed = "Would archive", "Would commit", "Would push"
    if result.archived:
        output.say(f"{archived} in {storage.FOLDER}/{storage.CLOSED}/: {result.purpose}")
    if result.committed:
        print(f"{committed} the archive.")
    if request.status == "created":
        note = " as a draft" if request.draft else ""
        output.say(f"Pushed {request.branch} and opened {request.url}{note}")
    elif request.status == "skipped":
        output.say(f"No pull request: {request.reason}")
    elif request.status == "exists":
        output.say(f"{pushed} {request.branch} to {request.url}")
        if request.draft and (result.unmet_gates or options.draft):
            print("It is a draft." if request.pushed else "It would be a draft.")
        elif request.draft:
            output.say(f"It is still a draft. `gh pr ready {request.url}` marks it as ready.")
    if options.dry_run and request.body and request.status != "exists":
        kind = "a draft pull request" if request.draft else "a pull request"
        plan = f"Would push {request.branch} and open {kind} into {request.base}:"
        output.say(plan if request.status == "planned" else f"Otherwise it would open {kind}:")
        print(f"\n# {request.title}\n\n{request.body.rstrip()}")
        if not options.body and (path := description.find_template(root)):
            output.say(f"\nFill in this template, and pass it as --body-file: {path}")


def _what_next(store: Store, run: Run) -> str:
    """Give a model its whole next step, which saves it a command. Give a person one line."""
    commit = instructions.what_to_commit(store, run)
    if routine_program() != program.AGENT:
        step = f"Next is {run.phase}: `isdlc workflow next` says what to do."
        if not run.is_open:
            step = f"'{run.name}' is finished. `isdlc workflow submit` opens its pull request."
        return program.in_remedies(f"{commit} {step}".strip())
    if run.is_open:
        step = instructions.describe(instructions.next_step(store, run), run)
    else:
        step = instructions.describe_finish(store, run)
    return with_sandbox_advice(f"{commit}\n\n{step}".strip())


def _report(call: Invocation, said: str, run: Run | None = None, **more: Any) -> None:
    """Print the status as JSON, or else what was done and the next step of `run`."""
    print(said)
    if call.json:
        current = status.status(call.project())
        call.fields = {"workflow": current and current._asdict(), **more}
    elif run:
        print(_what_next(Store(call.project()), run))


def _clean(reason: str | None) -> str:
    return "" if reason is None else one_line(editing.clean(reason, "reason"))


def _select_here(call: Invocation) -> Layout:
    """Select the project, but refuse `-C` into another: permission rules cover only this one."""
    selected = call.project()
    here = selected.root
    with suppress(IsdlcError):
        here = find_project()
    if here != selected.root:
        cause = "-C leads from this project into another, whose commands would run"
        raise IsdlcError(cause, path=selected.root, remedy="Run it from that folder.")
    return selected


def _describe_gates(findings: list[GateResult], verdict: str) -> str:
    lines = []
    for phase, group in groupby(findings, lambda finding: finding.phase):
        lines.append(phase)
        for finding in group:
            mark = "ok" if finding.holds else "UNMET"
            if finding.is_warning:
                mark = "WARN"
            said = ". ".join(filter(None, [finding.evidence, program.in_remedies(finding.remedy)]))
            lines.append(f"  {mark:5} {finding.gate:8} {said}")
    return "\n".join([*lines, verdict])


def _write(data: bytes) -> None:
    # A reader that has left must not stall the tests on a full pipe.
    with suppress(OSError):
        sys.stderr.buffer.write(data)
        sys.stderr.buffer.flush()
