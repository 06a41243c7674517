"""Builds the catalog from the sources, and writes the cache file and the index under a lock."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from isdlc_cache import config
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client
from isdlc_cache.context import audience, drops, required_files, startup, store
from isdlc_cache.context.builder import CatalogBuilder
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.explanation import Explanation
from isdlc_cache.context.sources import SourceLimitError, Sources, digest
from isdlc_cache.context.startup import CacheFile
from isdlc_cache.context.store import Index
from isdlc_cache.errors import IsdlcError, from_os_error
from isdlc_cache.frameworks.table import FRAMEWORKS
from isdlc_cache.project import hooklog, launchers
from isdlc_cache.project.paths import CACHE, MONOREPO, RECEIPT, Layout
from isdlc_cache.project.root import local_dir
from isdlc_cache.system import files, stamps
from isdlc_cache.system.locks import Lock


def compile_index(
    layout: Layout, previous: Index | None = None, *, personal: bool = True, also: str = ""
) -> Index:
    """Read the sources and write nothing. `personal=False` leaves the user's own settings out.

    `also` names a client to treat as installed.
    """
    sources = Sources(layout.root, previous.parsed if previous else None)
    for path in (config.user_file(), config.PROJECT_FILE, MONOREPO, RECEIPT):
        sources.watch(path)
    if layout.problem:
        sources.warn(layout.problem)
    settings = config.load(layout.root, sources.warn, strict=False, personal=personal)
    sources.trusted += map(os.path.expanduser, settings["cache.trusted_folders"])
    native = {}
    for client in table.installed(sources.full(RECEIPT), also):
        reading = client.reading(sources)
        native[client.name] = reading.loaded
        if reading.reaches_subagents:
            native[audience.subagents_of(client.name)] = reading.loaded
        sources.denials += reading.denials
    cli = launchers.installed_cli(sources.full(RECEIPT))
    builder = CatalogBuilder(layout, sources, settings, cli)
    builder.collect(FRAMEWORKS)
    required_files.apply(builder)
    drops.apply(builder)
    catalog = builder.finish(native)
    chosen = {key: value for key, value in settings.items() if key.startswith("cache.")}
    digests = sources.digests | {config.PROJECT_FILE: digest(repr(chosen)), RECEIPT: cli}
    return Index(catalog, layout.root, digests, sources.parsed, "", builder.explanation)


def explain(layout: Layout, client: Client | None = None) -> tuple[Catalog, Explanation]:
    """Read the sources for a report, and write nothing. The project needs no install."""
    index = compile_index(layout, store.load(layout), also=client.name if client else "")
    return index.catalog, index.explanation or Explanation()


def rebuild(layout: Layout) -> tuple[Catalog, CacheFile]:
    """Read the sources, and write the cache file and the index."""
    with _locked(layout):
        return _write(layout, _compile_settled(layout, store.load(layout)))


def refresh(layout: Layout) -> Catalog:
    """Rebuild for a hook. If the result cannot be written, log that and return it anyway."""
    try:
        with _locked(layout):
            previous = store.load(layout)
            # Another hook may have rebuilt it while this one waited for the lock.
            if previous and store.is_fresh(previous):
                return previous.catalog
            catalog, _ = _write(layout, _compile_settled(layout, previous))
            return catalog
    except SourceLimitError:
        raise
    except IsdlcError as error:
        hooklog.record(layout.root, "rebuild", error)
        return _compile_settled(layout, store.load(layout)).catalog


@contextmanager
def _locked(layout: Layout) -> Iterator[None]:
    try:
        with Lock(os.path.join(local_dir(layout.root), "build.lock")):
            yield
    except OSError as error:
        raise from_os_error(error) from error


def _write(layout: Layout, index: Index) -> tuple[Catalog, CacheFile]:
    path, cache_file = os.path.join(layout.root, CACHE), startup.cache_file(index.catalog)
    data = cache_file.text.encode()
    files.write_atomic(
        path, data, inside=layout.root, durable=False, locked=True, follow_link=False
    )
    index.catalog.watched[CACHE] = stamps.current(path)
    store.save(layout, index._replace(cache_digest=digest(cache_file.text)))
    return index.catalog, cache_file


def _compile_settled(layout: Layout, previous: Index | None) -> Index:
    """Compile, and try again if a source changed meanwhile, as during a `git checkout`."""
    index = compile_index(layout, previous)
    for _ in range(2):
        if stamps.are_unchanged(layout.root, index.catalog.watched):
            break
        index = compile_index(layout, index)
    return index


def is_intact(path: str, stored: Index) -> bool:
    """Check that the cache file still has the text that the index recorded."""
    try:
        return digest(files.read_text(path, 8_000_000)) == stored.cache_digest
    except IsdlcError:
        return False
