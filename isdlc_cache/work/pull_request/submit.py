"""Pushes a feature branch and opens its pull request, or says why not."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from isdlc_cache.base import git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.work.pull_request import description, github, remotes
from isdlc_cache.work.pull_request.description import Summary
from isdlc_cache.work.pull_request.github import NoRequest, Repository
from isdlc_cache.work.pull_request.remotes import TRUNKS, USUAL_DEFAULTS, Destination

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


class _RequestRoute(NamedTuple):
    destination: Destination
    head: Repository
    base: Repository
    target: str
    default: str


def submit(
    root: str, summary: Summary, branch: str, *, dry_run: bool, obstacle: str = ""
) -> Submission:
    """Push and open the request. A failure of git or GitHub is returned, never raised.

    With an `obstacle`, nothing is pushed, and it becomes the reason for the failure.
    """
    if summary.extra and branch and summary.judged != git.resolve(root, f"refs/heads/{branch}"):
        notice = {
            "These gates are for another commit": "Run `isdlc workflow submit` again."
        }
        summary = replace(summary, extra=notice | summary.extra, held_back=True)
    outcome = Submission(draft=summary.draft or summary.held_back)
    try:
        route = _find_route(root, branch, summary, outcome)
        outcome.base, outcome.title = route.target, description.title(summary)
        if obstacle:
            raise IsdlcError(obstacle.rstrip("."))
        if request := _find_open(root, route):
            _push_and_update(root, summary, route, request, outcome, dry_run)
        else:
            _push_and_open(root, summary, route, outcome, dry_run)
    except NoRequest as skip:
        outcome.status, outcome.reason = "skipped", str(skip)
    except (IsdlcError, OSError) as error:
        outcome.status, outcome.reason = "failed", str(error)
    if dry_run and not outcome.body:
        # It could not get as far as GitHub, and still shows what the request would say.
        commits = []
        with suppress(IsdlcError, OSError):
            start = _local_start(root, branch, summary.chosen_base or summary.recorded_base)
            commits = _commits(root, branch, start)
        outcome.title = description.title(summary)
        outcome.body = description.body(root, summary, commits)
    return outcome


def _find_route(root: str, branch: str, summary: Summary, outcome: Submission) -> _RequestRoute:
    """Say where the branch and its request go. `outcome` gets the branch if it is a feature's."""
    if not git.in_repository(root):
        git.raise_if_refused(root)
        raise NoRequest("this is not a git repository")
    if not branch:
        raise NoRequest("HEAD is detached")
    if branch in USUAL_DEFAULTS:
        raise NoRequest(f"{branch} is the default branch, or is named like one")
    if branch != remotes.default_branch(root):
        outcome.branch = branch
    if not remotes.names(root):
        raise NoRequest("the repository has no remote", remedy="Add one with `git remote add`.")
    remote = remotes.destination(root, branch, set(TRUNKS)).remote
    head = github.reachable_repository(root, remote)
    base = github.chosen_repository(root) or head
    # git's `origin/HEAD` is not updated when the default branch changes, so GitHub is asked.
    defaults = [github.default_branch(root, place) for place in dict.fromkeys([base, head])]
    outcome.branch = "" if branch in defaults else branch
    if branch in defaults:
        raise NoRequest(f"{branch} is the default branch")
    default, configured = (
        defaults[0] or "main",
        git.setting(root, remotes.MERGE_BASE.format(branch)),
    )
    target = summary.chosen_base or configured or summary.recorded_base or default
    if branch == target and head == base:
        raise NoRequest(f"{branch} is its own base", remedy="Name another with --base NAME.")
    destination = remotes.destination(root, branch, {target, *defaults, *TRUNKS})
    if destination.remote != remote:
        head = github.reachable_repository(root, destination.remote)
    return _RequestRoute(destination, head, base, target, default)


