"""Finds which of the user's settings files Claude Code accepts, and our hooks in those.

The client is never given the real files. It judges sanitized copies, which can do nothing.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from typing import Any

from isdlc_cache.base import jsonfile, launchers
from isdlc_cache.clients import hookfile
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.claude import settings
from isdlc_cache.diagnose.driver import PROMPT, Turn, write
from isdlc_cache.diagnose.sandbox import Sandbox

_RUNS_SOMETHING = re.compile(r"(?i)command|helper|refresh|export|script|program|wrapper|args")
# The client only matches text against these values, and never runs or opens them.
_INERT_KEYS = ("$schema", "allow", "ask", "deny", "matcher", "if")


def copy_hooks(sandbox: Sandbox, setup: Setup, relay: Callable[[str], str]) -> Iterator[Finding]:
    """Register in the sandbox our hooks that would load, and name each file that is rejected."""
    loaded = settings.read(setup.root)
    rejected = dict(_rejected(Sandbox(sandbox.client, setup.root, sandbox.folder / "own"), loaded))
    hooks: hookfile.Hooks = {}
    for file in loaded:
        if file.scope not in settings.PROJECT_SCOPES or file.path in rejected:
            continue
        for hook in file.hooks():
            verbatim = launchers.hook_command(setup.runtime, settings.arguments_of(hook.command))
            if hook.command == verbatim and hook.event != "Stop":
                handler = {"type": "command", "command": relay(hook.command), "timeout": 5}
                entry = {"matcher": hook.matcher or "", "hooks": [handler]}
                hooks.setdefault(hook.event, []).append(entry)
    if not settings.disabled_hooks(loaded):
        write(sandbox.project / ".claude/settings.json", {"hooks": hooks})
    for path, cause in rejected.items():
        message = f"Claude Code rejects {path}, so nothing in it applies: {cause}."
        yield Finding("error", "settings", message, "Correct it.")


def _rejected(sandbox: Sandbox, loaded: list[settings.SettingsFile]) -> Iterator[tuple[str, str]]:
    """Yield each rejected file and the reason. A hook added to its copy shows whether it loaded."""
    copies = {}
    for file in loaded:
        folder = sandbox.home if file.scope == "user" else sandbox.project
        if file.error:
            yield file.path, file.error.cause
        # The client reads the managed file itself.
        elif file.scope != "managed":
            copy = copies[file.path] = folder / ".claude" / os.path.basename(file.path)
            content = sanitize("", file.content, str(sandbox.project))
            mark = {"type": "command", "command": f"echo >{shlex.quote(copy.as_posix())}.loaded"}
            starts = [*hookfile.events(content).get("SessionStart", []), {"hooks": [mark]}]
            write(copy, jsonfile.merge(content, {"hooks": {"SessionStart": starts}}))
    said = sandbox.run(PROMPT, lambda request: Turn("ok")).said
    for path, copy in copies.items():
        # Where an administrator has turned hooks off, no copy leaves a mark.
        if not os.path.exists(f"{copy}.loaded") and not settings.disabled_hooks(loaded):
            reason = said.partition(str(copy))[2].partition("\n")[0].strip(" :.")[:300]
            yield path, reason or "a key has the wrong shape, which `claude doctor` names"


def sanitize(key: str, value: Any, folder: str) -> Any:
    """Replace whatever could name a program, a file, a host or a secret with a value like it.

    Keys, types and single words stay, because the client's checks are about those.
    """
    if isinstance(value, list):
        return [sanitize(key, element, folder) for element in value]
    if isinstance(value, dict):
        if key == "env":
            # The names themselves can do harm here, such as ANTHROPIC_BASE_URL.
            values = sanitize("command", list(value.values()), folder)
            return {f"ISDLC_COPY_{number}": one for number, one in enumerate(values)}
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
