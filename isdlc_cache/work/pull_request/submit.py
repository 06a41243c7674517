"""Pushes a feature branch and opens its pull request, or says why not."""

from contextlib import suppress
from dataclasses import dataclass, replace

from isdlc_cache.base import git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.work.pull_request import description, github
from isdlc_cache.work.pull_request.description import Summary
from isdlc_cache.work.pull_request.github import NoRequest

ARCHIVE_SUBJECT = "chore: archive the closed goal"


@dataclass
class Submission:
    # created, exists, skipped or failed; planned in a dry run.
    status: str = "skipped"
    reason: str = ""
    url: str = ""
    # Empty unless it is a feature branch.
    branch: str = ""
    base: str = ""
    title: str = ""
    body: str = ""
    pushed: bool = False
    draft: bool = False
    # What was done to a request that was open already, or in a dry run would be.
    gates_updated: bool = False
    made_draft: bool = False
    # The commits that it carries only because the local base branch was not pushed.
    unpushed_base_commits: int = 0


def submit(root: str, summary: Summary, branch: str, dry_run: bool, obstacle: str) -> Submission:
    """Push and open the request. A failure of git or GitHub is returned, never raised.

    With an `obstacle`, nothing is pushed, and it becomes the reason for the failure.
    """
    if summary.extra and branch and summary.judged != git.resolve(root, f"refs/heads/{branch}"):
        notice = {"These gates are for another commit": "Run `isdlc workflow submit` again."}
        summary = replace(summary, extra=notice | summary.extra, held_back=True)
    outcome = Submission(title=description.title(summary), draft=summary.draft or summary.held_back)
    try:
        submitter = _Submitter(root, summary, branch, outcome)
        if obstacle:
            raise IsdlcError(obstacle.rstrip("."))
        if request := submitter.find_open():
            submitter.update(request, dry_run)
        else:
            submitter.create(dry_run)
    except NoRequest as skip:
        outcome.status, outcome.reason = "skipped", str(skip)
    except (IsdlcError, OSError) as error:
        outcome.status, outcome.reason = "failed", str(error)
    if dry_run and not outcome.body:
        # It could not get as far as GitHub, and still shows what the request would say.
        base, commits = summary.chosen_base or summary.recorded_base, []
        with suppress(IsdlcError, OSError):
            commits = _commits(root, branch, _local_start(root, branch, base))
        outcome.body = description.body(root, summary, commits)
    return outcome


