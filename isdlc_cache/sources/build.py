"""Builds the catalog from the sources, and writes the cache file and the index under a lock."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import config, files, hooklog, paths
from isdlc_cache.base.errors import IsdlcError, from_os_error
from isdlc_cache.base.text import canonical
from isdlc_cache.clients import table
from isdlc_cache.clients.base import ReadsHome
from isdlc_cache.context import audience, startup
from isdlc_cache.context.catalog import Catalog, Explanation, load_index, save_index
from isdlc_cache.context.door import Door
from isdlc_cache.context.source_files import SourceLimitError, Sources, digest
from isdlc_cache.sources import extras, own, report, required_files, required_reading, skill_items
from isdlc_cache.sources.builder import CatalogBuilder
from isdlc_cache.sources.frameworks import profiles


class Build(NamedTuple):
    catalog: Catalog
    # The digest of every file that was read.
    digests: dict[str, str]
    # Only reports need this, so it is not stored.
    explanation: Explanation


def compile_index(
    layout: paths.Layout, *, personal: bool = True, also: str = "", door: Door | None = None
) -> Build:
    """Read the sources and write nothing. `personal=False` leaves out the user's settings and home.

    `also` names a client to treat as installed.
    """
    sources = Sources(layout.root, door or Door(layout.root, personal=personal))
    for path in (config.user_file(), config.PROJECT_FILE, paths.MONOREPO, paths.RECEIPT):
        sources.watch(path)
    if layout.problem:
        sources.warn(layout.problem)
    settings = config.load(layout.root, sources.warn, strict=False, personal=personal)
    builder = CatalogBuilder(layout, sources, settings)
    uninstructed_agents: list[str] = []
    # Without a receipt that can be read, any client may be in use.
    names = table.installed_names(layout.root, if_damaged=()) or table.CLIENTS
    for client in map(table.find, dict.fromkeys([table.DEFAULT, *names, also or table.DEFAULT])):
        folders = (*client.agent_folders, *client.command_folders, *client.skill_folders)
        builder.clients[client.name] = tuple(f"{folder}/" for folder in folders)
        reading = client.reading(sources)
        builder.native[client.name] = reading.loaded
        if reading.reaches_subagents:
            builder.native[audience.subagents_of(client.name)] = reading.loaded
        uninstructed_agents += map(canonical, reading.agents_without)
        if personal and isinstance(client, ReadsHome):
            builder.installations += client.installations(sources)

    own.add_project(builder)
    skill_items.add(builder)
    for profile in profiles():
        builder.add_framework(profile)
    for installation in builder.installations:
        own.add_installation(builder, installation)
    extras.add(builder)
    required_files.add(builder)
    for name in builder.agents.keys() & uninstructed_agents:
        builder.agent(name, omits_instructions=True)
    required_reading.add(builder)
    extras.drop(builder)
    extras.check_priority(builder)

    chosen = {key: value for key, value in settings.items() if key.startswith("cache.")}
    catalog = builder.finish()
    digests = sources.digests | {config.PROJECT_FILE: digest(repr(chosen))}
    return Build(catalog, digests, builder.explanation)


def rebuild(layout: paths.Layout) -> Catalog:
    """Read the sources, and write the cache file and the index."""
    path = os.path.join(layout.root, paths.CACHE)
    before = files.current_stamp(path)
    try:
        with files.Lock(os.path.join(paths.local_dir(layout.root), "build.lock")):
            # Another process may have rebuilt it while this one waited for the lock.
            if files.current_stamp(path) != before and (catalog := load_index(layout)):
                return catalog
            catalog, digests, _ = _compile_settled(layout)
            data = startup.cache_file(catalog).encode()
            files.write_atomic(
                path, data, inside=layout.root, durable=False, locked=True, follow_link=False
            )
            catalog.watched[paths.CACHE] = files.current_stamp(path)
            save_index(layout, catalog, digests)
            return catalog
    except OSError as error:
        raise from_os_error(error) from error


def refresh(layout: paths.Layout) -> Catalog:
    """Rebuild for a hook. If the result cannot be written, log that and return it anyway."""
    try:
        # Another hook may have rebuilt it while this one was importing.
        return load_index(layout) or rebuild(layout)
    except SourceLimitError:
        raise
    except IsdlcError as error:
        hooklog.record(layout.root, "rebuild", error)
        return _compile_settled(layout).catalog


def _compile_settled(layout: paths.Layout) -> Build:
    """Compile, and try again if a source changed meanwhile, as during a `git checkout`."""
    for _ in range(2):
        built = compile_index(layout)
        if files.are_unchanged(layout.root, built.catalog.watched):
            return built
    return compile_index(layout)


@dataclass(frozen=True)
class CacheResult:
    """What a rebuild wrote. `size` is in characters."""

    path: Path
    size: int
    hash: str
    sections: tuple[str, ...]
    left_out: tuple[str, ...]
    warnings: tuple[str, ...]


def rebuild_session_cache(project: str | os.PathLike[str] = ".") -> CacheResult:
    """Rebuild `.isdlc/session-cache.md` for the project at or above `project`.

    A bad source is a warning in the result. `IsdlcError` means that nothing was written.
    """
    root = paths.find_project(project)
    catalog = rebuild(paths.select(root, os.fspath(project)))
    built = report.describe(root, catalog, table.find(table.DEFAULT))
    return CacheResult(
        path=Path(root, paths.CACHE),
        size=built.characters,
        hash=catalog.content_hash,
        sections=tuple(section.name for section in built.sections),
        left_out=tuple(entry.item for entry in built.left_out),
        warnings=tuple(map(str, built.problems)),
    )
