"""Finds the GitHub repository behind a git remote, and runs `gh`."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass

from isdlc_cache.base import files, frontmatter, git, processes
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import one_line

_LOGGED_OUT = 4
_URL = re.compile(
    r"(?:(?P<scheme>[\w+]+)://)?(?:[^/]*@)?(?P<host>\w[\w.-]*)(?::\d+(?=/))?(?(scheme)/|:/?)"
    r"(?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(?:\.git)?/?"
)


class LoggedOut(IsdlcError):
    """`gh` has no working credentials for the host."""


@dataclass(frozen=True)
class Repository:
    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.host}/{self.owner}/{self.name}"


@dataclass(frozen=True)
class OpenRequest:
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
    if "http" not in (match["scheme"] or ""):
        host = _ssh_host(root, host)
    host = host.lower()
    if host in ("ssh.github.com", "www.github.com"):
        host = "github.com"
    return Repository(host, match["owner"], match["name"])


def is_known_host(host: str) -> bool:
    """Say whether gh is set up for this host. If sent to another, it would leak a token there."""
    if chosen := os.environ.get("GH_HOST"):
        return host == chosen.lower()
    if host == "github.com":
        return True
    path = os.path.join(_config_folder(), "hosts.yml")
    if not os.path.exists(path):
        return False
    hosts = frontmatter.parse_yaml(files.read_text(path), path)
    return isinstance(hosts, dict) and host in map(str.lower, hosts)


def require_login(root: str, host: str) -> None:
    """Raise `LoggedOut` if gh has no token for the host. This needs no network."""
    command = ["gh", "auth", "token", "--hostname", host]
    result = subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    # An old gh does not know this command, and says later if it is logged out.
    if result.returncode and b"unknown" not in result.stderr:
        raise _logged_out(host)


def default_branch(root: str, base: Repository) -> str:
    answer = _gh(root, base, "repo", "view", str(base), "--json", "defaultBranchRef")
    return str((json.loads(answer)["defaultBranchRef"] or {}).get("name", ""))


def find_open(root: str, base: Repository, owner: str, branch: str) -> OpenRequest | None:
    """Return the open pull request from this owner's branch, if there is one."""
    flags = [f"--repo={base}", f"--head={branch}", "--state=open"]
    flags.append("--json=id,url,isDraft,body,baseRefName,headRepositoryOwner")
    answer = _gh(root, base, "pr", "list", *flags)
    for request in json.loads(answer):
        if (request["headRepositoryOwner"] or {}).get("login", "").lower() == owner.lower():
            return OpenRequest(
                request["id"],
                request["url"],
                request["isDraft"],
                request["body"],
                request["baseRefName"],
            )
    return None


def create(
    root: str, base: Repository, target: str, head: str, title: str, body: str, *, draft: bool
) -> str:
    """Open a pull request and return its URL."""
    flags = [f"--repo={base}", f"--base={target}", f"--head={head}", f"--title={title}"]
    if draft:
        flags.append("--draft")
    return _gh(root, base, "pr", "create", *flags, "--body-file=-", stdin=body).split()[-1]


def set_body(root: str, base: Repository, request: OpenRequest, body: str) -> None:
    _mutate(root, base, request, "UpdatePullRequest", "--field=input[body]=@-", stdin=body)


def make_draft(root: str, base: Repository, request: OpenRequest) -> None:
    _mutate(root, base, request, "ConvertPullRequestToDraft")


def _mutate(
    root: str, base: Repository, request: OpenRequest, name: str, *flags: str, stdin: str = ""
) -> None:
    """Call the API itself. `gh pr edit` also reads projects, which not every token may."""
    call = f"{name[0].lower()}{name[1:]}(input: $input)"
    query = f"mutation {name}($input: {name}Input!) {{ {call} {{ clientMutationId }} }}"
    fields = [f"--raw-field=query={query}", f"--raw-field=input[pullRequestId]={request.id}"]
    _gh(root, base, "api", "graphql", f"--hostname={base.host}", *fields, *flags, stdin=stdin)


def _config_folder() -> str:
    if folder := os.environ.get("GH_CONFIG_DIR"):
        return folder
    if folder := os.environ.get("XDG_CONFIG_HOME"):
        return os.path.join(folder, "gh")
    if os.name == "nt" and (folder := os.environ.get("APPDATA")):
        return os.path.join(folder, "GitHub CLI")
    return os.path.expanduser("~/.config/gh")


def _gh(root: str, base: Repository, *arguments: str, stdin: str = "") -> str:
    quiet = {"GH_PROMPT_DISABLED": "1", "GH_FORCE_TTY": "", "NO_COLOR": "1", "CLICOLOR_FORCE": "0"}
    data = stdin.encode(errors="replace")
    command = ["gh", *arguments]
    result = processes.run(command, cwd=root, env=os.environ | quiet, stdin=data, timeout=120)
    said = one_line(result.stderr.decode(errors="replace")).rstrip(".")
    if result.returncode == _LOGGED_OUT or (result.returncode and "HTTP 401" in said):
        raise _logged_out(base.host)
    if result.returncode:
        raise IsdlcError(f"gh {' '.join(arguments[:2])} failed: {said}")
    return result.stdout.decode(errors="replace")


def _logged_out(host: str) -> LoggedOut:
    return LoggedOut(f"gh is not logged in to {host}", remedy="Run `gh auth login`.")


def _ssh_host(root: str, alias: str) -> str:
    """Resolve an SSH alias, which people with two GitHub accounts often use."""
    if not shutil.which("ssh"):
        return alias
    settings = processes.run(["ssh", "-G", alias], cwd=root, timeout=10).stdout
    match = re.search(r"(?m)^hostname (\S+)", settings.decode(errors="replace"))
    return match[1] if match else alias