class _Submitter:
    """Finds where a branch and its request go, takes them there, and says so in `outcome`."""

    def __init__(self, root: str, summary: Summary, branch: str, outcome: Submission) -> None:
        self.root, self.summary, self.branch, self.outcome = root, summary, branch, outcome
        if not git.in_repository(root):
            git.raise_if_refused(root)
            raise NoRequest("this is not a git repository")
        if not branch:
            raise NoRequest("HEAD is detached")
        if branch in github.USUAL_DEFAULTS:
            raise NoRequest(f"{branch} is the default branch, or is named like one")
        if branch != github.default_branch(root):
            outcome.branch = branch
        if not github.names(root):
            raise NoRequest("the repository has no remote", remedy="Add one with `git remote add`.")
        self.remote = github.push_remote(root, branch)
        self.head = github.reachable_repository(root, self.remote)
        self.base = github.chosen_repository(root) or self.head
        # git's `origin/HEAD` is not updated when the default branch changes, so GitHub is asked.
        self.default = github.default_branch_of(root, self.base)
        is_fork = self.head != self.base
        if branch == self.default or (
            is_fork and branch == github.default_branch_of(root, self.head)
        ):
            outcome.branch = ""
            raise NoRequest(f"{branch} is the default branch")
        named = summary.chosen_base or git.setting(root, github.MERGE_BASE.format(branch))
        outcome.branch, outcome.base = branch, named or summary.recorded_base or self.default
        if branch == outcome.base and not is_fork:
            raise NoRequest(f"{branch} is its own base", remedy="Name another with --base NAME.")
        protected = {outcome.base, self.default, github.default_branch(root), *github.TRUNKS}
        self.pushed_as = github.pushed_name(root, branch, self.remote, protected)

    def find_open(self) -> github.OpenRequest | None:
        return github.find_open(self.root, self.base, self.head.owner, self.pushed_as)

    def create(self, dry_run: bool) -> None:
        root, branch, outcome, target = self.root, self.branch, self.outcome, self.outcome.base
        remote = github.remote_of(root, self.base) or self.remote
        published = git.resolve(root, f"refs/remotes/{remote}/{target}")
        start = [published] if published else _local_start(root, branch, target)
        if not (commits := _commits(root, branch, start)):
            raise NoRequest(f"{branch} has no commits that {target} lacks", remedy="Commit first.")
        if not self.summary.chosen_base:
            if not published and target != self.default:
                cause = f"the base branch {target} is not on {remote}"
                raise IsdlcError(cause, remedy="Push it, or name another with --base NAME.")
            self._require_own_commits(start)
        if published and (fork := git.ask(root, "merge-base", branch, target)):
            count = git.run(root, "rev-list", "--count", f"{published}..{fork}")
            outcome.unpushed_base_commits = int(count)
        outcome.status, outcome.body = "planned", description.body(root, self.summary, commits)
        if not dry_run:
            self._push()
            head = f"{self.head.owner}:{self.pushed_as}".removeprefix(f"{self.base.owner}:")
            flags = {"base": target, "head": head, "title": outcome.title, "draft": outcome.draft}
            outcome.url = github.create(root, self.base, flags, outcome.body)
            outcome.status = "created"

    def update(self, request: github.OpenRequest, dry_run: bool) -> None:
        """Bring an open request's gates up to date. Only a person ever marks a draft as ready."""
        outcome = self.outcome
        outcome.status, outcome.url, outcome.base = "exists", request.url, request.target
        needs_draft, outcome.draft = outcome.draft and not request.is_draft, request.is_draft
        if not dry_run:
            # This comes first, so that a failure never leaves unjudged code in a ready request.
            if needs_draft:
                github.change(self.root, self.base, request, "ConvertPullRequestToDraft")
            self._push()
            # Someone may have edited it during a long push.
            request = self.find_open() or request
        outcome.made_draft, outcome.draft = needs_draft, needs_draft or request.is_draft
        outcome.body = description.with_gates(request.body, self.summary.extra)
        outcome.gates_updated = outcome.body.split() != request.body.split()
        if outcome.gates_updated and not dry_run:
            github.change(self.root, self.base, request, "UpdatePullRequest", outcome.body)

    def _require_own_commits(self, start: list[str]) -> None:
        """Refuse commits that another remote branch holds, as that branch may be the real base."""
        root, own = self.root, ("HEAD", self.branch, self.pushed_as)
        carried = ["rev-list", f"refs/heads/{self.branch}", "--not", *start]
        others = [f"--exclude={remote}/{name}" for remote in github.names(root) for name in own]
        only_here = git.run(root, *carried, *others, "--remotes", "--").split()
        if shared := set(git.run(root, *carried, "--").split()).difference(only_here):
            flags = ("--format=%(refname:lstrip=3)", f"--contains={min(shared)}", "refs/remotes")
            holders = sorted(set(git.run(root, "for-each-ref", *flags).split()).difference(own))
            cause = f"the request would also carry commits of {join_truncated(holders)}"
            raise IsdlcError(cause, remedy=f"Give --base NAME, which may be {self.outcome.base}.")

    def _push(self) -> None:
        # A full refspec, so that no setting can turn this into a forced push or another branch's.
        refspec = f"refs/heads/{self.branch}:refs/heads/{self.pushed_as}"
        git.run(self.root, "push", "-u", "--", self.remote, refspec, timeout=900)
        self.outcome.pushed = True


def _commits(root: str, branch: str, start: list[str]) -> list[str]:
    flags = ["--reverse", "--no-show-signature", "--format=%h %s", "--ignore-missing"]
    flags += ["--fixed-strings", "--invert-grep", f"--grep={ARCHIVE_SUBJECT}"]
    return git.run(root, "log", *flags, f"refs/heads/{branch}", "--not", *start, "--").splitlines()


def _local_start(root: str, branch: str, base: str) -> list[str]:
    """Return any reference of the base, or of the default branch if the base was never fetched."""
    return github.copies_of(root, github.likely_base(root, branch, base))[-1:]
