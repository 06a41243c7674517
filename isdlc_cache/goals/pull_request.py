"""Pushing a feature branch and opening its pull request, or saying why not."""

import contextlib
import shutil
from dataclasses import dataclass

from isdlc_cache import git
from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals import description, github
from isdlc_cache.goals.description import Summary
from isdlc_cache.goals.github import Repository

_USUAL_DEFAULTS = ("main", "master")


@dataclass
class Outcome:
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


class _Skip(IsdlcError):
    """There is no pull request to make, which is no failure."""


def current_branch(root: str) -> str:
    reference = git.ask(root, "symbolic-ref", "--quiet", "HEAD") if shutil.which("git") else None
    return (reference or "").removeprefix("refs/heads/")


def submit(root: str, summary: Summary, branch: str, *, dry_run: bool) -> Outcome:
    """Never raises for git's or GitHub's sake."""
    outcome = Outcome()
    try:
        _submit(root, summary, branch, outcome, dry_run)
    except (_Skip, github.LoggedOut) as skip:
        outcome.status, outcome.reason = "skipped", str(skip)
    except (IsdlcError, OSError) as error:
        outcome.status, outcome.reason = "failed", str(error)
    return outcome


def _submit(root: str, summary: Summary, branch: str, outcome: Outcome, dry_run: bool) -> None:
    _require_feature_branch(root, branch)
    outcome.branch = branch
    remote, base_remote = _remotes(root, branch)
    head = github.repository(root, remote)
    base = head if base_remote == remote else github.repository(root, base_remote)
    target = _default_branch(root, base_remote, base)
    if branch == target:
        outcome.branch = ""
        raise _Skip(f"{branch} is the default branch")
    outcome.base = target
    commits = _commits(root, branch, base_remote, target)
    if not shutil.which("gh"):
        raise _Skip("gh is not on PATH", remedy="Install the GitHub CLI.")
    if not head or not base:
        raise _Skip(f"the remote {base_remote if head else remote} is not a GitHub repository")
    github.require_login(root, base.host)
    outcome.title, outcome.body = description.title(summary), description.body(summary, commits)
    outcome.url = github.find_open(root, base, head.owner, branch)
    outcome.status = "exists" if outcome.url else "planned"
    if dry_run:
        return
    # A full refspec, so that no setting can turn this into a forced push or another branch's.
    reference = f"refs/heads/{branch}"
    git.run(root, "push", "-u", "--", remote, f"{reference}:{reference}", timeout=900)
    outcome.pushed = True
    if not outcome.url:
        source = branch if head == base else f"{head.owner}:{branch}"
        outcome.url = github.create(root, base, target, source, outcome.title, outcome.body)
        outcome.status = "created"


def _require_feature_branch(root: str, branch: str) -> None:
    if not git.in_repository(root):
        raise _Skip("this is not a git repository")
    if not branch:
        raise _Skip("HEAD is detached")
    if branch in _USUAL_DEFAULTS:
        raise _Skip(f"{branch} is the default branch")
    if not git.resolve(root, f"refs/heads/{branch}"):
        raise _Skip(f"{branch} has no commits")


def _remotes(root: str, branch: str) -> tuple[str, str]:
    """The remote to push to, and the one that gets the pull request."""
    names = git.run(root, "remote").split()
    if not names:
        raise _Skip("the repository has no remote", remedy="Add one with `git remote add`.")

    def setting(key: str) -> str | None:
        return git.ask(root, "config", "--get", key)

    choices = (
        setting(f"branch.{branch}.pushRemote"),
        setting("remote.pushDefault"),
        "origin",
        setting(f"branch.{branch}.remote"),
    )
    remote = next((name for name in choices if name and name in names), names[0])
    # `gh repo set-default` records the choice of someone who works in a fork.
    return remote, next((n for n in names if setting(f"remote.{n}.gh-resolved") == "base"), remote)


def _default_branch(root: str, remote: str, base: Repository | None) -> str:
    prefix = f"refs/remotes/{remote}/"
    head = git.ask(root, "symbolic-ref", "--quiet", f"{prefix}HEAD")
    if head and git.resolve(root, head):
        return head.removeprefix(prefix)
    if base and shutil.which("gh"):
        # Whatever is wrong with gh is met again, and reported, when it is next needed.
        with contextlib.suppress(IsdlcError):
            github.require_login(root, base.host)
            if name := github.default_branch(root, base):
                return name
    places = ((home, name) for home in (prefix, "refs/heads/") for name in _USUAL_DEFAULTS)
    return next((name for home, name in places if git.resolve(root, home + name)), "main")


def _commits(root: str, branch: str, remote: str, target: str) -> list[str]:
    bases = (f"refs/remotes/{remote}/{target}", f"refs/heads/{target}")
    known = [f"^{reference}" for reference in bases if git.resolve(root, reference)][:1]
    flags = ("--reverse", "--no-show-signature", "--format=%h %s")
    log = git.ask(root, "log", *flags, f"refs/heads/{branch}", *known, "--")
    if not log:
        raise _Skip(f"{branch} has no commits that {target} lacks", remedy="Commit your work.")
    return log.split("\n")
