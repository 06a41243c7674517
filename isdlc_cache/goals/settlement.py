"""Closing a goal: the archive first, then a pull request that can be tried again."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass

from isdlc_cache import git
from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals import archive_commit, editing, local_files, places, pull_request, waiting
from isdlc_cache.goals.description import MAX_BODY, Summary
from isdlc_cache.goals.goal import Goal
from isdlc_cache.goals.pull_request import Outcome
from isdlc_cache.goals.waiting import UNKNOWN_BRANCH, Pending
from isdlc_cache.text import clip


@dataclass
class Settlement:
    purpose: str
    # False when only the pull request of an earlier close was tried again.
    archived: bool
    uncommitted: list[str]
    pull_request: Outcome
    # Whether the archive was committed, or in a dry run would be.
    committed: bool = False
    # Why git did not commit it.
    commit_error: str = ""


def close(
    root: str,
    *,
    no_pr: bool,
    retry: bool,
    dry_run: bool,
    commit: bool = True,
    extra: Mapping[str, str] | None = None,
    draft: bool = False,
    held_back: bool = False,
) -> Settlement:
    """Close the open goal, or try the pull request of a closed one again.

    `extra` holds more sections for the request's body, as Markdown by title. `held_back` makes
    it a draft for what they say. Both are about the branch that is checked out: a retry there takes
    them anew if they are given, and otherwise uses what was kept, as it does for `draft`.
    """
    current, entries = Goal(root), waiting.load(root)
    checked_out = pull_request.current_branch(root)
    is_waiting_here = checked_out in entries or UNKNOWN_BRANCH in entries
    is_new = not retry and (bool(current.purpose) or not is_waiting_here)
    if is_new:
        current.require_open()
        key = checked_out
        pending = Pending(_summarise(current, extra or {}, draft, held_back), commit=commit)
        if not dry_run:
            _archive(root, key, pending)
    else:
        key = _choose_retry(entries, checked_out)
        pending = entries[key]
    branch = key or checked_out
    if extra and not is_new and branch == checked_out and not current.purpose:
        pending.summary.extra, pending.summary.held_back = _clipped(extra), held_back

    settled = Settlement(pending.summary.purpose, is_new, [], Outcome(reason="--no-pr was given."))
    # Once the next goal is open, the files hold more than this archive.
    holds_archive = branch == checked_out and (is_new or not current.purpose)
    if commit and pending.commit and branch and holds_archive:
        _commit(root, settled, dry_run)
    if not no_pr:
        settled.pull_request = pull_request.submit(
            root, pending.summary, branch, dry_run=dry_run, obstacle=settled.commit_error
        )
    # A retry from a branch that can have no request says nothing about the unknown one.
    is_unanswered = not (is_new or no_pr or key or settled.pull_request.branch)
    if not dry_run and not is_unanswered:
        _remember(root, key, branch, pending, settled)
    settled.uncommitted = _uncommitted(root)
    return settled


def _summarise(current: Goal, extra: Mapping[str, str], draft: bool, held_back: bool) -> Summary:
    return Summary(
        purpose=current.purpose,
        done_tasks=current.done_tasks,
        open_tasks=current.open_tasks,
        features=current.features(),
        decisions=current.own_decisions(),
        extra=_clipped(extra),
        draft=draft,
        held_back=held_back,
    )


def _clipped(sections: Mapping[str, str]) -> dict[str, str]:
    return {title: clip(text, MAX_BODY) for title, text in sections.items()}


def _archive(root: str, branch: str, pending: Pending) -> None:
    with editing.changing(root) as current:
        # Another command may have added to the goal before the lock was ours.
        given = pending.summary
        pending.summary = _summarise(current, given.extra, given.draft, given.held_back)
        waiting.put(root, branch, pending)
        editing.archive(current)


def _choose_retry(entries: dict[str, Pending], checked_out: str) -> str:
    for branch in (checked_out, UNKNOWN_BRANCH):
        if branch in entries:
            return branch
    failed = [branch for branch, pending in entries.items() if pending.failed]
    if not failed:
        raise IsdlcError("no pull request is waiting", remedy="Close a goal without --retry.")
    return failed[-1]


def _commit(root: str, settled: Settlement, dry_run: bool) -> None:
    if not archive_commit.is_wanted(root):
        return
    try:
        settled.committed = settled.archived if dry_run else archive_commit.make(root)
    except IsdlcError as error:
        settled.commit_error = str(error)


def _remember(root: str, key: str, branch: str, pending: Pending, settled: Settlement) -> None:
    """Keep the request for a retry if it failed, or was skipped on a feature branch."""
    outcome = settled.pull_request
    pending.failed = outcome.status == "failed"
    pending.commit = pending.commit and not settled.committed
    with local_files.lock(root):
        if pending.failed or (outcome.status == "skipped" and outcome.branch):
            waiting.put(root, branch, pending)
            if key == branch:
                return
        waiting.drop(root, key)


def _uncommitted(root: str) -> list[str]:
    if not shutil.which("git"):
        return []
    return git.uncommitted(root, f":!{places.FOLDER}")
