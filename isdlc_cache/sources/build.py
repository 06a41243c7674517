"""Builds the catalog from the sources, and writes the cache file and the index under a lock."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from isdlc_cache.base import config, files, hooklog, program
from isdlc_cache.base.errors import IsdlcError, from_os_error
from isdlc_cache.base.files import Lock
from isdlc_cache.base.paths import CACHE, MONOREPO, RECEIPT, Layout, local_dir
from isdlc_cache.base.text import canonical
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client, Reading, ReadsHome
from isdlc_cache.context import audience, startup
from isdlc_cache.context.catalog import (
    Catalog,
    Explanation,
    Refusal,
    load_index,
    save_index,
)
from isdlc_cache.context.door import Door
from isdlc_cache.context.source_files import SourceLimitError, Sources, digest
from isdlc_cache.context.startup import CacheFile
from isdlc_cache.sources import drops, required_files, required_reading
from isdlc_cache.sources.builder import CatalogBuilder
from isdlc_cache.sources.frameworks.table import FRAMEWORKS


class Build(NamedTuple):
    catalog: Catalog
    # The digest of every file that was read.
    digests: dict[str, str]
    # Only reports need this, so it is not stored.
    explanation: Explanation


def compile_index(
    layout: Layout, *, personal: bool = True, also: str = "", door: Door | None = None
) -> Build:
    """Read the sources and write nothing. `personal=False` leaves out the user's settings and home.

    `also` names a client to treat as installed.
    """
    sources = Sources(layout.root, door or Door(layout.root, personal=personal))
    for path in (config.user_file(), config.PROJECT_FILE, MONOREPO, RECEIPT):
        sources.watch(path)
    if layout.problem:
        sources.warn(layout.problem)
    settings = config.load(layout.root, sources.warn, strict=False, personal=personal)
    cli = program.AGENT
    builder = CatalogBuilder(layout, sources, settings, cli)
    uninstructed_agents: list[str] = []
    for client in table.installed(sources.full(RECEIPT), also):
        reading = client.reading(sources)
        uninstructed_agents += map(canonical, reading.agents_without)
        _add_client(builder, client, reading, personal=personal)
    builder.collect(FRAMEWORKS)
    required_files.apply(builder)
    for name in builder.agents.keys() & uninstructed_agents:
        builder.agent(name, omits_instructions=True)
    required_reading.apply(builder)
    drops.apply(builder)
    for problem in sources.refused.values():
        builder.refuse(Refusal(problem.path, "", [], problem.cause, problem.remedy))
    catalog = builder.finish()
    chosen = {key: value for key, value in settings.items() if key.startswith("cache.")}
    digests = sources.digests | {config.PROJECT_FILE: digest(repr(chosen)), RECEIPT: cli}
    return Build(catalog, digests, builder.explanation)


def has_personal_sources(root: str) -> bool:
    """Check whether this user's settings or home folder may add to what the team gets."""
    paths = [config.user_file()]
    for client in map(table.find, table.CLIENTS):
        for one in client.installations(Sources(root)) if isinstance(client, ReadsHome) else ():
            paths += [
                f"{one.folder}/{place}" for place in (*one.agents, *one.commands, *one.skills)
            ]
    return any(map(os.path.exists, paths))


def _add_client(
    builder: CatalogBuilder, client: Client, reading: Reading, *, personal: bool
) -> None:
    """Tell the builder what a client loads by itself, forbids, and finds in the user's home."""
    sources = builder.sources
    folders = (*client.agent_folders, *client.command_folders, *client.skill_folders)
    builder.clients[client.name] = tuple(f"{folder}/" for folder in folders)
    keys = [client.name]
    if reading.reaches_subagents:
        keys.append(audience.subagents_of(client.name))
    builder.native |= dict.fromkeys(keys, reading.loaded)
    if personal and isinstance(client, ReadsHome):
        builder.installations += client.installations(sources)


def explain(layout: Layout, client: Client | None = None) -> tuple[Catalog, Explanation]:
    """Read the sources for a report, and write nothing. The project needs no install."""
    built = compile_index(layout, also=client.name if client else "")
    return built.catalog, built.explanation


def rebuild(layout: Layout) -> tuple[Catalog, CacheFile]:
    """Read the sources, and write the cache file and the index."""
    path = os.path.join(layout.root, CACHE)
    before = files.current_stamp(path)
    with _locked(layout):
        # Each hook that misses its deadline starts a rebuild, and the first serves them all.
        if files.current_stamp(path) != before and (catalog := load_index(layout)):
            return catalog, startup.cache_file(catalog)
        return _write(layout, _compile_settled(layout))


def refresh(layout: Layout) -> Catalog:
    """Rebuild for a hook. If the result cannot be written, log that and return it anyway."""
    try:
        with _locked(layout):
            # Another hook may have rebuilt it while this one waited for the lock.
            return load_index(layout) or _write(layout, _compile_settled(layout))[0]
    except SourceLimitError:
        raise
    except IsdlcError as error:
        hooklog.record(layout.root, "rebuild", error)
        return _compile_settled(layout).catalog


@contextmanager
def _locked(layout: Layout) -> Iterator[None]:
    try:
        with Lock(os.path.join(local_dir(layout.root), "build.lock")):
            yield
    except OSError as error:
        raise from_os_error(error) from error


def _write(layout: Layout, built: Build) -> tuple[Catalog, CacheFile]:
    path, cache_file = os.path.join(layout.root, CACHE), startup.cache_file(built.catalog)
    data = cache_file.text.encode()
    files.write_atomic(
        path, data, inside=layout.root, durable=False, locked=True, follow_link=False
    )
    built.catalog.watched[CACHE] = files.current_stamp(path)
    save_index(layout, built.catalog, built.digests)
    return built.catalog, cache_file


def _compile_settled(layout: Layout) -> Build:
    """Compile, and try again if a source changed meanwhile, as during a `git checkout`."""
    built = compile_index(layout)
    for _ in range(2):
        if files.are_unchanged(layout.root, built.catalog.watched):
            break
        built = compile_index(layout)
    return built
