"""Works out from git's and gh's settings where a branch and its pull request go."""

from dataclasses import dataclass

from isdlc_cache.goals import storage
from isdlc_cache.goals.pull_request import TRUNKS, github
from isdlc_cache.goals.pull_request.github import Repository
from isdlc_cache.system import git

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


def is_trunk(root: str, branch: str) -> bool:
    """Say, without asking GitHub, whether this is a shared branch and not one for a feature."""
    pattern = "refs/remotes/*/HEAD"
    defaults = git.run(root, "for-each-ref", "--format=%(symref:lstrip=3)", pattern).split()
    return branch in (*TRUNKS, *defaults, git.setting(root, "init.defaultBranch"))


def likely_base(root: str, branch: str) -> str:
    """Guess, without asking GitHub, the reference that `branch` would be merged into."""
    prefixes = [*(f"refs/remotes/{name}" for name in names(root)), "refs/heads"]
    chosen = git.setting(root, f"branch.{branch}.gh-merge-base")
    configured = git.setting(root, "init.defaultBranch")
    for target in filter(None, (chosen, "HEAD", *TRUNKS, configured)):
        for prefix in prefixes:
            if git.resolve(root, f"{prefix}/{target}"):
                return f"{prefix}/{target}"
    return ""


def name_of(root: str, repository: Repository) -> str:
    """Return the name of the remote that points at `repository`, or ""."""
    for name in names(root):
        if str(github.repository(root, name)).lower() == str(repository).lower():
            return name
    return ""


def _is_published_as(root: str, branch: str, tracked: Destination) -> bool:
    """Say whether `tracked` is this branch's own remote copy, perhaps under another name."""
    if tracked.branch == branch:
        return True
    if not tracked.branch or tracked.branch.startswith("refs/"):
        return False
    mode = git.setting(root, "push.default")
    if mode in ("upstream", "tracking"):
        return True
    tip = git.resolve(root, f"refs/remotes/{tracked.remote}/{tracked.branch}")
    if mode == "current" or not tip:
        return False
    reference = f"refs/heads/{branch}"
    work = (":/", f":!{storage.FOLDER}")
    if not git.run(root, "rev-list", "-1", f"{tip}...{reference}", "--", *work):
        # gh's own test: both names stand for the same work.
        return True
    # Or what is there was committed on this branch, and pushed under the other name.
    moves = git.run(root, "reflog", "show", "--no-show-signature", "--format=%H %gs", reference)
    return any(move.startswith(f"{tip} commit") for move in moves.split("\n"))
