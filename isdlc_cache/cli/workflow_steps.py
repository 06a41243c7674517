"""Runs the `isdlc workflow` commands that change a workflow."""

import argparse
import os
import shlex
from pathlib import Path

from isdlc_cache import config
from isdlc_cache.cli import output
from isdlc_cache.cli.conversation import running_conversation
from isdlc_cache.cli.discover import describe_gate_commands
from isdlc_cache.cli.workflow_shared import (
    command_name,
    describe_gates,
    select,
    select_here,
    shell_for,
)
from isdlc_cache.discovery import scan
from isdlc_cache.discovery.grouping import find_packages
from isdlc_cache.discovery.tree import Tree
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import join_truncated, one_line
from isdlc_cache.goals import editing
from isdlc_cache.goals.goal import Goal
from isdlc_cache.goals.pull_request import remotes
from isdlc_cache.project.paths import RECEIPT, Layout
from isdlc_cache.system import git
from isdlc_cache.workflow import (
    engine,
    gate_commands,
    gates,
    instructions,
    pull_request,
    starting,
    status,
    steps,
)
from isdlc_cache.workflow.engine import Run
from isdlc_cache.workflow.store import Store


def start(arguments: argparse.Namespace) -> None:
    selected = select_here(arguments)
    description, now = editing.clean(arguments.text, "request"), steps.now("milliseconds")
    with steps.changing(selected) as store:
        run = starting.plan(store, arguments.type, description, arguments.name, now)
        is_resumed = run.started_at != now
        purpose = Goal(selected.root).purpose
        left = git.current_branch(selected.root)
        beneath = [name for name in pull_request.unmerged_names(store) if name != run.name]
        # The state is written last: after a kill, the same command finishes the job.
        starting.make_branch(selected.root, run)
        if not purpose:
            editing.start(
                selected.root, run.description, replace=False, conversation=running_conversation()
            )
        store.save(run)
    if beneath and not (left and remotes.is_trunk(store.root, left)):
        _warn_about_stacking(run, left, beneath)
    _warn_about_git(store, run)
    _warn_about_other_runs(Store(selected))
    _warn_about_tests(store, run)
    verb = "Took up" if is_resumed else "Started"
    lines = [f"{verb} the {run.type} workflow '{run.name}'."]
    if run.branch:
        lines.append(f"Branch: {run.branch}")
    lines.append(f"Folder: {store.definition.folder(run.name)}/")
    if purpose:
        lines.append(f"Goal, already open: {one_line(purpose)}")
        if purpose != run.description:
            replace = f"`{command_name(selected)} session start --replace 'GOAL'`"
            lines.append(f"The pull request is named after it. If it is other work: {replace}")
    else:
        lines.append(f"Goal: {one_line(run.description)}")
    lines += _unagreed_commands(store)
    lines.append(f"Next: `{command_name(selected)} workflow next`")
    _report(arguments, selected, lines, resumed=is_resumed, opened_goal=not purpose)


def _unagreed_commands(store: Store) -> list[str]:
    """Describe the test, lint and type commands that `discover` finds, until some are stored."""
    settings = store.definition.settings
    if settings["workflow.test_command"].strip() or settings["workflow.checks"]:
        return []
    found = scan.gate_commands(find_packages(Tree(Path(store.layout.code_folder))))
    if not any(found.values()):
        return []
    return [describe_gate_commands(found, command_name(store.layout))]


def _warn_about_stacking(run: Run, left: str, beneath: list[str]) -> None:
    where = f"{run.branch} holds"
    if run.branch != left:
        where = f"{run.branch} branches from {left or 'a commit'}, which holds"
    output.warn(
        f"{where} another workflow's unmerged work ({join_truncated(beneath)})."
        " The pull request will hold it too, as a draft if its gates are unmet."
        " To keep them apart, cancel this workflow and start from the default branch."
    )


def _warn_about_other_runs(store: Store) -> None:
    for other in store.runs_elsewhere:
        record = os.path.join(store.root, store.record_path(other.name))
        if os.path.exists(record) and not git.is_tracked(record):
            output.warn(
                f"{store.definition.folder(other.name)}/ belongs to {other.branch} and is not"
                " committed yet, so it shows here too. Keep it out of this branch's commits."
            )


def _warn_about_tests(store: Store, run: Run) -> None:
    if not any(gates.phase_of(store, run, key).runs_tests for key in run.phases):
        return
    if not gate_commands.test_commands(
        store.layout.code_folder, config.load(store.root, strict=False)
    ):
        cause = f"this workflow has a test gate, but {gate_commands.NO_COMMAND}"
        output.warn(f"{cause}. {gate_commands.SET_COMMAND}")


