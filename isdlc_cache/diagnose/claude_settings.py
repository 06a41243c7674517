"""Finds which of the user's settings files Claude Code accepts, and our hooks in those.

The client is never given the real files. It judges sanitized copies, which can do nothing.
"""

import re
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isdlc_cache.base import isolation, launchers
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import one_line
from isdlc_cache.clients import hook_entries
from isdlc_cache.clients.base import Setup
from isdlc_cache.clients.claude import settings
from isdlc_cache.clients.claude.settings import SettingsFile
from isdlc_cache.clients.hook_entries import Settings
from isdlc_cache.diagnose.driver import PROMPT, Driver, Sandbox, Turn, write
from isdlc_cache.diagnose.server import FakeApi

# Stop is left out, because it would use up a goal's reminder.
_TRIED_EVENTS = ("SessionStart", "SubagentStart", "PreToolUse", "UserPromptExpansion")
_COMMAND = "echo harmless"
_WORD = re.compile(r"[\w-]*|\d+\.\d+\.\d+")
_URL = re.compile(r"[a-z][a-z+]*://", re.IGNORECASE)
_RUNS_SOMETHING = re.compile(r"(?i)command|helper|refresh|export|script|program|wrapper|args")
# The client only matches text against these values, and never runs or opens them.
_INERT_KEYS = ("$schema", "allow", "ask", "deny", "matcher", "if")


def our_hooks(driver: Driver, setup: Setup, sandbox: Sandbox) -> tuple[Settings, dict[Path, str]]:
    """Return settings with just our hooks that would load, and why each other file is rejected."""
    loaded = settings.read(setup.root)
    rejected = {Path(file.path): file.error.cause for file in loaded if file.error}
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as folder:
        rejected |= _rejected_files(driver, loaded, Path(folder).resolve())
    accepted = []
    for file in loaded:
        if file.scope in settings.PROJECT_SCOPES and Path(file.path) not in rejected:
            accepted += file.hooks()
    hooks: hook_entries.Hooks = {}
    for hook in accepted:
        # Only the launcher that doctor has checked may run, with nothing added to its command.
        verbatim = launchers.hook_command(setup.runtime, settings.arguments_of(hook.command))
        if hook.command == verbatim and hook.event in _TRIED_EVENTS:
            handler = {"type": "command", "command": sandbox.relay(hook.command), "timeout": 5}
            entry = {"matcher": hook.matcher or "", "hooks": [handler]}
            if entry not in hooks.setdefault(hook.event, []):
                hooks[hook.event].append(entry)
    return {"hooks": hooks, "disableAllHooks": bool(settings.disabled_hooks(loaded))}, rejected


def _rejected_files(driver: Driver, loaded: list[SettingsFile], folder: Path) -> dict[Path, str]:
    """Run the client on copies of the files. A hook added to each one shows whether it loaded."""
    home, project = folder / "home", folder / "project"
    project.mkdir()
    control = home / "control.json"
    write(control, _with_marker_hook({}, control))
    with FakeApi(driver, lambda request: Turn("ok")) as fake_api:
        copier = Copier(fake_api.url, str(project))
        copies = {}
        for file in loaded:
            # The client reads the managed file itself.
            if file.scope != "managed" and not file.error:
                path = Path(file.path)
                copy = (home if file.scope == "user" else project) / ".claude" / path.name
                write(copy, _with_marker_hook(copier.copy(file.content), copy))
                copies[path] = copy
        env = isolation.environment(home) | driver.prepare(home, project, fake_api.url)
        arguments = driver.arguments(PROMPT, ["--settings", str(control)])
        said = driver.run_against(fake_api, project, arguments, env).said
    if not _marker(control).exists():
        cause = f"`claude` ran no hook with a copy of your settings: {one_line(said)[:300]}"
        raise IsdlcError(cause, remedy="Check that it starts, and that hooks are allowed.")
    rejected = {}
    for path, copy in copies.items():
        if not _marker(copy).exists():
            rejected[path] = _reason(said, copy)
    return rejected


def _marker(copy: Path) -> Path:
    return copy.with_suffix(".loaded")


def _with_marker_hook(content: Settings, copy: Path) -> Settings:
    handler = {"type": "command", "command": f"echo >{shlex.quote(_marker(copy).as_posix())}"}
    entries = [*hook_entries.events(content).get("SessionStart", []), {"hooks": [handler]}]
    return content | {"hooks": {**(content.get("hooks") or {}), "SessionStart": entries}}


def _reason(said: str, copy: Path) -> str:
    for line in said.splitlines():
        if str(copy) in line:
            return line.partition(str(copy))[2].strip(" :.")[:300]
    return "a key has the wrong shape, which `claude doctor` names"


@dataclass(frozen=True)
class Copier:
    """Makes a sanitized copy of settings.

    Keys, types and single words stay, because the client's checks are about those. Anything that
    could name a program, a file, a host or a secret is replaced by a value of the same kind.
    """

    # These replace every URL and every path.
    url: str
    folder: str

    def copy(self, settings: Settings) -> Settings:
        return {key: self._value(key, value) for key, value in settings.items()}

    def _value(self, key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return self._object(key, value)
        if isinstance(value, list):
            return [self._value(key, element) for element in value]
        if isinstance(value, str):
            return self._text(key, value)
        if isinstance(value, bool):
            # No plugin or sandbox starts, and hooks stay on.
            return False
        return value

    def _object(self, key: str, fields: dict[str, Any]) -> dict[str, Any]:
        if key == "env":
            # The names themselves can do harm here, such as ANTHROPIC_BASE_URL.
            values = ("x" if isinstance(value, str) else value for value in fields.values())
            return {f"ISDLC_COPY_{number}": value for number, value in enumerate(values)}
        if key == "source" and isinstance(fields.get("source"), str):
            # A marketplace can be fetched over ssh, which no proxy stops.
            return {"source": "directory", "path": self.folder}
        return self.copy(fields)

    def _text(self, key: str, text: str) -> str:
        if not text or key in _INERT_KEYS:
            return text
        if _RUNS_SOMETHING.search(key):
            return _COMMAND
        if _WORD.fullmatch(text):
            return text
        if _URL.match(text):
            return self.url
        if text.startswith(("/", "~")):
            return self.folder
        return _COMMAND
