"""What is installed in the user's home: personal agents and commands, plugins, and GSD.

Each installation is read like a project of its own, so its references resolve only within it.
"""

import os
from collections.abc import Iterator

from isdlc_cache.context.items import Item, file_item
from isdlc_cache.context.source_files import Installation, Sources
from isdlc_cache.sources import required_files, required_reading
from isdlc_cache.sources.builder import CatalogBuilder, Folders
from isdlc_cache.sources.frameworks import gsd, own

TITLE = NOTE = ""
FOLDERS = Folders()


def detect(sources: Sources) -> str:
    return "."


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    for installation in builder.installations:
        sources = builder.sources.installation(os.path.realpath(installation.folder))
        inner = CatalogBuilder(builder.layout, sources, builder.settings, builder.cli)
        _read(installation, inner, builder)
        _merge(inner, builder)
        for item in inner.items:
            path = _full(inner, item.path) if item.path else ""
            yield file_item(item.section, item.audience, path, item.body) if path else item


def _read(installation: Installation, inner: CatalogBuilder, project: CatalogBuilder) -> None:
    """Fill `inner` with the definitions that the project does not have, and what they require."""
    sources = inner.sources
    for place in installation.agents:
        for path in [place] if sources.is_file(place) else sources.walk(place, (".md", ".toml")):
            own.add_agent(inner, path, installation.plugin, place)
    for name, path in own.command_files(sources, installation.skills, installation.commands):
        own.add_command(inner, f"{installation.plugin}:{name}".lstrip(":"), path, expands=True)
    defined = {name for name, agent in project.agents.items() if agent.paths}
    inner.agents = {name: one for name, one in inner.agents.items() if name not in defined}
    inner.commands = {n: one for n, one in inner.commands.items() if n not in project.commands}
    # The project's own GSD, if it has one, has set its anchors.
    if not project.rules.anchors:
        inner.collect([gsd])
    required_files.apply(inner)
    required_reading.apply(inner)


def _merge(inner: CatalogBuilder, builder: CatalogBuilder) -> None:
    """Add all but the items to the project's builder, with full paths."""

    def full(paths: list[str]) -> list[str]:
        return [_full(inner, path) for path in paths]

    builder.sources.absorb(inner.sources)
    for agent in inner.agents.values():
        paths = {key: full(getattr(agent, key)) for key in ("paths", "preloaded", "pointers")}
        builder.agent(agent.name, **paths)
    for name, command in inner.commands.items():
        path, inlined = _full(inner, command.path), full(command.inlined)
        builder.commands[name] = command._replace(path=path, inlined=inlined)
    for path, required in inner.nameable.items():
        builder.nameable[_full(inner, path)] = full(required)
    for name, folder in inner.rules.anchors.items():
        builder.rules.anchors[name] = _full(inner, folder)
    builder.rules.reading_lists.extend(inner.rules.reading_lists)
    # A fault in the home folder is not the project's, so no session start reports it.
    for problem in inner.sources.problems:
        builder.remark("sources", problem._replace(path=_full(inner, problem.path)))
    for refusal in inner.explanation.refused:
        path, source = full([refusal.path, refusal.source])
        builder.refuse(refusal._replace(path=path, source=source))
    for item in inner.items:
        for name in (*item.audience.agents, *(f"/{one}" for one in item.audience.commands)):
            path = _full(inner, item.path) if item.path else ""
            builder.explanation.note(name, path, "it is required, in your home folder")


def _full(inner: CatalogBuilder, path: str) -> str:
    return inner.sources.full(path).replace(os.sep, "/")
