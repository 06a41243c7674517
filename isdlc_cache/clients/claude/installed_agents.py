"""The agents that Claude Code can start besides a project's own."""

from collections.abc import Iterator
from pathlib import Path

from isdlc_cache.base import files, frontmatter
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.claude import installations, settings
from isdlc_cache.clients.claude.adapter import Claude


def names() -> list[str]:
    """List the built-in, personal and plugin agents, by the names that the client uses."""
    personal = map(_declared_name, sorted(Path(settings.user_folder(), "agents").rglob("*.md")))
    return [*Claude.built_in_agents, *filter(None, personal), *_plugin_agents()]


def _plugin_agents() -> Iterator[str]:
    for _, _, plugin in installations.plugins():
        for place in plugin.agents:
            top = Path(plugin.folder, place)
            if top.is_file():
                yield f"{plugin.plugin}:{_declared_name(top) or top.stem}"
            for path in sorted(top.rglob("*.md")):
                subfolders = path.parent.relative_to(top).parts
                yield ":".join([plugin.plugin, *subfolders, _declared_name(path) or path.stem])


def _declared_name(path: Path) -> str:
    try:
        return frontmatter.text_of(frontmatter.split(files.read_text(path))[0], "name")
    except IsdlcError:
        # An agent that cannot be read must not keep the others from being named.
        return ""
