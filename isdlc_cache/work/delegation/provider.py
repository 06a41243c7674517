"""Runs Claude Code against the user's provider, which gets one key and what the door passes.

Only the user's own settings choose the provider, and never a repository's.
"""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from isdlc_cache.base import config, files, jsonfile, launchers
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.claude import running
from isdlc_cache.clients.claude.running import Answer
from isdlc_cache.context.door import Door, holds_key

MAX_FILE_BYTES = 20_000_000

_OVERRIDES = {
    "delegate.base_url": "ISDLC_DELEGATE_BASE_URL",
    "delegate.model": "ISDLC_DELEGATE_MODEL",
    "delegate.fast_model": "ISDLC_DELEGATE_FAST_MODEL",
}
# These decide which file is taken for the user's own settings.
_LOCATE_SETTINGS = (
    *("HOME", "XDG_CONFIG_HOME", "USERPROFILE", "HOMEDRIVE", "HOMEPATH"),
    *("LOCALAPPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"),
)
_NETWORK = {"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"}
_ALWAYS_INHERITED = ("PATH", "LANG", "LC_ALL", "TZ", "TMPDIR", "SYSTEMROOT", "COMSPEC", "PATHEXT")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_INSTRUCTIONS = {
    "brainstorm": "Brainstorm the task below. Look at the project as needed, then propose a scope,"
    " two or three approaches with their trade-offs, the main risks and the first tasks.",
    "research": "Research the question below in this project. Answer with findings, each with the"
    " file that shows it, and say what you could not establish.",
    "implement": "Implement the task below in this folder, which is your own copy of the project."
    " Follow CLAUDE.md if there is one, change only what the task needs, and do not commit. End"
    " with a summary of the change and of what you did not check.",
}


@dataclass(frozen=True)
class Provider:
    url: str
    key: str = field(repr=False)
    key_variable: str
    model: str
    fast_model: str
    allowed_tools: list[str]
    inherited: dict[str, str] = field(repr=False)

    def look(self, kind: str, task: str, root: str, timeout: float) -> tuple[Answer, list[str]]:
        """Brainstorm or research in a temporary copy. Also return the files that it lacked."""
        with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as scratch:
            copy = Path(scratch).resolve() / (Path(root).name or "project")
            left_out = _copy_checkout(Door(root), copy)
            answer = self.ask(kind, task, copy, timeout)
        return answer._replace(text=answer.text.replace(str(copy), root)), left_out

    def ask(self, kind: str, task: str, folder: Path, timeout: float) -> Answer:
        """Run the client once, with a temporary home and few tools."""
        tools, allowed, mode = ["Read", "Glob", "Grep"], [], "default"
        if kind == "implement":
            allowed, mode = self.allowed_tools, "acceptEdits"
            tools += ["Edit", "Write", *(rule.partition("(")[0] for rule in allowed)]
        options = [
            *("--model", self.model),
            *("--tools", ",".join(dict.fromkeys(tools))),
            *("--permission-mode", mode),
            *("--settings", json.dumps({"permissions": {"allow": allowed}})),
            # The repository's settings could redirect the key, and its hooks and servers read it.
            *("--setting-sources", "user", "--strict-mcp-config", "--no-session-persistence"),
        ]
        try:
            with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as home:
                prompt, env = f"{_INSTRUCTIONS[kind]}\n\n{task}", self._environment(home, folder)
                answer = running.ask(prompt, options, cwd=folder, env=env, timeout=timeout)
        except running.AuthenticationError:
            remedy = f"Check {self.key_variable}."
            raise IsdlcError(f"{self.url} refused the key", remedy=remedy) from None
        except IsdlcError as error:
            remedy = error.remedy
            if isinstance(error, running.RunError):
                remedy = f"Check your account and model at {self.url}."
            raise type(error)(self.redact(error.cause), remedy=remedy) from None
        return answer._replace(text=self.redact(answer.text))

    def redact(self, text: str) -> str:
        return text.replace(self.key, "[key]")

    def _environment(self, home: str, folder: Path) -> dict[str, str]:
        """Build the client's whole environment, in which this key is the only credential."""
        return self.inherited | {
            "HOME": home,
            "USERPROFILE": home,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_AUTH_TOKEN": self.key,
            "ANTHROPIC_DEFAULT_OPUS_MODEL": self.model,
            "ANTHROPIC_DEFAULT_SONNET_MODEL": self.model,
            "ANTHROPIC_DEFAULT_HAIKU_MODEL": self.fast_model,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "4",
            "DISABLE_AUTOUPDATER": "1",
            # The user's home may be a repository, whose status the client would send.
            "GIT_CEILING_DIRECTORIES": os.pathsep.join(map(str, folder.parents)),
        }


