"""Closes a goal and commits its archive, and opens a branch's pull request so it can be retried."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace

from isdlc_cache.base import files, git, jsonfile, migrations, schema
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import clip
from isdlc_cache.work.goals import editing, storage
from isdlc_cache.work.goals.goal import Goal
from isdlc_cache.work.pull_request import submit
from isdlc_cache.work.pull_request.description import MAX_BODY, Summary
from isdlc_cache.work.pull_request.submit import Submission
from isdlc_cache.work.workflow.report import Judgement

# Judges the checked-out branch. It is given the base that the user named, if any.
Judge = Callable[[str], Judgement]


@dataclass(frozen=True)
class Options:
    """The flags of `session close` and `workflow submit`."""

    no_pr: bool = False
    retry: bool = False
    dry_run: bool = False
    commit: bool = True
    draft: bool = False
    title: str = ""
    body: str = ""
    base: str = ""


@dataclass
class PendingRequest:
    """A request that could not be opened or updated yet. It is stored on this machine."""

    summary: Summary
    failed: bool = True
    # Whether the archive is still to be committed.
    commit: bool = False


@dataclass
class CloseResult:
    purpose: str = ""
    # False when no goal was closed, as for a workflow's request or a retry.
    archived: bool = False
    uncommitted: list[str] = field(default_factory=list)
    pull_request: Submission = field(default_factory=Submission)
    # Whether the archive was committed, or in a dry run would be.
    committed: bool = False
    # Why git did not commit it.
    commit_error: str = ""
    unmet_gates: list[str] = field(default_factory=list)


def close(root: str, options: Options, judge: Judge) -> CloseResult:
    """Close the open goal, if there is one, and then do as `propose` does."""
    current, branch, result = Goal(root), git.current_branch(root), CloseResult()
    pending = pending_requests(root).get(branch)
    if current.is_half_closed or (current.purpose and not options.retry):
        # After an interruption, the goal's files may have lost tasks that the stored request has.
        if not (pending and current.is_half_closed):
            pending = PendingRequest(_with_goal(Summary(), current), commit=options.commit)
        _apply(options, pending.summary)
        result.archived = True
        if not options.dry_run:
            _archive(root, branch, pending)
    # Once the next goal is open, a commit of the files would take that goal along.
    holds_archive = result.archived or not current.purpose
    if pending and pending.commit and options.commit and branch and holds_archive:
        _commit(root, result, options.dry_run)
        pending.commit = not result.committed
    if not _propose(root, options, judge, pending, result):
        current.require_open()
    return result


def propose(root: str, options: Options, judge: Judge) -> CloseResult:
    """Open or update the pull request of this branch's workflow, or retry a waiting one."""
    pending, result = pending_requests(root).get(git.current_branch(root)), CloseResult()
    if not _propose(root, options, judge, pending, result):
        remedy = "Switch to its branch. For a goal, run `isdlc session close`."
        raise IsdlcError("this branch has no workflow", remedy=remedy)
    return result


def pending_requests(root: str) -> dict[str, PendingRequest]:
    """Return the pending requests by branch, oldest first."""
    path = os.path.join(root, storage.PENDING_REQUESTS)
    if not storage.exists(root, path):
        return {}
    fields = jsonfile.read_object(path, 200_000_000)
    branches = fields.get("branches")
    # A tracked file may have come with a clone, so it counts only if this user signed it.
    if git.is_tracked(path) and fields.get("seal") != storage.sign(root, json.dumps(branches)):
        return {}
    if migrations.major_version(fields) > migrations.PENDING_REQUESTS:
        raise IsdlcError("written by a newer isdlc", path=path, remedy="Upgrade isdlc.")
    return schema.convert(branches, dict[str, PendingRequest], path, remedy="Delete it.")


