"""Works out from git and `gh` where a branch and its pull request go."""

import json
import os
import re
import shutil
from collections.abc import Collection, Mapping
from typing import NamedTuple

from isdlc_cache.base import git, processes
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import one_line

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


_LOGGED_OUT = 4
_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_URL = re.compile(
    r"(?:(?P<scheme>[\w+]+)://)?(?:[^/]*@)?(?P<host>\w[\w.-]*)(?::\d+(?=/))?(?(scheme)/|:/?)"
    r"(?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(?:\.git)?/?"
)


class NoRequest(IsdlcError):
    """There is no pull request to make, or no GitHub to make it on, which is no failure."""


class Repository(NamedTuple):
    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


class OpenRequest(NamedTuple):
    id: str
    url: str
    is_draft: bool
    body: str
    target: str


def repository(root: str, remote: str) -> Repository | None:
    match = _URL.fullmatch(git.ask(root, "remote", "get-url", "--", remote) or "")
    if not match or match["scheme"] == "file":
        return None
    host = match["host"]
    if "http" not in (match["scheme"] or "") and shutil.which("ssh"):
        # People with two GitHub accounts often use an SSH alias.
        settings = processes.run(["ssh", "-G", host], cwd=root, timeout=10).stdout
        if real := re.search(r"(?m)^hostname (\S+)", settings.decode(errors="replace")):
            host = real[1]
    host = re.sub(r"^(ssh|www)\.(?=github\.com$)", "", host.lower())
    return Repository(host, match["owner"], match["name"])


def remote_of(root: str, wanted: Repository) -> str:
    for name in names(root):
        if str(repository(root, name)).lower() == str(wanted).lower():
            return name
    return ""


def reachable_repository(root: str, remote: str) -> Repository:
    """Return the remote's repository if gh is set up for its host. Another would get the token."""
    if not shutil.which("gh"):
        raise NoRequest("gh is not on PATH", remedy="Install the GitHub CLI.")
    found = repository(root, remote)
    if not found:
        raise NoRequest(f"the remote {remote} is not a GitHub repository")
    chosen = os.environ.get("GH_HOST", "").lower()
    if chosen not in ("", found.host):
        raise _logged_out(found.host)
    is_usual = found.host == (chosen or "github.com")
    # A token in the environment would answer for any host.
    env = os.environ | dict.fromkeys(() if is_usual else _TOKENS, "")
    login = processes.run(["gh", "auth", "token", "-h", found.host], cwd=root, env=env, timeout=60)
    # An old gh does not know this command, and says later if it is logged out.
    if login.returncode and not (is_usual and b"unknown" in login.stderr):
        raise _logged_out(found.host)
    return found


def chosen_repository(root: str) -> Repository | None:
    """Return the repository that `gh repo set-default` chose, if it was run."""
    for remote in names(root):
        if resolved := git.setting(root, f"remote.{remote}.gh-resolved"):
            found = reachable_repository(root, remote)
            # As in gh, a host in the setting does not count: the remote's does.
            return Repository(found.host, *resolved.split("/")[-2:]) if "/" in resolved else found
    return None


def default_branch_of(root: str, base: Repository) -> str:
    answer = _gh(root, base, "repo", "view", str(base), "--json", "defaultBranchRef")
    return str((json.loads(answer)["defaultBranchRef"] or {}).get("name", "main"))


def find_open(root: str, base: Repository, owner: str, branch: str) -> OpenRequest | None:
    """Return the open pull request from this owner's branch, if there is one."""
    keys = ("id", "url", "isDraft", "body", "baseRefName")
    flags = (f"--repo={base}", f"--head={branch}", f"--json={','.join(keys)},headRepositoryOwner")
    for request in json.loads(_gh(root, base, "pr", "list", "--state=open", *flags)):
        if (request["headRepositoryOwner"] or {}).get("login", "").lower() == owner.lower():
            return OpenRequest(*map(request.get, keys))
    return None


def create(root: str, base: Repository, options: Mapping[str, object], body: str) -> str:
    """Open a pull request with these options of `gh pr create`, and return its URL."""
    flags = [f"--{name}={value}" for name, value in options.items()]
    said = _gh(root, base, "pr", "create", f"--repo={base}", *flags, "--body-file=-", stdin=body)
    return said.split()[-1]


def change(root: str, base: Repository, request: OpenRequest, name: str, body: str = "") -> None:
    """Call a mutation. `gh pr edit` also reads projects, which not every token may."""
    call = f"{name[0].lower()}{name[1:]}(input: $input)"
    query = f"mutation {name}($input: {name}Input!) {{ {call} {{ clientMutationId }} }}"
    fields = [f"--raw-field=query={query}", f"--raw-field=input[pullRequestId]={request.id}"]
    if body:
        fields.append("--field=input[body]=@-")
    _gh(root, base, "api", "graphql", f"--hostname={base.host}", *fields, stdin=body)


def _gh(root: str, base: Repository, *arguments: str, stdin: str = "") -> str:
    quiet = {"GH_PROMPT_DISABLED": "1", "GH_FORCE_TTY": "", "NO_COLOR": "1", "CLICOLOR_FORCE": "0"}
    command, data = ["gh", *arguments], stdin.encode(errors="replace")
    result = processes.run(command, cwd=root, env=os.environ | quiet, stdin=data, timeout=120)
    if result.returncode == _LOGGED_OUT:
        raise _logged_out(base.host)
    if result.returncode:
        said = one_line(result.stderr.decode(errors="replace")).rstrip(".")
        raise IsdlcError(f"gh {' '.join(arguments[:2])} failed: {said}")
    return result.stdout.decode(errors="replace")


def _logged_out(host: str) -> NoRequest:
    remedy = "If that is a GitHub host, run `gh auth login` for it and check GH_HOST."
    return NoRequest(f"gh is not logged in to {host}", remedy=remedy)