def _push_and_open(
    root: str, summary: Summary, route: _RequestRoute, outcome: Submission, dry_run: bool
) -> None:
    branch, remote = outcome.branch, route.destination.remote
    for name in reversed(remotes.names(root)):
        if str(github.repository(root, name)).lower() == str(route.base).lower():
            remote = name
    published = git.resolve(root, f"refs/remotes/{remote}/{route.target}")
    start = [published] if published else _local_start(root, branch, route.target)
    commits = git.resolve(root, f"refs/heads/{branch}") and _commits(root, branch, start)
    if not commits:
        cause = f"{branch} has no commits that {route.target} lacks"
        raise NoRequest(cause, remedy="Commit your work.")
    if not summary.chosen_base:
        if not published and route.target != route.default:
            cause = f"the base branch {route.target} is not on {remote}"
            raise IsdlcError(cause, remedy="Push it, or name another with --base NAME.")
        _require_own_commits(root, route, branch, start)
    if published and (fork := git.ask(root, "merge-base", branch, route.target)):
        count = git.run(root, "rev-list", "--count", f"{published}..{fork}")
        outcome.unpushed_base_commits = int(count)
    outcome.status, outcome.body = "planned", description.body(root, summary, list(commits))
    if dry_run:
        return
    _push(root, route, outcome)
    source = route.destination.branch
    if route.head != route.base:
        source = f"{route.head.owner}:{source}"
    outcome.url = github.create(
        root, route.base, route.target, source, outcome.title, outcome.body, draft=outcome.draft
    )
    outcome.status = "created"


def _push_and_update(
    root: str,
    summary: Summary,
    route: _RequestRoute,
    request: github.OpenRequest,
    outcome: Submission,
    dry_run: bool,
) -> None:
    """Bring an open request's gates up to date. Only a person ever marks a draft as ready."""
    outcome.status, outcome.url, outcome.base = (
        "exists",
        request.url,
        request.target or route.target,
    )
    must_be_draft, outcome.draft = outcome.draft, request.is_draft
    # This comes first, so that a failure never leaves unjudged code in a ready request.
    if must_be_draft and not request.is_draft:
        if not dry_run:
            github.make_draft(root, route.base, request)
        outcome.draft = outcome.made_draft = True
    if not dry_run:
        _push(root, route, outcome)
        # Someone may have edited it during a long push.
        request = _find_open(root, route) or request
    outcome.body = description.with_gates(request.body, summary.extra)
    if outcome.body.split() != request.body.split():
        if not dry_run:
            github.set_body(root, route.base, request, outcome.body)
        outcome.gates_updated = True


def _require_own_commits(root: str, route: _RequestRoute, branch: str, start: list[str]) -> None:
    """Refuse commits that another remote branch holds, as that branch may be the real base."""
    listed = git.run(root, "rev-list", "--parents", f"refs/heads/{branch}", "--not", *start, "--")
    parents = {line.split()[0]: line.split()[1:] for line in listed.splitlines()}
    # A branch that holds any of these commits also holds one that has no parent among them.
    flags = [
        f"--contains={commit}" for commit in parents if parents.keys().isdisjoint(parents[commit])
    ]
    flags.append("--format=%(refname:lstrip=3)")
    holders = set(git.run(root, "for-each-ref", *flags, "refs/remotes").split())
    if others := sorted(holders - {"HEAD", branch, route.destination.branch}):
        cause = (
            f"a request into {route.target} would also carry commits of {join_truncated(others)}"
        )
        remedy = f"Name the base with --base NAME, which may be {route.target} if you want them."
        raise IsdlcError(cause, remedy=remedy)


def _find_open(root: str, route: _RequestRoute) -> github.OpenRequest | None:
    return github.find_open(root, route.base, route.head.owner, route.destination.branch)


def _push(root: str, route: _RequestRoute, outcome: Submission) -> None:
    # A full refspec, so that no setting can turn this into a forced push or another branch's.
    refspec = f"refs/heads/{outcome.branch}:refs/heads/{route.destination.branch}"
    git.run(root, "push", "-u", "--", route.destination.remote, refspec, timeout=900)
    outcome.pushed = True


def _commits(root: str, branch: str, start: list[str]) -> list[str]:
    flags = ["--reverse", "--no-show-signature", "--format=%h %s"]
    flags += ["--fixed-strings", "--invert-grep", f"--grep={ARCHIVE_SUBJECT}"]
    return git.run(root, "log", *flags, f"refs/heads/{branch}", "--not", *start, "--").splitlines()


def _local_start(root: str, branch: str, base: str) -> list[str]:
    """Return any reference of the base, or of the default branch if the base was never fetched."""
    return remotes.copies_of(root, remotes.likely_base(root, branch, base))[-1:]
