"""Where Claude Code finds definitions outside a project: the user's folder, and plugins."""

import os
import posixpath
from collections.abc import Callable, Iterator
from typing import Any

from isdlc_cache.base import jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.claude import settings
from isdlc_cache.context.source_files import Installation, Sources


def for_project(sources: Sources) -> list[Installation]:
    """List the user's folder, and the plugins that are not off or meant for another project."""
    found = [Installation(settings.user_folder())]
    for identifier, install, plugin in plugins(sources.watch):
        project = os.path.realpath(str(install.get("projectPath") or sources.root))
        if project == sources.root and _is_enabled(identifier, sources.root):
            found.append(plugin)
    return found


def plugins(
    watch: Callable[[str], object] = bool,
) -> Iterator[tuple[str, dict[str, Any], Installation]]:
    """Yield each installed plugin's identifier, its entry in the registry, and its places."""
    registry = os.path.join(settings.user_folder(), "plugins", "installed_plugins.json")
    watch(registry)
    for identifier, installs in jsonfile.members(_read_json(registry), "plugins").items():
        # The first version of this file has one install of a plugin, and no list.
        for install in installs if isinstance(installs, list) else [installs]:
            if isinstance(install, dict) and isinstance(folder := install.get("installPath"), str):
                manifest = os.path.join(folder, ".claude-plugin", "plugin.json")
                watch(manifest)
                about = _read_json(manifest)
                name = str(about.get("name") or identifier.partition("@")[0])
                places = (_places(about, kind) for kind in ("agents", "commands", "skills"))
                yield identifier, install, Installation(folder, name, *places)


def _places(manifest: dict[str, Any], kind: str) -> list[str]:
    named = map(posixpath.normpath, jsonfile.strings(manifest.get(kind)))
    return list(dict.fromkeys([kind, *named]))


def _is_enabled(identifier: str, root: str) -> bool:
    choice = True
    for file in settings.read(root):
        choice = jsonfile.members(file.content, "enabledPlugins").get(identifier, choice)
    return choice is not False


def _read_json(path: str) -> dict[str, Any]:
    try:
        return jsonfile.read_object(path)
    except IsdlcError:
        # Most users have no plugins, and a plugin needs no manifest.
        return {}
