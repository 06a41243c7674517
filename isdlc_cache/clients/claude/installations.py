"""What Claude Code finds outside a project: the user's own folder, and plugins."""

import os
import posixpath
from collections.abc import Callable, Iterator

from isdlc_cache.base import jsonfile
from isdlc_cache.base.paths import claude_folder
from isdlc_cache.clients.claude import settings
from isdlc_cache.context.source_files import Installation, Sources

_MANIFEST = ".claude-plugin/plugin.json"


def for_project(sources: Sources) -> list[Installation]:
    return [Installation(claude_folder()), *_plugins(sources.root, sources.watch)]


def other_hooks_on_agent_calls(root: str) -> list[str]:
    """Return the commands that the settings and the plugins run before an agent is called."""
    loaded = settings.read(root)
    for plugin in _plugins(root):
        for name in ("hooks/hooks.json", _MANIFEST):
            loaded.append(settings.SettingsFile("plugin", os.path.join(plugin.folder, name)))
    commands = []
    for file in loaded:
        for hook in file.hooks():
            is_on_call = hook.event == "PreToolUse" and any(map(hook.matches, ("Agent", "Task")))
            if is_on_call and not settings.arguments_of(hook.command):
                commands.append(hook.command)
    return commands


def _plugins(root: str, watch: Callable[[str], object] = bool) -> Iterator[Installation]:
    """Yield the installed plugins that are not off, or meant for another project."""

    def read(folder: str, name: str) -> dict[str, object]:
        # Most users have no plugins, and a plugin needs no manifest.
        watch(os.path.join(folder, name))
        return settings.SettingsFile("plugin", os.path.join(folder, name)).content

    registry = jsonfile.members(read(claude_folder(), "plugins/installed_plugins.json"), "plugins")
    switches: dict[str, object] = {}
    for file in settings.read(root):
        switches |= jsonfile.members(file.content, "enabledPlugins")
    for identifier, installs in registry.items():
        for install in installs if isinstance(installs, list) else ():
            folder = jsonfile.lookup(install, "installPath")
            project = str(jsonfile.lookup(install, "projectPath") or root)
            is_here = os.path.realpath(project) == os.path.realpath(root)
            if isinstance(folder, str) and is_here and switches.get(identifier) is not False:
                about = read(folder, _MANIFEST)
                name = str(about.get("name") or identifier.partition("@")[0])
                places = []
                for kind in ("agents", "commands", "skills"):
                    named = map(posixpath.normpath, jsonfile.strings(about.get(kind)))
                    places.append(list(dict.fromkeys([kind, *named])))
                yield Installation(folder, name, *places)
