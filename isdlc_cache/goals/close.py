"""Closes a goal: archives it, commits the archive, and opens a pull request that can be retried."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import clip
from isdlc_cache.goals import editing, storage
from isdlc_cache.goals.goal import Goal
from isdlc_cache.goals.pull_request import pending_requests, submit
from isdlc_cache.goals.pull_request.description import MAX_BODY, Summary
from isdlc_cache.goals.pull_request.pending_requests import Pending
from isdlc_cache.goals.pull_request.submit import Submission
from isdlc_cache.system import git


@dataclass
class CloseResult:
    purpose: str
    # False when only the pull request of an earlier close was tried again.
    archived: bool
    uncommitted: list[str]
    pull_request: Submission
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
    title: str = "",
    body: str = "",
) -> CloseResult:
    """Close the open goal, or try the pull request of a closed one again.

    `extra` holds more sections for the request's body, as Markdown by title. `held_back` makes the
    request a draft because of them, as for an unmet gate. Both describe the branch that is checked
    out, so a retry uses new values only on that branch, and otherwise the stored ones. A retry also
    keeps the author's `title` and `body`, unless new ones are given.
    """
    current, entries = Goal(root), pending_requests.load(root)
    checked_out = git.current_branch(root)
    is_new = not retry and (bool(current.purpose) or checked_out not in entries)
    if is_new:
        current.require_open()
        branch = checked_out
        given = Summary(
            extra=_clipped(extra or {}), draft=draft, held_back=held_back, title=title, body=body
        )
        pending = Pending(_with_goal(given, current), commit=commit)
        if not dry_run:
            _archive(root, branch, pending)
    else:
        branch = _choose_retry(entries, checked_out)
        pending = entries[branch]
        pending.summary.draft |= draft
        pending.summary.title = title or pending.summary.title
        pending.summary.body = body or pending.summary.body
        if extra and branch == checked_out and not current.purpose:
            pending.summary.extra, pending.summary.held_back = _clipped(extra), held_back

    result = CloseResult(
        pending.summary.purpose, is_new, [], Submission(reason="--no-pr was given.")
    )
    # Once the next goal is open, a commit of the files would take that goal along.
    holds_archive = branch == checked_out and (is_new or not current.purpose)
    if commit and pending.commit and branch and holds_archive:
        _commit(root, result, dry_run)
    if not no_pr:
        result.pull_request = submit.submit(
            root, pending.summary, branch, dry_run=dry_run, obstacle=result.commit_error
        )
    if not dry_run:
        _remember(root, branch, pending, result)
    result.uncommitted = storage.uncommitted_work(root)
    return result


def update_request(
    root: str, extra: Mapping[str, str], *, draft: bool, held_back: bool, dry_run: bool
) -> CloseResult:
    """Push to the open request of a goal that was closed before, and renew its `extra` sections."""
    summary = Summary(extra=_clipped(extra), draft=draft, held_back=held_back)
    request = submit.submit(root, summary, git.current_branch(root), dry_run=dry_run)
    return CloseResult("", False, storage.uncommitted_work(root), request)


def _with_goal(summary: Summary, current: Goal) -> Summary:
    return replace(
        summary,
        purpose=current.purpose,
        done_tasks=current.done_tasks,
        open_tasks=current.open_tasks,
        features=current.features(),
        decisions=current.own_decisions(),
    )


def _clipped(sections: Mapping[str, str]) -> dict[str, str]:
    return {title: clip(text, MAX_BODY) for title, text in sections.items()}


def _archive(root: str, branch: str, pending: Pending) -> None:
    with editing.changing(root) as current:
        # Another command may have added to the goal before the lock was ours.
        pending.summary = _with_goal(pending.summary, current)
        pending_requests.put(root, branch, pending)
        editing.archive(current)


def _choose_retry(entries: dict[str, Pending], checked_out: str) -> str:
    """Return the branch to retry: this one if it has a request waiting, else the last to fail."""
    if checked_out in entries:
        return checked_out
    failed = [branch for branch, pending in entries.items() if pending.failed]
    if not failed:
        raise IsdlcError("no pull request is waiting", remedy="Close a goal without --retry.")
    return failed[-1]


def _commit(root: str, result: CloseResult, dry_run: bool) -> None:
    if not git.is_tracked(os.path.join(root, storage.FOLDER)):
        return
    try:
        result.committed = result.archived if dry_run else _commit_goal_files(root)
    except IsdlcError as error:
        cause = f"the archive in {storage.FOLDER}/ is not committed: {error.cause}"
        result.commit_error = str(IsdlcError(cause, remedy="Fix that, or pass --no-commit."))


def _commit_goal_files(root: str) -> bool:
    """Commit the goal files alone, and say whether any had changed. What is staged stays so."""
    shared = (storage.PURPOSE, storage.ACTIVE, storage.DECISIONS)
    changed = []
    for name in (*shared, storage.CLOSED, storage.CLOSED_DECISIONS):
        pathspec = f":(literal){os.path.realpath(storage.goal_file(root, name))}"
        if git.changed(root, pathspec):
            changed.append(pathspec)
    if not changed:
        return False
    others = ("ls-files", "--others", "--exclude-standard", "--")
    if new := [pathspec for pathspec in changed if git.run(root, *others, pathspec)]:
        git.run(root, "add", "--intent-to-add", "--", *new)
    git.run(root, "commit", "--quiet", "--only", "-m", submit.ARCHIVE_SUBJECT, "--", *changed)
    return True


def _remember(root: str, branch: str, pending: Pending, result: CloseResult) -> None:
    """Keep the request for a retry if it failed, or was skipped on a feature branch."""
    outcome = result.pull_request
    pending.failed = outcome.status == "failed"
    pending.commit = pending.commit and not result.committed
    may_retry = pending.failed or (outcome.status == "skipped" and outcome.branch)
    with storage.lock(root):
        pending_requests.put(root, branch, pending if may_retry else None)
