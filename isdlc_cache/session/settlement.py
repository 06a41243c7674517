"""Closing a goal: the archive first, then a pull request that can be tried again."""

import json
import os
import shutil
from dataclasses import asdict, dataclass

from isdlc_cache import files, git, jsonfile
from isdlc_cache.errors import IsdlcError
from isdlc_cache.session import editing, goal, pull_request, state
from isdlc_cache.session.description import Summary
from isdlc_cache.session.goal import Goal
from isdlc_cache.session.pull_request import Outcome

FORMAT = 1


@dataclass
class Settlement:
    purpose: str
    # False when only the pull request of an earlier close was tried again.
    archived: bool
    uncommitted: list[str]
    pull_request: Outcome


@dataclass
class Pending:
    """A closed goal whose pull request has not been made."""

    summary: Summary
    branch: str = ""
    failed: bool = True


def close(root: str, *, no_pr: bool, retry: bool, dry_run: bool) -> Settlement:
    current = Goal(root)
    pending = load_pending(root) if retry or not current.purpose else None
    if retry and not pending:
        raise IsdlcError("no pull request is waiting", remedy="Close a goal without --retry.")
    is_new = pending is None
    if not pending:
        current.require_open()
        pending = Pending(_summarise(current)) if dry_run else _archive(root)
    outcome = Outcome(reason="--no-pr was given.")
    if not no_pr:
        outcome = pull_request.submit(root, pending.summary, pending.branch, dry_run=dry_run)
    if not dry_run and (no_pr or outcome.url) and outcome.status != "failed":
        files.remove(state.path(root, "pr.json"))
    elif not dry_run:
        _save_pending(root, Pending(pending.summary, outcome.branch, outcome.status == "failed"))
    return Settlement(pending.summary.purpose, is_new, _uncommitted(root), outcome)


def load_pending(root: str) -> Pending | None:
    path = state.path(root, "pr.json")
    if not os.path.exists(path):
        return None
    fields = jsonfile.read_record(path, FORMAT)
    try:
        return Pending(Summary(**fields["summary"]), fields["branch"], fields["failed"])
    except (KeyError, TypeError):
        raise IsdlcError("damaged", path=path, remedy="Delete it.") from None


def _archive(root: str) -> Pending:
    with editing.changing(root) as current:
        current.require_open()
        pending = Pending(_summarise(current))
        _save_pending(root, pending)
        editing.archive(current)
    return pending


def _summarise(current: Goal) -> Summary:
    return Summary(current.purpose, current.done_tasks, current.open_tasks, current.features())


def _save_pending(root: str, pending: Pending) -> None:
    path = state.path(root, "pr.json")
    if os.path.islink(path):
        files.remove(path)
    files.write_atomic(path, json.dumps({"version": FORMAT, **asdict(pending)}).encode())


def _uncommitted(root: str) -> list[str]:
    return git.uncommitted(root, f":!{goal.FOLDER}") if shutil.which("git") else []
