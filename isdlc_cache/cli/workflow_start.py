"""Runs `isdlc workflow start`."""

import argparse
import os

from isdlc_cache.base import config, git, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import RECEIPT
from isdlc_cache.base.text import join_truncated
from isdlc_cache.cli import output
from isdlc_cache.cli.conversation import routine_program
from isdlc_cache.cli.workflow_shared import select_here
from isdlc_cache.cli.workflow_steps import what_next
from isdlc_cache.work.goals import editing
from isdlc_cache.work.workflow import (
    changes,
    gate_commands,
    gates,
    instructions,
    local_runs,
    pull_request,
    starting,
    status,
    steps,
)
from isdlc_cache.work.workflow.engine import Run
from isdlc_cache.work.workflow.store import Store


def start(arguments: argparse.Namespace) -> None:
    selected = select_here(arguments)
    description, now = editing.clean(arguments.text, "request"), steps.now("milliseconds")
    with steps.changing(selected) as store:
        local_runs.restore(store.root)
        run = starting.plan(store, arguments.type, description, arguments.name, now, arguments.base)
        is_resumed = run.started_at != now
        _require_commands(store, run)
        if store.run_from_record and not store.run_from_record.is_open:
            # A kill, or a teammate, ended it in its record alone, which is about to be left.
            store.save_state(store.run_from_record)
        # The state is written last: after a kill, the same command finishes the job.
        starting.make_branch(selected.root, run)
        store = Store(selected)
        starting.make_folder(store, run)
        if not is_resumed:
            changes.note_start(store, run)
        store.save(run)
    store = Store(selected)
    _warn_about_git(store, run)
    _warn_about_other_runs(store, run)
    if arguments.json:
        current = status.status(selected)
        output.print_json({"workflow": current and current._asdict(), "resumed": is_resumed})
        return
    print(f"{'Took up' if is_resumed else 'Started'} the {run.type} workflow '{run.name}'.")
    if run.branch:
        print(f"Branch: {run.branch}, from {run.base}" if run.base else f"Branch: {run.branch}")
    print(f"Folder: {store.definition.folder(run.name)}/")
    for other in store.runs_elsewhere:
        print(f"'{other.name}' waits on the branch {other.branch}.")
    print(what_next(store, run))


def _require_commands(store: Store, run: Run) -> None:
    """Have a model agree on the commands while the code is untouched. A person is only warned."""
    phases = [gates.phase_of(store, run, key) for key in run.phases]
    needs_tests = any(phase.runs_tests or phase.reproduces for phase in phases)
    if not needs_tests or store.definition.settings["workflow.test_command"].strip():
        return
    cause = f"this workflow runs the tests, but {gate_commands.NO_COMMAND}"
    if routine_program() == program.AGENT and not run.events:
        raise IsdlcError(cause, remedy=instructions.how_to_agree())
    output.warn(f"{cause}. {gate_commands.SET_COMMAND}")


def _warn_about_git(store: Store, run: Run) -> None:
    root, state, record = store.root, store.layout.state, store.record_path(run.name)
    if not run.branch:
        output.warn("this is no git repository, so no branch was made.")
        return
    if git.is_tracked(os.path.join(root, state)):
        output.warn(f"git tracks {state}, which is this checkout's. Run `git rm --cached {state}`.")
    is_local = local_runs.is_local(root, store.definition.folder(run.name))
    if not is_local and git.ask(root, "check-ignore", "--", record):
        output.warn(f"git ignores {record}, so no clone can check it. Take it off the ignore list.")
    if git.changed(root, RECEIPT, config.PROJECT_FILE):
        output.warn(
            "isdlc's install or settings are not committed yet. To keep them out of the pull"
            f" request, commit them on {run.base or 'the base branch'}, push that, and merge it"
            f" into {run.branch}."
        )


def _warn_about_other_runs(store: Store, run: Run) -> None:
    if beneath := [name for name in pull_request.unmerged_names(store) if name != run.name]:
        output.warn(
            f"{run.branch} holds another workflow's unmerged work ({join_truncated(beneath)})."
            " The pull request will hold it too, as a draft if its gates are unmet."
        )
    for other in store.runs_elsewhere:
        folder = store.definition.folder(other.name)
        if git.changed(store.root, f":(literal){folder}"):
            output.warn(
                f"{folder}/ belongs to {other.branch} and is not committed yet, so it shows here"
                " too. Keep it out of this branch's commits."
            )
