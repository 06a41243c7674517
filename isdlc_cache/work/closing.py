"""Closes a goal and commits its archive, and opens a branch's pull request so it can be retried."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from isdlc_cache.base import files, git, jsonfile, migrations, schema
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.work.goals import editing, storage
from isdlc_cache.work.goals.goal import Goal
from isdlc_cache.work.pull_request.description import Summary
from isdlc_cache.work.pull_request.submit import ARCHIVE_SUBJECT, Submission, submit
from isdlc_cache.work.workflow.report import Judgement, judge
from isdlc_cache.work.workflow.store import Store


@dataclass(frozen=True)
class CloseOptions:
    """The flags of `session close` and `workflow submit`."""

    no_pr: bool = False
    retry: bool = False
    dry_run: bool = False
    no_commit: bool = False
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


class Closing:
    """One `session close` or `workflow submit` on the checked-out branch."""

    def __init__(self, at: Layout, options: CloseOptions, show: Callable[[bytes], None]) -> None:
        """`show` gets the output of the gates' commands."""
        self._runs, self._root, self._options, self._show = Store(at), at.root, options, show
        self._branch, self._result = git.current_branch(at.root), CloseResult()
        self._pending = pending_requests(at.root).get(self._branch)

    def close(self) -> CloseResult:
        """Close the open goal, if there is one, and then do as `propose` does."""
        goal, options = Goal(self._root), self._options
        if goal.is_half_closed or (goal.purpose and not options.retry):
            self._result.archived = True
            if options.dry_run:
                self._take_request_from(goal)
            else:
                with editing.changing(self._root, must_be_open=False) as locked:
                    self._store(self._take_request_from(locked))
                    editing.archive(locked)
        # Once the next goal is open, a commit of the files would take that goal along.
        may_commit = self._branch and (self._result.archived or not goal.purpose)
        if may_commit and not options.no_commit and self._pending and self._pending.commit:
            self._commit_archive()
            self._pending.commit = not self._result.committed
        if not self._submit():
            goal.require_open()
        return self._result

    def propose(self) -> CloseResult:
        """Open or update the pull request of this branch's workflow, or retry a waiting one."""
        if not self._submit():
            remedy = "Switch to its branch. For a goal, run `isdlc session close`."
            raise IsdlcError("this branch has no workflow", remedy=remedy)
        return self._result

    def _take_request_from(self, goal: Goal) -> PendingRequest:
        # After an interruption, the goal's files may have lost tasks that the stored request has.
        if not goal.is_half_closed:
            goal.require_open()
        if not (self._pending and goal.is_half_closed):
            summary = Summary(goal.purpose, goal.done_tasks, goal.open_tasks, goal.features())
            summary.decisions = goal.own_decisions()
            self._pending = PendingRequest(summary, commit=not self._options.no_commit)
        self._apply_flags(self._pending.summary)
        return self._pending

    def _apply_flags(self, summary: Summary) -> None:
        """Take what the flags give. A retry keeps the rest from the first attempt."""
        summary.draft |= self._options.draft
        summary.title = self._options.title or summary.title
        summary.body = self._options.body or summary.body
        summary.chosen_base = self._options.base or summary.chosen_base

    def _commit_archive(self) -> None:
        """Commit the goal files alone. What is staged stays so."""
        root = self._root
        if not git.is_tracked(os.path.join(root, storage.FOLDER)):
            return
        names = [storage.PURPOSE, storage.ACTIVE, storage.DECISIONS]
        names += [storage.CLOSED, storage.CLOSED_DECISIONS]
        # The user's notes are theirs to commit, unless they were empty and closing removed them.
        names += [n for n in storage.NOTES if not os.path.lexists(storage.goal_file(root, n))]
        paths = [f":(literal){os.path.realpath(storage.goal_file(root, name))}" for name in names]
        changed = [path for path in paths if git.changed(root, path)]
        try:
            if changed and not self._options.dry_run:
                for path in changed:
                    if git.run(root, "ls-files", "--others", "--exclude-standard", "--", path):
                        git.run(root, "add", "--intent-to-add", "--", path)
                git.run(root, "commit", "-q", "--only", "-m", ARCHIVE_SUBJECT, "--", *changed)
            self._result.committed = bool(changed) or self._result.archived
        except IsdlcError as error:
            cause = f"the archive in {storage.FOLDER}/ is not committed: {error.cause}"
            self._result.commit_error = f"{cause}. Fix that, or pass --no-commit."

    def _submit(self) -> bool:
        """Submit the request and fill in the result. Return False if there is nothing to submit."""
        options, result, pending = self._options, self._result, self._pending
        root, judgement = self._root, Judgement()
        # Asked first, as the tests may leave files behind.
        if git.in_repository(root):
            result.uncommitted = git.changed(root, ":/", f":!{storage.FOLDER}")
        if options.retry and not pending:
            failed = {name: old for name, old in pending_requests(self._root).items() if old.failed}
            if not failed:
                raise IsdlcError("no pull request is waiting", remedy="Run it without --retry.")
            self._branch, pending = failed.popitem()
        else:
            if not options.dry_run:
                self._runs.restore_local()
            base = options.base or (pending and pending.summary.chosen_base) or ""
            judgement = judge(self._runs, base, None if options.no_pr else self._show)
        if not pending and not judgement.sections:
            return False
        pending = pending or PendingRequest(Summary(judgement.subject or self._branch))
        summary = pending.summary
        self._apply_flags(summary)
        if judgement.sections:
            summary.extra, summary.held_back = judgement.sections, bool(judgement.unmet)
            summary.judged, summary.recorded_base = judgement.commit, judgement.base
        result.purpose, result.unmet_gates = summary.purpose, judgement.unmet
        outcome = Submission(reason="--no-pr was given.")
        if not options.no_pr:
            outcome = submit(root, summary, self._branch, options.dry_run, result.commit_error)
        result.pull_request = outcome
        # The request is kept for a retry if it failed, or was skipped on a feature branch.
        pending.failed = outcome.status == "failed" or bool(result.commit_error)
        may_retry = pending.failed or (outcome.status == "skipped" and outcome.branch)
        if not options.dry_run and (may_retry or self._branch in pending_requests(self._root)):
            with storage.lock(root):
                storage.hide_from_git(root)
                self._store(pending if may_retry else None)
        return True

    def _store(self, pending: PendingRequest | None) -> None:
        """Store the branch's pending request, or with None forget it. The caller holds the lock."""
        root, requests = self._root, pending_requests(self._root)
        requests.pop(self._branch, None)
        if pending:
            requests[self._branch] = pending
        path = os.path.join(root, storage.PENDING_REQUESTS)
        if not requests:
            storage.remove(root, path)
            return
        branches = msgspec.to_builtins(requests)
        fields = {"version": migrations.PENDING_REQUESTS, "branches": branches}
        data = json.dumps(fields | {"seal": storage.sign(root, json.dumps(branches))}).encode()
        files.write_atomic(path, data, inside=root, locked=True, follow_link=False)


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
    migrations.require_known(fields, migrations.PENDING_REQUESTS, path)
    return schema.convert(branches, dict[str, PendingRequest], path, remedy="Delete it.")