def _put_pending(root: str, branch: str, pending: PendingRequest | None) -> None:
    """Store a branch's pending request, or with None forget it. The caller holds the lock."""
    path = os.path.join(root, storage.PENDING_REQUESTS)
    branches = {name: asdict(old) for name, old in pending_requests(root).items() if name != branch}
    if pending:
        branches[branch] = asdict(pending)
    if not branches:
        storage.remove(root, path)
        return
    seal = storage.sign(root, json.dumps(branches))
    data = json.dumps({"version": migrations.PENDING_REQUESTS, "branches": branches, "seal": seal})
    files.write_atomic(path, data.encode(), inside=root, locked=True, follow_link=False)


def _propose(
    root: str, options: Options, judge: Judge, pending: PendingRequest | None, result: CloseResult
) -> bool:
    """Submit the request and fill in `result`. Return False if there is nothing to submit."""
    branch, judgement = git.current_branch(root), Judgement()
    # Asked first, as the tests may leave files behind.
    result.uncommitted = storage.uncommitted_work(root)
    if options.retry and not pending:
        branch, pending = _last_failure(root)
    else:
        judgement = judge(options.base or (pending.summary.chosen_base if pending else ""))
    if not pending and not judgement.sections:
        return False
    pending = pending or PendingRequest(Summary(judgement.subject or branch))
    summary = pending.summary
    _apply(options, summary)
    if judgement.sections:
        summary.extra = {title: clip(text, MAX_BODY) for title, text in judgement.sections.items()}
        summary.held_back, summary.judged = bool(judgement.unmet), judgement.commit
        summary.recorded_base = judgement.base
    result.purpose, result.unmet_gates = summary.purpose, judgement.unmet
    if options.no_pr:
        result.pull_request.reason = "--no-pr was given."
    else:
        result.pull_request = submit.submit(
            root, summary, branch, dry_run=options.dry_run, obstacle=result.commit_error
        )
    if not options.dry_run:
        _remember(root, branch, pending, result)
    return True


def _apply(options: Options, summary: Summary) -> None:
    """Take what the flags give. A retry keeps the rest from the first attempt."""
    summary.draft |= options.draft
    summary.title = options.title or summary.title
    summary.body = options.body or summary.body
    summary.chosen_base = options.base or summary.chosen_base


def _with_goal(summary: Summary, current: Goal) -> Summary:
    return replace(
        summary,
        purpose=current.purpose,
        done_tasks=current.done_tasks,
        open_tasks=current.open_tasks,
        features=current.features(),
        decisions=current.own_decisions(),
    )


def _archive(root: str, branch: str, pending: PendingRequest) -> None:
    with editing.changing(root, must_be_open=False) as current:
        if not current.is_half_closed:
            current.require_open()
            # Another command may have added to the goal before the lock was ours.
            pending.summary = _with_goal(pending.summary, current)
        _put_pending(root, branch, pending)
        editing.archive(current)


def _last_failure(root: str) -> tuple[str, PendingRequest]:
    for branch, pending in reversed(pending_requests(root).items()):
        if pending.failed:
            return branch, pending
    raise IsdlcError("no pull request is waiting", remedy="Run it without --retry.")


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
    names = [storage.PURPOSE, storage.ACTIVE, storage.DECISIONS]
    names += [storage.CLOSED, storage.CLOSED_DECISIONS]
    # The user's own notes are theirs to commit, unless they were empty and closing removed them.
    names += [name for name in storage.NOTES if not os.path.lexists(storage.goal_file(root, name))]
    changed = []
    for name in names:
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


def _remember(root: str, branch: str, pending: PendingRequest, result: CloseResult) -> None:
    """Keep the request for a retry if it failed, or was skipped on a feature branch."""
    outcome = result.pull_request
    pending.failed = outcome.status == "failed" or bool(result.commit_error)
    may_retry = pending.failed or (outcome.status == "skipped" and outcome.branch)
    if may_retry or branch in pending_requests(root):
        with storage.lock(root):
            storage.hide_from_git(root)
            _put_pending(root, branch, pending if may_retry else None)
