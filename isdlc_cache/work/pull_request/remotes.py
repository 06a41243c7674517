"""Works out from git's settings and references where a branch and its pull request go."""

import re
from collections.abc import Collection

from isdlc_cache.base import git

# No pull request is opened from these.
USUAL_DEFAULTS = ("main", "master")
# Shared branches: work starts from them, and no other branch is ever pushed to them.
TRUNKS = (*USUAL_DEFAULTS, "trunk", "develop")
# The git setting in which gh, too, looks for the base of a branch's pull request.
MERGE_BASE = "branch.{}.gh-merge-base"


def names(root: str) -> list[str]:
    """Return the remotes, in the order in which gh looks at them."""
    ranks = {"upstream": 0, "github": 1, "origin": 2}
    return sorted(git.run(root, "remote").split(), key=lambda name: ranks.get(name, len(ranks)))


def push_remote(root: str, branch: str) -> str:
    """Return the branch's push remote, else the one where it is published, else `origin`."""
    chosen = git.setting(root, f"branch.{branch}.pushRemote")
    tracked = git.setting(root, f"branch.{branch}.remote")
    order = [chosen, git.setting(root, "remote.pushDefault")]
    if git.resolve(root, f"refs/remotes/{tracked}/{pushed_name(root, branch, tracked, TRUNKS)}"):
        order.append(tracked)
    known = names(root)
    return next(name for name in (*order, "origin", tracked, *known) if name in known)


def pushed_name(root: str, branch: str, remote: str, protected: Collection[str]) -> str:
    """Return the branch's own name, or the one that it tracks if its work was pushed there."""
    tracked = git.setting(root, f"branch.{branch}.merge").removeprefix("refs/heads/")
    tip = git.resolve(root, f"refs/remotes/{remote}/{tracked}")
    if not tip or tracked in protected or git.setting(root, "push.default") == "current":
        return branch
    flags = ("--no-show-signature", "--format=%H", "--grep-reflog=^commit", f"refs/heads/{branch}")
    return tracked if tip in git.run(root, "reflog", "show", *flags) else branch


def default_branch(root: str) -> str:
    """Return the default branch as this clone knows it, or "" if nothing shows which it is."""
    for remote in names(root):
        if target := git.ask(root, "symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD"):
            return target.removeprefix(f"refs/remotes/{remote}/")
    for name in TRUNKS:
        if copies_of(root, name):
            return name
    return git.setting(root, "init.defaultBranch")


def is_shared(root: str, branch: str) -> bool:
    """Say whether the branch is published, or may be the default one."""
    default = default_branch(root)
    if branch in (default, *USUAL_DEFAULTS) or not copies_of(root, default):
        return True
    return any(copy.startswith("refs/remotes/") for copy in copies_of(root, branch))


def likely_base(root: str, branch: str, recorded: str = "") -> str:
    """Return the branch that `branch` would be merged into, without asking GitHub."""
    for name in (git.setting(root, MERGE_BASE.format(branch)), recorded):
        if name and copies_of(root, name):
            return name
    return default_branch(root)


def copies_of(root: str, *branches: str) -> list[str]:
    """Return the references of these branches, the local ones first and then the remotes'."""
    listed = git.run(root, "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
    place = re.compile("^refs/(heads|remotes/[^/]+)/")
    return [reference for reference in listed.split() if place.sub("", reference) in branches]


def fork_from(root: str, branches: set[str]) -> str:
    """Return the newest commit that HEAD shares with any copy of these branches, or ""."""
    return git.ask(root, "merge-base", "HEAD", *copies_of(root, *branches)) or ""
