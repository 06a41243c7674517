"""Reads Claude Code's settings files. Hooks import this module, so keep its imports light."""

import os
import re
from collections.abc import Collection, Iterable

from isdlc_cache.base import files, jsonfile, launchers
from isdlc_cache.base.errors import MERGE_REMEDY, IsdlcError
from isdlc_cache.base.paths import claude_folder as user_folder
from isdlc_cache.base.paths import claude_settings_files as paths
from isdlc_cache.base.paths import find_workspace, main_checkout
from isdlc_cache.clients import hook_entries
from isdlc_cache.clients.base import HookCounts
from isdlc_cache.clients.hook_entries import Hook, Settings

# In the order in which the client reads them. A later file wins, but hooks add up.
SCOPES = ("user", "project", "local", "managed")
PROJECT_SCOPES = ("project", "local")

_LAUNCHER_NAMES = [os.path.basename(script) for script in launchers.SCRIPTS.values()]


class SettingsFile:
    """One settings file. If it has an `error`, the client ignores all of it."""

    def __init__(self, scope: str, path: str) -> None:
        self.scope = scope
        self.path = path
        # This is filled whenever the JSON can be parsed, even if there is an error.
        self.content: Settings = {}
        self.error: IsdlcError | None = None
        try:
            self._load()
        except IsdlcError as error:
            self.error = error

    def hooks(self) -> list[Hook]:
        return [] if self.error else hook_entries.hooks(self.content)

    def _load(self) -> None:
        data = files.read_bytes(self.path)
        text = files.decode(data, self.path)
        files.refuse_conflict(text, self.path, MERGE_REMEDY)
        self.content = jsonfile.parse_object(text, self.path)
        if (encoding := files.saved_as(data)[1]) != "utf-8":
            cause = f"saved as {encoding}, which the client does not read"
            raise IsdlcError(cause, path=self.path, remedy="Save it as UTF-8.")
        hook_entries.validate(self.content, self.path)


def read(root: str, scopes: Collection[str] = SCOPES) -> list[SettingsFile]:
    """Read each file of these scopes that exists, for the project in `root`."""
    found = []
    for scope in scopes:
        for name in paths(scope):
            path = os.path.normpath(os.path.join(root, name))
            if os.path.exists(path):
                found.append(SettingsFile(scope, path))
    return found


def disabled_hooks(loaded: list[SettingsFile]) -> dict[str, str]:
    """Return each setting that turns our hooks off, and where it is set."""
    latest = {"ISDLC_HOOKS=off": (_is_off(os.environ.get("ISDLC_HOOKS")), "the environment")}
    for file in loaded:
        content = {} if file.error else file.content
        variables = jsonfile.members(content, "env")
        if "ISDLC_HOOKS" in variables:
            latest["ISDLC_HOOKS=off"] = _is_off(variables["ISDLC_HOOKS"]), file.path
        if "disableAllHooks" in content:
            latest["disableAllHooks"] = content["disableAllHooks"] is True, file.path
        if "allowManagedHooksOnly" in content and file.scope == "managed":
            latest["allowManagedHooksOnly"] = content["allowManagedHooksOnly"] is True, file.path
    return {name: place for name, (is_set, place) in latest.items() if is_set}


def arguments_of(command: str) -> str:
    """Return which of our hooks a command runs, such as `part 3`, or "" if it runs none."""
    for launcher in _LAUNCHER_NAMES:
        if launcher in command:
            rest = command.rpartition(launcher)[2].lstrip("\"'").partition(";")[0]
            name, number, *_ = [*rest.replace(" --user ", " ").split(), "", ""]
            return f"{name} {number}" if number.isdecimal() else name
    return ""


def our_hooks(root: str, scopes: Collection[str] = PROJECT_SCOPES) -> list[Hook]:
    """Return the hooks that the project's own install has registered."""
    found = []
    for file in read(root, scopes):
        for hook in file.hooks():
            # A client opened in the home folder takes the user's file for the project's too.
            if arguments_of(hook.command) and " --user " not in hook.command:
                found.append(hook)
    return found


def running_hooks(opened_in: str) -> list[Hook]:
    """Return our hooks that the client has loaded, which depends on where it was started."""
    started_in = os.environ.get("ISDLC_STARTED_IN") or opened_in
    hooks = our_hooks(started_in)
    top = main_checkout(started_in)
    if top and top != started_in:
        hooks += our_hooks(top, ["local"])
    return hooks


def are_current(hooks: list[Hook]) -> bool:
    """Check that these hooks are this release's, which find the project from any folder."""
    return any(launchers.FINDER in hook.command for hook in hooks)


def other_hooks_on_agent_calls(root: str) -> list[str]:
    """Return the commands that the settings and enabled plugins run before an agent is called."""
    loaded = read(root)
    hooks = [hook for file in loaded for hook in file.hooks()]
    for folder in enabled_plugins(loaded).values():
        for name in ("hooks/hooks.json", ".claude-plugin/plugin.json"):
            hooks += SettingsFile("plugin", os.path.join(folder, name)).hooks()
    commands = []
    for hook in hooks:
        is_on_agent_calls = hook.matches("Agent") or hook.matches("Task")
        if hook.event == "PreToolUse" and is_on_agent_calls and not arguments_of(hook.command):
            commands.append(hook.command)
    return commands


def enabled_plugins(loaded: list[SettingsFile]) -> dict[str, str]:
    """Return the folder of each plugin that these settings turn on, by its identifier."""
    switches: Settings = {}
    for file in loaded:
        switches |= jsonfile.members(file.content, "enabledPlugins")
    if not switches:
        return {}
    registry = SettingsFile("plugin", os.path.join(user_folder(), "plugins/installed_plugins.json"))
    folders = {}
    for identifier, installs in jsonfile.members(registry.content, "plugins").items():
        # The first version of this file has one install of a plugin, and no list.
        for install in installs if isinstance(installs, list) else [installs]:
            folder = jsonfile.lookup(install, "installPath")
            if switches.get(identifier) and isinstance(folder, str):
                folders[identifier] = folder
    return folders


def count_hooks(hooks: list[Hook], event: str, subject: str, family: str) -> int:
    """Count the hooks `FAMILY 1`, `FAMILY 2` and so on whose matcher accepts `subject`."""
    names = set()
    for hook in hooks:
        if hook.event == event and hook.matches(subject):
            names.add(arguments_of(hook.command))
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


def is_served_by_project(opened_in: str, name: str) -> bool:
    """Check whether the project's install runs this hook, so that the user-wide one need not."""
    commands = [h.command for h in running_hooks(opened_in) if arguments_of(h.command) == name]
    if not commands:
        return False
    folders = [find_workspace(opened_in), main_checkout(opened_in)]
    for script in launchers.SCRIPTS.values():
        is_called = any(script in command for command in commands)
        if is_called and any(os.path.exists(f"{folder}/{script}") for folder in folders):
            return True
    return False


def _is_off(value: object) -> bool:
    return str(value).lower() == "off"
