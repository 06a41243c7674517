"""Closing a goal: the archive first, then a pull request that can be tried again."""

import json
import os
import shutil
from dataclasses import asdict, dataclass

from isdlc_cache import files, git, jsonfile
from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals import editing, places, pull_request, state
from isdlc_cache.goals.description import Summary
from isdlc_cache.goals.goal import Goal
from isdlc_cache.goals.pull_request import Outcome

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
    failed: bool = True


def close(root: str, *, no_pr: bool, retry: bool, dry_run: bool) -> Settlement:
    current, waiting, branch = Goal(root), load_waiting(root), pull_request.current_branch(root)
    is_new = not retry and bool(current.purpose or branch not in waiting)
    if is_new:
        current.require_open()
        summary = _summarise(current) if dry_run else _archive(root, branch)
    else:
        failed = [name for name, pending in waiting.items() if pending.failed]
        if branch not in waiting and not failed:
            raise IsdlcError("no pull request is waiting", remedy="Close a goal without --retry.")
        branch = branch if branch in waiting else failed[-1]
        summary = waiting[branch].summary
    outcome = Outcome(reason="--no-pr was given.")
    if not no_pr:
        outcome = pull_request.submit(root, summary, branch, dry_run=dry_run)
    if not dry_run:
        is_failed = outcome.status == "failed"
        waits = is_failed or (outcome.status == "skipped" and outcome.branch)
        with state.lock(root):
            _set_waiting(root, branch, Pending(summary, is_failed) if waits else None)
    return Settlement(summary.purpose, is_new, _uncommitted(root), outcome)


def load_waiting(root: str) -> dict[str, Pending]:
    """By branch, oldest first."""
    path = os.path.join(root, places.WAITING)
    if not os.path.exists(path):
        return {}
    try:
        entries = jsonfile.read_record(path, FORMAT)["branches"].items()
        return {name: Pending(Summary(**e["summary"]), e["failed"]) for name, e in entries}
    except (KeyError, TypeError, AttributeError):
        raise IsdlcError("damaged", path=path, remedy="Delete it.") from None


def _archive(root: str, branch: str) -> Summary:
    with editing.changing(root) as current:
        current.require_open()
        summary = _summarise(current)
        _set_waiting(root, branch, Pending(summary))
        editing.archive(current)
    return summary


def _summarise(current: Goal) -> Summary:
    return Summary(current.purpose, current.done_tasks, current.open_tasks, current.features())


def _set_waiting(root: str, branch: str, pending: Pending | None) -> None:
    path = os.path.join(root, places.WAITING)
    others = {name: asdict(entry) for name, entry in load_waiting(root).items() if name != branch}
    branches = others | ({branch: asdict(pending)} if pending else {})
    if branches:
        data = json.dumps({"version": FORMAT, "branches": branches}).encode()
        files.write_atomic(path, data, follow_link=False)
    else:
        files.remove(path)


def _uncommitted(root: str) -> list[str]:
    return git.uncommitted(root, f":!{places.FOLDER}") if shutil.which("git") else []
