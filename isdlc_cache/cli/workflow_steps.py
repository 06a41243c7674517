"""Runs the `isdlc workflow` commands that change a workflow."""

import argparse

from isdlc_cache.base import program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import one_line
from isdlc_cache.cli import output
from isdlc_cache.cli.conversation import routine_program, with_sandbox_advice
from isdlc_cache.cli.workflow_shared import describe_gates, select, select_here, shell_for
from isdlc_cache.work.goals import editing
from isdlc_cache.work.workflow import engine, gates, instructions, status, steps
from isdlc_cache.work.workflow.engine import Run
from isdlc_cache.work.workflow.store import Store


def advance(arguments: argparse.Namespace) -> int:
    selected = select_here(arguments)
    if arguments.back is not None:
        return _send_back(arguments, selected)
    if arguments.reason is not None:
        raise IsdlcError("--reason goes with --back", remedy="Give both, or neither.")
    before, run, findings = steps.advance(selected, shell_for(selected))
    unmet, store = gates.unmet(findings), Store(selected)
    if before.is_finished and unmet:
        lines = [f"'{run.name}' has finished, but these gates no longer hold."]
    elif before.is_finished:
        lines = ["Wrote the last steps into the record again.", what_next(store, run)]
    elif not unmet:
        lines = [f"Passed {before.phase}.", what_next(store, run)]
    elif run == before:
        lines = [f"{run.phase} waits for the user's approval."]
    else:
        attempts = f"attempt {len(run.failures)} of {store.definition.max_attempts}"
        said = f"{run.phase} did not pass ({attempts})."
        if engine.is_out_of_attempts(run, store.definition.max_attempts):
            said += " The gate is now stopped until the user approves more, skips it or cancels."
        lines = [said]
    text = describe_gates(findings, "\n".join(lines))
    _report(
        arguments,
        selected,
        [text],
        passed=not unmet,
        gates=[finding._asdict() for finding in findings],
    )
    return 1 if unmet else 0


def _send_back(arguments: argparse.Namespace, selected: Layout) -> int:
    if arguments.reason is None:
        raise IsdlcError("--back needs a reason", remedy="Add --reason 'WHAT MUST BE REDONE'.")
    run = steps.send_back(selected, arguments.back, _reason(arguments))
    lines = [f"Sent the work back to {run.phase}.", what_next(Store(selected), run)]
    _report(arguments, selected, lines)
    return 0


def approve(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    run, granted = steps.approve(selected, _reason(arguments), arguments.name)
    verb = "Allowed" if granted.gate == gates.ATTEMPTS else "Approved"
    what = status.describe_approval(Store(selected), run, granted)
    _report(arguments, selected, [f"{verb} {what}."])


def switch(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    run = steps.switch(selected, arguments.type, _reason(arguments))
    lines = [f"'{run.name}' is now a {run.type} workflow."]
    if run.completed:
        lines.append(f"Kept: {', '.join(run.completed)}")
    dropped = [key for key in run.outcomes if key not in run.phases]
    if dropped:
        lines.append(f"Passed earlier, and not needed now: {', '.join(dropped)}")
    if remaining := [phase for phase in run.phases if phase not in run.outcomes]:
        lines.append(f"To do: {', '.join(remaining)}")
    _report(arguments, selected, [*lines, what_next(Store(selected), run)])


def skip(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    run = steps.skip(selected, _reason(arguments))
    lines = [f"Skipped {run.events[-1].phase}.", what_next(Store(selected), run)]
    _report(arguments, selected, lines)


def cancel(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    run = steps.cancel(selected, _reason(arguments), arguments.name)
    _report(arguments, selected, [f"Cancelled '{run.name}'. Its branch and files are kept."])


def what_next(store: Store, run: Run) -> str:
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


def _report(arguments: argparse.Namespace, at: Layout, lines: list[str], **more: object) -> None:
    if not arguments.json:
        print("\n".join(lines))
        return
    current = status.status(at)
    output.print_json({"workflow": current and current._asdict(), **more})


def _reason(arguments: argparse.Namespace) -> str:
    return "" if arguments.reason is None else one_line(editing.clean(arguments.reason, "reason"))
