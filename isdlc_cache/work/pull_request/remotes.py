"""Works out from git's and gh's settings where a branch and its pull request go."""

from dataclasses import dataclass

from isdlc_cache.base import git
from isdlc_cache.work.pull_request import TRUNKS, USUAL_DEFAULTS, github
from isdlc_cache.work.pull_request.github import Repository

# The order in which gh looks at remotes.
_PREFERRED = ("upstream", "github", "origin")


@dataclass(frozen=True)
class Destination:
    remote: str
    branch: str


def names(root: str) -> list[str]:
    listed = git.run(root, "remote").split()
    first = [name for name in _PREFERRED if name in listed]
    return first + [name for name in listed if name not in first]


def destination(root: str, branch: str, protected: set[str]) -> Destination:
    """Choose where to push. A branch that only started from its upstream keeps its own name."""
    known = names(root)
    chosen = git.setting(root, f"branch.{branch}.pushRemote")
    chosen = chosen or git.setting(root, "remote.pushDefault")
    tracked = Destination(
        git.setting(root, f"branch.{branch}.remote"),
        git.setting(root, f"branch.{branch}.merge").removeprefix("refs/heads/"),
    )
    may_follow = tracked.remote in known and chosen in ("", tracked.remote)
    is_allowed = tracked.branch == branch or tracked.branch not in protected
    if may_follow and is_allowed and _is_published_as(root, branch, tracked):
        return tracked
    remote = next(name for name in (chosen, "origin", tracked.remote, *known) if name in known)
    return Destination(remote, branch)


def resolved_base(root: str) -> Repository | None:
    """Return the repository that `gh repo set-default` chose, if it was run."""
    for name in names(root):
        resolved = git.setting(root, f"remote.{name}.gh-resolved")
        if not resolved:
            continue
        repository = github.repository(root, name)
        if not repository or not github.is_known_host(repository.host):
            continue
        if resolved == "base":
            return repository
        if "/" in resolved:
            # As in gh, a host in the setting does not count: the remote's does.
            owner, project = resolved.split("/")[-2:]
            return Repository(repository.host, owner, project)
    return None


def default_branch(root: str) -> str:
    """Return the default branch as this clone knows it, or "" if nothing shows which it is."""
    for remote in names(root):
        if target := git.ask(root, "symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD"):
            return target.removeprefix(f"refs/remotes/{remote}/")
    usual = (*TRUNKS, git.setting(root, "init.defaultBranch"))
    return next((name for name in usual if name and copies_of(root, name)), "")


def is_shared(root: str, branch: str) -> bool:
    """Say whether the branch is published, or may be the default one."""
    if branch in USUAL_DEFAULTS or default_branch(root) in ("", branch):
        return True
    return any(copy.startswith("refs/remotes/") for copy in copies_of(root, branch))


def merge_base_setting(branch: str) -> str:
    """Return the git setting in which gh, too, looks for the base of a branch's pull request."""
    return f"branch.{branch}.gh-merge-base"


def likely_base(root: str, branch: str, recorded: str = "") -> str:
    """Return the branch that `branch` would be merged into, without asking GitHub."""
    for name in (git.setting(root, merge_base_setting(branch)), recorded):
        if name and copies_of(root, name):
            return name
    return default_branch(root)


def copies_of(root: str, branch: str) -> list[str]:
    """Return the references of a branch, the local one first and then those of the remotes."""
    found = [f"refs/heads/{branch}", *(f"refs/remotes/{name}/{branch}" for name in names(root))]
    return [reference for reference in found if git.resolve(root, reference)]


def name_of(root: str, repository: Repository) -> str:
    """Return the name of the remote that points at `repository`, or ""."""
    for name in names(root):
        if str(github.repository(root, name)).lower() == str(repository).lower():
            return name
    return ""


def _is_published_as(root: str, branch: str, tracked: Destination) -> bool:
    """Say whether `tracked` is this branch's own copy: its last commit was made on this branch."""
    if tracked.branch == branch:
        return True
    tip = git.resolve(root, f"refs/remotes/{tracked.remote}/{tracked.branch}")
    if not tip or git.setting(root, "push.default") == "current":
        return False
    flags = ("--no-show-signature", "--format=%H %gs")
    moves = git.run(root, "reflog", "show", *flags, f"refs/heads/{branch}")
    return any(move.startswith(f"{tip} commit") for move in moves.split("\n"))
