"""The agents that Claude Code can start besides a project's own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isdlc_cache.clients.claude import settings
from isdlc_cache.clients.claude.adapter import Claude
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import frontmatter, jsonfile
from isdlc_cache.system import files


def names() -> list[str]:
    """List the built-in, personal and plugin agents, by the names that the client uses."""
    personal = map(_declared_name, sorted(Path(settings.user_folder(), "agents").rglob("*.md")))
    return [*Claude.built_in_agents, *filter(None, personal), *_plugin_agents()]


def _plugin_agents() -> Iterator[str]:
    registry = Path(settings.user_folder(), "plugins", "installed_plugins.json")
    for identifier, installs in jsonfile.members(_read_json(registry), "plugins").items():
        # The first version of this file has one install of a plugin, and no list.
        for install in _as_list(installs):
            if isinstance(install, dict) and isinstance(install.get("installPath"), str):
                yield from _agents_of(Path(install["installPath"]), identifier.partition("@")[0])


def _agents_of(folder: Path, plugin: str) -> Iterator[str]:
    about = _read_json(folder / ".claude-plugin" / "plugin.json")
    plugin = str(about.get("name") or plugin)
    for place in ("agents", *_as_list(about.get("agents") or [])):
        top = folder / str(place)
        if top.is_file():
            yield f"{plugin}:{_declared_name(top) or top.stem}"
        for path in sorted(top.rglob("*.md")):
            subfolders = path.parent.relative_to(top).parts
            yield ":".join([plugin, *subfolders, _declared_name(path) or path.stem])


def _declared_name(path: Path) -> str:
    try:
        return frontmatter.text_of(frontmatter.split(files.read_text(path))[0], "name")
    except IsdlcError:
        # An agent that cannot be read must not keep the others from being named.
        return ""


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return jsonfile.read_object(path)
    except IsdlcError:
        # Most users have no plugins, and a plugin needs no manifest.
        return {}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