def _is_install_uncommitted(root: str) -> bool:
    if not os.path.exists(os.path.join(root, RECEIPT)) or git.resolve(root, f"HEAD:./{RECEIPT}"):
        return False
    return not git.ask(root, "check-ignore", "--", RECEIPT)


def _warn_about_git(store: Store, run: Run) -> None:
    state, record = store.layout.state, store.record_path(run.name)
    if not run.branch:
        output.warn("this is no git repository, so no branch was made.")
        return
    if git.is_tracked(os.path.join(store.root, state)):
        output.warn(f"git tracks {state}, which is this checkout's. Run `git rm --cached {state}`.")
    if git.ask(store.root, "check-ignore", "--", record):
        output.warn(f"git ignores {record}, so no clone can check it. Take it off the ignore list.")
    if _is_install_uncommitted(store.root):
        remedy = "Commit it by itself, before the work"
        if run.base:
            refspec = shlex.quote(f"HEAD:{run.base}")
            remedy += f"; `git fetch . {refspec}` then gives it to {run.base} too"
        output.warn(
            f"the install is not committed yet, so only {run.branch} would get it. {remedy}."
        )


def advance(arguments: argparse.Namespace) -> int:
    selected = select_here(arguments)
    if arguments.back is not None:
        return _send_back(arguments, selected)
    if arguments.reason is not None:
        raise IsdlcError("--reason goes with --back", remedy="Give both, or neither.")
    shell = shell_for(selected, steps.require_latest(steps.open_store(selected)))
    before, run, findings = steps.advance(selected, shell)
    unmet, store = gates.unmet(findings), Store(selected)
    if before.is_finished and unmet:
        lines = [f"'{run.name}' has finished, but these gates no longer hold."]
    elif before.is_finished:
        lines = [f"Wrote the last steps into the record again. {_what_comes_next(store, run)}"]
    elif not unmet:
        lines = [f"Passed {before.phase}.", _what_comes_next(store, run)]
    elif run == before:
        lines = [f"{run.phase} waits for the user's approval."]
    else:
        attempts = f"attempt {len(run.failures)} of {store.definition.max_attempts}"
        said = f"{run.phase} did not pass ({attempts})."
        if engine.is_out_of_attempts(run, store.definition.max_attempts):
            said += " The gate is now stopped until the user approves more, skips it or cancels."
        lines = [f"{said} Next: `{command_name(selected)} workflow next`"]
    text = describe_gates(selected, findings, "\n".join(lines))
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
    said = f"Sent the work back to {run.phase}. Next: `{command_name(selected)} workflow next`"
    _report(arguments, selected, [said])
    return 0


def approve(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    run, granted = steps.approve(selected, _reason(arguments), arguments.name)
    verb = "Allowed" if granted.gate == gates.ATTEMPTS else "Approved"
    what = status.describe_approval(Store(selected), run, granted)
    _report(arguments, selected, [f"{verb} {what}."])


def switch(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    run, store = steps.switch(selected, arguments.type, _reason(arguments)), Store(selected)
    _warn_about_tests(store, run)
    lines = [f"'{run.name}' is now a {run.type} workflow."]
    if run.completed:
        lines.append(f"Kept: {', '.join(run.completed)}")
    dropped = [key for key in run.outcomes if key not in run.phases]
    if dropped:
        lines.append(f"Passed earlier, and not needed now: {', '.join(dropped)}")
    if remaining := [phase for phase in run.phases if phase not in run.outcomes]:
        lines.append(f"To do: {', '.join(remaining)}")
    _report(arguments, selected, [*lines, f"Next: `{command_name(selected)} workflow next`"])


def skip(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    run = steps.skip(selected, _reason(arguments))
    lines = [f"Skipped {run.events[-1].phase}.", _what_comes_next(Store(selected), run)]
    _report(arguments, selected, lines)


def cancel(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    run = steps.cancel(selected, _reason(arguments), arguments.name)
    _report(arguments, selected, [f"Cancelled '{run.name}'. Its branch, files and goal are kept."])


def _what_comes_next(store: Store, run: Run) -> str:
    return instructions.after_phase(store, run, run.events[-1].phase, command_name(store.layout))


def _report(arguments: argparse.Namespace, at: Layout, lines: list[str], **more: object) -> None:
    if not arguments.json:
        print("\n".join(lines))
        return
    current = status.status(at)
    output.print_json({"workflow": current and current._asdict(), **more})


def _reason(arguments: argparse.Namespace) -> str:
    return "" if arguments.reason is None else one_line(editing.clean(arguments.reason, "reason"))
