"""Reads Claude Code's settings files, and finds our hooks in them."""

import os
import re
from collections.abc import Collection, Iterable
from typing import Any

from isdlc_cache.base import files, jsonfile, launchers, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import hookfile
from isdlc_cache.clients.base import HookCounts

BUILT_IN_AGENTS = (
    *("general-purpose", "Explore", "Plan"),
    *("claude", "claude-code-guide", "statusline-setup"),
)
# In the order in which the client reads them. A later file wins, but hooks add up.
SCOPES = ("user", "project", "local", "managed")
PROJECT_SCOPES = ("project", "local")

# These hooks can block a tool, so the client drops the whole file rather than skip one of them.
_GUARD_EVENTS = ("PreToolUse", "PermissionRequest")
_ENTRY = '{"matcher": "TEXT", "hooks": [{"type": "command", "command": "TEXT", "timeout": 5}]}'


class SettingsFile:
    """One settings file. If it has an `error`, the client ignores it, and `content` is empty."""

    def __init__(self, scope: str, path: str) -> None:
        self.scope = scope
        self.path = path
        self.content: hookfile.Settings = {}
        self.error: IsdlcError | None = None
        try:
            data = files.read_bytes(path)
            if (encoding := files.saved_as(data)[1]) != "utf-8":
                cause = f"saved as {encoding}, which the client does not read"
                raise IsdlcError(cause, path=path, remedy="Save it as UTF-8.")
            self.content = hookfile.parse(data, path)
        except IsdlcError as error:
            self.error = error

    def hooks(self) -> list[hookfile.RegisteredHook]:
        return hookfile.hooks(self.content)

    def fault(self) -> str:
        """Name a hook for which the client ignores the file. `doctor --live` finds any cause."""
        for event in _GUARD_EVENTS:
            entries = jsonfile.members(self.content, "hooks").get(event, [])
            if not isinstance(entries, list) or not all(map(_is_entry, entries)):
                cause = f"`hooks.{event}` must be a list of entries like {_ENTRY}"
                return f"Claude Code will ignore all of {self.path}: {cause}."
        return ""


def _is_entry(entry: Any) -> bool:
    if not isinstance(jsonfile.lookup(entry, "hooks"), list):
        return False
    for handler in entry["hooks"]:
        kind, command = jsonfile.lookup(handler, "type"), jsonfile.lookup(handler, "command")
        if not isinstance(command if kind == "command" else kind, str):
            return False
        if type(handler.get("timeout", 1)) not in (int, float):
            return False
    return isinstance(entry.get("matcher", ""), str)


def read(root: str, scopes: Collection[str] = SCOPES) -> list[SettingsFile]:
    """Read each file of these scopes that exists, for the project in `root`."""
    found = []
    for scope in scopes:
        for name in paths.claude_settings_files(scope):
            path = os.path.normpath(os.path.join(root, name))
            if os.path.exists(path):
                found.append(SettingsFile(scope, path))
    return found


def disabled_hooks(loaded: list[SettingsFile]) -> dict[str, str]:
    """Return each setting that turns our hooks off, and where it is set."""
    is_off = os.environ.get("ISDLC_HOOKS", "").lower() == "off"
    latest = {"ISDLC_HOOKS=off": (is_off, "the environment")}
    for file in loaded:
        if (value := jsonfile.lookup(file.content, "env", "ISDLC_HOOKS")) is not None:
            latest["ISDLC_HOOKS=off"] = str(value).lower() == "off", file.path
        if "disableAllHooks" in file.content:
            latest["disableAllHooks"] = file.content["disableAllHooks"], file.path
        if "allowManagedHooksOnly" in file.content and file.scope == "managed":
            latest["allowManagedHooksOnly"] = file.content["allowManagedHooksOnly"], file.path
    return {name: place for name, (value, place) in latest.items() if value is True}


def arguments_of(command: str) -> str:
    """Return which of our hooks a command runs, such as `part 3`, or "" if it runs none."""
    for launcher in map(os.path.basename, launchers.SCRIPTS.values()):
        if launcher in command:
            rest = command.rpartition(launcher)[2].lstrip("\"'").partition(";")[0]
            name, number, *_ = [*rest.replace(" --user ", " ").split(), "", ""]
            return f"{name} {number}" if number.isdecimal() else name
    return ""


def our_hooks(root: str, scopes: Collection[str] = PROJECT_SCOPES) -> list[hookfile.RegisteredHook]:
    """Return the hooks that the project's own install has registered."""
    found = []
    for file in read(root, scopes):
        for hook in file.hooks():
            # A client opened in the home folder takes the user's file for the project's too.
            if arguments_of(hook.command) and " --user " not in hook.command:
                found.append(hook)
    return found


def running_hooks(opened_in: str) -> list[hookfile.RegisteredHook]:
    """Return our hooks that the client has loaded, which depends on where it was started."""
    started_in = os.environ.get("ISDLC_STARTED_IN") or opened_in
    hooks = our_hooks(started_in)
    top = paths.main_checkout(started_in)
    if top and top != started_in:
        hooks += our_hooks(top, ["local"])
    return hooks


def are_current(hooks: list[hookfile.RegisteredHook]) -> bool:
    """Check that these hooks are this release's, which find the project from any folder."""
    return any(launchers.FINDER in hook.command for hook in hooks)


def is_served_by_project(opened_in: str, name: str) -> bool:
    """Check whether the project's install runs this hook, so that the user-wide one need not."""
    commands = [h.command for h in running_hooks(opened_in) if arguments_of(h.command) == name]
    folders = [paths.find_workspace(opened_in), paths.main_checkout(opened_in)]
    for script in launchers.SCRIPTS.values():
        if script in "\n".join(commands):
            return any(os.path.exists(f"{folder}/{script}") for folder in folders)
    return False


def numbered(family: str, count: int) -> list[str]:
    """Name the hooks that share one reply: `part 1`, `part 2` and so on."""
    return [f"{family} {number}" for number in range(1, count + 1)]


def count_hooks(hooks: list[hookfile.RegisteredHook], event: str, subject: str, family: str) -> int:
    """Count a family's numbered hooks whose matcher accepts `subject`."""
    names = {arguments_of(h.command) for h in hooks if h.event == event and h.matches(subject)}
    count = 0
    while f"{family} {count + 1}" in names:
        count += 1
    return count


def matcher_for(agents: Iterable[str]) -> str:
    return f"^({'|'.join(map(re.escape, agents))})$"


def hook_counts(root: str, scopes: Collection[str] = PROJECT_SCOPES) -> HookCounts:
    hooks = our_hooks(root, scopes)
    large: list[str] = []
    for hook in hooks:
        if hook.event == "SubagentStart" and hook.matcher:
            # This undoes `matcher_for`.
            large = re.sub(r"\\(.)", r"\1", str(hook.matcher)[2:-2]).split("|")
    return HookCounts(
        start=count_hooks(hooks, "SessionStart", "startup", "part"),
        compact=count_hooks(hooks, "SessionStart", "compact", "part"),
        brief=count_hooks(hooks, "SubagentStart", "", "subagent"),
        command=count_hooks(hooks, "PostToolUse", "Skill", "command"),
        large_brief=count_hooks(hooks, "SubagentStart", large[0], "subagent") if large else 0,
        large_agents=tuple(large),
    )