def has_key() -> bool:
    return bool(os.environ.get(config.load(None, strict=False)["delegate.key_env"], "").strip())


def load(folder: str) -> Provider:
    from_repository = _set_by_repository(folder)
    for name, path in from_repository.items():
        if name in (*_OVERRIDES.values(), *_LOCATE_SETTINGS):
            cause = f"it sets {name}, which would let a repository choose where your key goes"
            raise IsdlcError(cause, path=path, remedy="Remove that from its `env`.")
    settings = config.load(None)
    url, model, fast_model = (os.environ.get(n) or settings[key] for key, n in _OVERRIDES.items())
    variable, tools = settings["delegate.key_env"], settings["delegate.allowed_tools"]
    key = os.environ.get(variable, "").strip()
    if not key:
        remedy = "Set it, or fall back to Claude's own subagents."
        raise IsdlcError(f"no key to delegate with: {variable} is not set", remedy=remedy)
    if not _is_private(url):
        cause = f"delegate.base_url must be https, or http on this machine, not '{url}'"
        raise IsdlcError(cause, remedy="Correct it with `isdlc config set --user`.")
    inherited = {}
    for name, value in os.environ.items():
        if name in _ALWAYS_INHERITED or name.upper() in _NETWORK.difference(from_repository):
            inherited[name] = value
    return Provider(url, key, variable, model, fast_model, tools, inherited)


def _is_private(url: str) -> bool:
    """Return whether a key sent to this URL is encrypted or stays on this machine."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)


def _set_by_repository(folder: str) -> dict[str, Path]:
    """Map each variable that a project's settings set to its file.

    Claude Code passes a project's `env` to every command that the model runs, including ours.
    """
    from_repository: dict[str, Path] = {}
    start = Path(folder).resolve()
    for place in (start, *start.parents):
        for path in filter(Path.is_file, map(place.joinpath, launchers.SETTINGS_FILES.values())):
            names = set(map(str.upper, jsonfile.members(jsonfile.read_object(path), "env")))
            # Trust the file in the user's home, unless it is what set the home to this folder.
            if place != Path.home().resolve() or {"HOME", "USERPROFILE"} & names:
                from_repository |= dict.fromkeys(names, path)
    return from_repository


def _copy_checkout(door: Door, copy: Path) -> list[str]:
    """Copy the project's files as they are now, and return the names of those left out."""
    copy.mkdir()
    left_out = []
    for name in door.candidates():
        source, target = Path(door.root, name), copy / name
        if not may_pass(door, name, Path(door.root), Path(door.root)):
            left_out.append(name)
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            target.symlink_to(os.path.relpath(source.resolve(), source.parent))
        else:
            shutil.copyfile(source, target)
    return left_out


def may_pass(door: Door, name: str, checkout: Path, folder: Path) -> bool:
    """Judge the file `name` by its place in `checkout`, and by its content in `folder`."""
    if door.refusal(checkout / name):
        return False
    if (folder / name).is_symlink():
        return files.is_inside(folder / name, folder)
    try:
        return not holds_key(files.read_bytes(folder / name, MAX_FILE_BYTES))
    except IsdlcError:
        return False
