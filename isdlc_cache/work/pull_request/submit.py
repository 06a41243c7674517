"""Pushes a feature branch and opens its pull request, or says why not."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace

from isdlc_cache.base import git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.work.pull_request import TRUNKS, USUAL_DEFAULTS, description, github, remotes
from isdlc_cache.work.pull_request.description import Summary
from isdlc_cache.work.pull_request.github import Repository
from isdlc_cache.work.pull_request.remotes import Destination

ARCHIVE_SUBJECT = "chore: archive the closed goal"

_PUSH_SECONDS = 900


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


@dataclass(frozen=True)
class _Route:
    destination: Destination
    head: Repository
    base: Repository
    target: str
    default: str


class _Skip(IsdlcError):
    """There is no pull request to make, which is no failure."""


class _DefaultBranch(_Skip):
    """The branch is a shared one, so no retry is kept for it."""


def submit(
    root: str, summary: Summary, branch: str, *, dry_run: bool, obstacle: str = ""
) -> Submission:
    """Push and open the request. A failure of git or GitHub is returned, never raised.

    With an `obstacle`, nothing is pushed, and it becomes the reason for the failure.
    """
    if summary.extra and branch and summary.judged != git.resolve(root, f"refs/heads/{branch}"):
        notice = "Run `isdlc workflow submit` on this branch."
        extra = {"These gates are for another commit": notice, **summary.extra}
        summary = replace(summary, extra=extra, held_back=True)
    outcome = Submission(draft=summary.draft or summary.held_back)
    try:
        _require_feature_branch(root, branch)
        outcome.branch = branch
        route = _find_route(root, branch, summary)
        _plan(root, summary, route, outcome)
        if obstacle:
            outcome.status, outcome.reason = "failed", obstacle
        elif outcome.url:
            _push_and_update(root, summary, route, outcome, dry_run)
        elif not dry_run:
            _push_and_open(root, route, outcome)
    except _DefaultBranch as skip:
        outcome = Submission(reason=str(skip), draft=summary.draft)
    except (_Skip, github.LoggedOut) as skip:
        outcome.status, outcome.reason = "skipped", str(skip)
    except (IsdlcError, OSError) as error:
        outcome.status, outcome.reason = "failed", str(error)
    if dry_run and not outcome.body:
        _preview(root, summary, branch, outcome)
    return outcome


def _require_feature_branch(root: str, branch: str) -> None:
    if not git.in_repository(root):
        git.raise_if_refused(root)
        raise _Skip("this is not a git repository")
    if not branch:
        raise _Skip("HEAD is detached")
    if branch in USUAL_DEFAULTS:
        raise _DefaultBranch(f"{branch} is the default branch, or is named like one")
    if not git.resolve(root, f"refs/heads/{branch}"):
        raise _Skip(f"{branch} has no commits")


def _find_route(root: str, branch: str, summary: Summary) -> _Route:
    if not remotes.names(root):
        raise _Skip("the repository has no remote", remedy="Add one with `git remote add`.")
    remote = remotes.destination(root, branch, set(TRUNKS)).remote
    try:
        head = _reachable_repository(root, remote)
    except IsdlcError:
        # GitHub cannot be asked, so what git remembers decides whether a retry is worth keeping.
        remembered = git.ask(root, "symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD")
        if remembered == f"refs/remotes/{remote}/{branch}":
            raise _DefaultBranch(f"{branch} is the default branch") from None
        raise
    base = remotes.resolved_base(root) or head
    # git's `origin/HEAD` is not updated when the default branch changes, so GitHub is asked.
    defaults = [github.default_branch(root, place) for place in dict.fromkeys([base, head])]
    if branch in defaults:
        raise _DefaultBranch(f"{branch} is the default branch")
    default = defaults[0] or "main"
    configured = git.setting(root, remotes.merge_base_setting(branch))
    target = summary.chosen_base or configured or summary.recorded_base or default
    if branch == target and head == base:
        raise _Skip(f"{branch} is its own base", remedy="Name another with --base NAME.")
    destination = remotes.destination(root, branch, {target, *defaults, *TRUNKS})
    if destination.remote != remote:
        head = _reachable_repository(root, destination.remote)
    return _Route(destination, head, base, target, default)


def _reachable_repository(root: str, remote: str) -> Repository:
    if not shutil.which("gh"):
        raise _Skip("gh is not on PATH", remedy="Install the GitHub CLI.")
    repository = github.repository(root, remote)
    if not repository:
        raise _Skip(f"the remote {remote} is not a GitHub repository")
    if not github.is_known_host(repository.host):
        cause = f"the remote {remote} is on {repository.host}, not a GitHub host that gh uses here"
        raise _Skip(cause, remedy="If it is one, run `gh auth login` for it and check GH_HOST.")
    github.require_login(root, repository.host)
    return repository


def _plan(root: str, summary: Summary, route: _Route, outcome: Submission) -> None:
    outcome.base, outcome.title = route.target, description.title(summary)
    if existing := _find_open(root, route):
        outcome.status, outcome.url, outcome.draft = "exists", existing.url, existing.is_draft
        outcome.base = existing.target or route.target
        return
    remote = remotes.name_of(root, route.base) or route.destination.remote
    published = git.resolve(root, f"refs/remotes/{remote}/{route.target}")
    start = published or _start_without_github(root, outcome.branch, route.target)
    commits = _commits(root, outcome.branch, start)
    if not commits:
        cause = f"{outcome.branch} has no commits that {route.target} lacks"
        raise _Skip(cause, remedy="Commit your work.")
    if not summary.chosen_base:
        if not published and route.target != route.default:
            cause = f"the base branch {route.target} is not on {remote}"
            raise IsdlcError(cause, remedy="Push it, or name another with --base NAME.")
        _require_own_commits(root, route, outcome.branch, start)
    if published and (fork := git.ask(root, "merge-base", outcome.branch, route.target)):
        count = git.run(root, "rev-list", "--count", f"{published}..{fork}")
        outcome.unpushed_base_commits = int(count)
    outcome.status = "planned"
    outcome.body = description.body(summary, commits, _template_for(root, summary))


def _require_own_commits(root: str, route: _Route, branch: str, start: str) -> None:
    """Refuse commits that another remote branch holds, as that branch may be the real base."""
    own = ["HEAD", branch, route.destination.branch]
    excluded = [f"{remote}/{name}" for remote in remotes.names(root) for name in own]
    carried = ["rev-list", f"refs/heads/{branch}", "--not", *filter(None, [start])]
    others = [*(f"--exclude={name}" for name in excluded), "--remotes"]
    only_here = set(git.run(root, *carried, *others, "--").split())
    shared = [commit for commit in git.run(root, *carried, "--").split() if commit not in only_here]
    if not shared:
        return
    flags = ("--format=%(refname:lstrip=2)", f"--contains={shared[0]}")
    holders = git.run(root, "for-each-ref", *flags, "refs/remotes").split()
    names = join_truncated([name for name in holders if name not in excluded])
    cause = f"a pull request into {route.target} would also carry commits of {names}"
    remedy = f"Name the base with --base NAME, which may be {route.target} if you want them."
    raise IsdlcError(cause, remedy=remedy)


def _template_for(root: str, summary: Summary) -> str:
    return "" if summary.body else description.read(description.find(root))


def _find_open(root: str, route: _Route) -> github.OpenRequest | None:
    return github.find_open(root, route.base, route.head.owner, route.destination.branch)


def _preview(root: str, summary: Summary, branch: str, outcome: Submission) -> None:
    """Fill in the title and body for a dry run that could not get as far as GitHub."""
    commits, form = [], ""
    with suppress(IsdlcError, OSError):
        form = _template_for(root, summary)
        start = _start_without_github(root, branch, summary.chosen_base or summary.recorded_base)
        commits = _commits(root, branch, start)
    outcome.title = description.title(summary)
    outcome.body = description.body(summary, commits, form)


def _push(root: str, route: _Route, outcome: Submission) -> None:
    # A full refspec, so that no setting can turn this into a forced push or another branch's.
    refspec = f"refs/heads/{outcome.branch}:refs/heads/{route.destination.branch}"
    git.run(root, "push", "-u", "--", route.destination.remote, refspec, timeout=_PUSH_SECONDS)
    outcome.pushed = True


def _push_and_open(root: str, route: _Route, outcome: Submission) -> None:
    _push(root, route, outcome)
    source = route.destination.branch
    if route.head != route.base:
        source = f"{route.head.owner}:{source}"
    outcome.url = github.create(
        root, route.base, route.target, source, outcome.title, outcome.body, draft=outcome.draft
    )
    outcome.status = "created"


def _push_and_update(
    root: str, summary: Summary, route: _Route, outcome: Submission, dry_run: bool
) -> None:
    """Bring an open request's gates up to date. Only a person ever marks a draft as ready."""
    request = _require_open(root, route, outcome)
    # This comes first, so that a failure never leaves unjudged code in a ready request.
    if (summary.draft or summary.held_back) and not request.is_draft:
        if not dry_run:
            github.make_draft(root, route.base, request)
        outcome.draft = outcome.made_draft = True
    if not dry_run:
        _push(root, route, outcome)
        # Someone may have edited it during a long push.
        request = _require_open(root, route, outcome)
    outcome.body = description.with_gates(request.body, summary.extra)
    if outcome.body.split() != request.body.split():
        if not dry_run:
            github.set_body(root, route.base, request, outcome.body)
        outcome.gates_updated = True


def _require_open(root: str, route: _Route, outcome: Submission) -> github.OpenRequest:
    request = _find_open(root, route)
    if not request:
        raise IsdlcError(f"{outcome.url} has just been closed")
    return request


def _commits(root: str, branch: str, start: str) -> list[str]:
    revisions = [f"refs/heads/{branch}"]
    if start:
        revisions.append(f"^{start}")
    flags = ("--reverse", "--no-show-signature", "--format=%h %s")
    without_archives = ("--fixed-strings", "--invert-grep", f"--grep={ARCHIVE_SUBJECT}")
    log = git.run(root, "log", *flags, *without_archives, *revisions, "--")
    return log.split("\n") if log else []


def _start_without_github(root: str, branch: str, base: str) -> str:
    """Return a reference of the base, or of the default branch if the base was never fetched."""
    copies = remotes.copies_of(root, remotes.likely_base(root, branch, base))
    return copies[-1] if copies else ""
