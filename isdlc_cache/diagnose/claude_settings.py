"""Finds which of the user's settings files Claude Code accepts, and our hooks in those.

The client is never given the real files. It judges sanitized copies, which can do nothing.
"""

import re
import shlex
from collections.abc import Callable
from typing import Any

from isdlc_cache.base import launchers
from isdlc_cache.clients import hookfile
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.claude import settings
from isdlc_cache.diagnose.driver import PROMPT, Turn, write
from isdlc_cache.diagnose.sandbox import Sandbox

_TRIED_EVENTS = ("SessionStart", "SubagentStart", "PreToolUse", "UserPromptExpansion")
_RUNS_SOMETHING = re.compile(r"(?i)command|helper|refresh|export|script|program|wrapper|args")
# The client only matches text against these values, and never runs or opens them.
_INERT_KEYS = ("$schema", "allow", "ask", "deny", "matcher", "if")


def copy_hooks(sandbox: Sandbox, setup: Setup, relay: Callable[[str], str]) -> list[Finding]:
    """Register in the sandbox our hooks that would load, and name each file that is rejected."""
    loaded = settings.read(setup.root)
    rejected = _rejected(Sandbox(sandbox.client, setup.root, sandbox.folder / "settings"), loaded)
    hooks: hookfile.Hooks = {}
    for file in loaded:
        if file.scope not in settings.PROJECT_SCOPES or file.path in rejected:
            continue
        for hook in file.hooks():
            verbatim = launchers.hook_command(setup.runtime, settings.arguments_of(hook.command))
            if hook.command == verbatim and hook.event in _TRIED_EVENTS:
                handler = {"type": "command", "command": relay(hook.command), "timeout": 5}
                entry = {"matcher": hook.matcher or "", "hooks": [handler]}
                hooks.setdefault(hook.event, []).append(entry)
    if not settings.disabled_hooks(loaded):
        write(sandbox.project / ".claude/settings.json", {"hooks": hooks})
    message = "Claude Code rejects {}, so nothing in it applies: {}."
    return [
        Finding("error", "settings", message.format(*one), "Correct it.")
        for one in rejected.items()
    ]


def _rejected(sandbox: Sandbox, loaded: list[settings.SettingsFile]) -> dict[str, str]:
    """Return why each file is rejected. A hook added to its copy shows whether it loaded."""
    rejected, copies = {}, {}
    for file in loaded:
        if file.error:
            rejected[file.path] = file.error.cause
        # The client reads the managed file itself.
        elif file.scope != "managed":
            name = launchers.SETTINGS_FILES["local" if file.scope == "local" else "project"]
            copy = copies[file.path] = (
                sandbox.home if file.scope == "user" else sandbox.project
            ) / name
            content = sanitize("", file.content, str(sandbox.project))
            mark = {"type": "command", "command": f"echo >{shlex.quote(copy.as_posix())}.loaded"}
            starts = [*hookfile.events(content).get("SessionStart", []), {"hooks": [mark]}]
            write(
                copy, content | {"hooks": {**(content.get("hooks") or {}), "SessionStart": starts}}
            )
    said = sandbox.run(PROMPT, lambda request: Turn("ok")).said
    # With hooks turned off by an administrator no mark is left, and doctor has said so.
    if settings.disabled_hooks([file for file in loaded if file.scope == "managed"]):
        return rejected
    for path, copy in copies.items():
        if not copy.with_suffix(".json.loaded").exists():
            reason = said.partition(str(copy))[2].partition("\n")[0].strip(" :.")[:300]
            rejected[path] = reason or "a key has the wrong shape, which `claude doctor` names"
    return rejected


def sanitize(key: str, value: Any, folder: str) -> Any:
    """Replace whatever could name a program, a file, a host or a secret with a value like it.

    Keys, types and single words stay, because the client's checks are about those.
    """
    if isinstance(value, list):
        return [sanitize(key, element, folder) for element in value]
    if isinstance(value, dict):
        if key == "env":
            # The names themselves can do harm here, such as ANTHROPIC_BASE_URL.
            return {
                f"ISDLC_COPY_{n}": sanitize("command", v, folder)
                for n, v in enumerate(value.values())
            }
        if key == "source" and isinstance(value.get("source"), str):
            # A marketplace can be fetched over ssh, which no proxy stops.
            return {"source": "directory", "path": folder}
        return {name: sanitize(name, member, folder) for name, member in value.items()}
    if isinstance(value, bool):
        # No plugin or sandbox starts, and hooks stay on.
        return False
    if not isinstance(value, str) or not value or key in _INERT_KEYS:
        return value
    if not _RUNS_SOMETHING.search(key):
        if re.fullmatch(r"[\w-]*|\d+\.\d+\.\d+", value):
            return value
        if re.match(r"(?i)[a-z][a-z+]*://", value):
            return "http://fake-api.invalid"
        if value.startswith(("/", "~")):
            return folder
    return "echo harmless"
