"""Rebuilding the cache: once, under a lock, and atomically."""

import os

from isdlc_cache import config
from isdlc_cache.clients import table
from isdlc_cache.context import audience, compiler, startup, store
from isdlc_cache.context.draft import Draft
from isdlc_cache.context.sources import Sources, TooMuch, digest
from isdlc_cache.context.store import Index
from isdlc_cache.errors import IsdlcError, from_os_error
from isdlc_cache.frameworks.table import FRAMEWORKS
from isdlc_cache.project import hooklog, launchers
from isdlc_cache.project.paths import CACHE, MONOREPO, RECEIPT, Layout
from isdlc_cache.project.root import local_dir
from isdlc_cache.system import files, stamps
from isdlc_cache.system.locks import Lock


def compile_index(layout: Layout, previous: Index | None = None, *, personal: bool = True) -> Index:
    """Read the sources and write nothing. `personal=False` leaves the user's own settings out."""
    sources = Sources(layout.root, previous.parsed if previous else None)
    for path in (config.user_file(), config.PROJECT_FILE, MONOREPO, RECEIPT):
        sources.watch(path)
    if layout.problem:
        sources.warn(layout.problem)
    settings = config.load(layout.root, sources.warn, strict=False, personal=personal)
    sources.trusted += map(os.path.expanduser, settings["cache.trusted_folders"])
    native = {}
    for client in table.installed(sources.full(RECEIPT)):
        reading = client.reading(sources)
        native[client.name] = reading.loaded
        if reading.reaches_subagents:
            native[audience.subagents_of(client.name)] = reading.loaded
        sources.denials += reading.denials
    cli = launchers.installed_cli(sources.full(RECEIPT))
    catalog = compiler.compile_catalog(Draft(layout, sources, settings, cli), FRAMEWORKS, native)
    chosen = {key: value for key, value in settings.items() if key.startswith("cache.")}
    digests = sources.digests | {config.PROJECT_FILE: digest(repr(chosen)), RECEIPT: cli}
    return Index(catalog, layout.root, sources.watched, digests, sources.parsed)


def rebuild(layout: Layout, *, only_if_stale: bool = False) -> Index:
    try:
        with Lock(os.path.join(local_dir(layout.root), "build.lock")):
            previous = store.load(layout)
            if only_if_stale and previous and store.is_fresh(previous):
                return previous
            return _write(layout, _compile_settled(layout, previous))
    except OSError as error:
        raise from_os_error(error) from error


def refresh(layout: Layout) -> Index:
    """For hooks: where the disk refuses the result, it is still good for this one answer."""
    try:
        return rebuild(layout, only_if_stale=True)
    except TooMuch:
        raise
    except IsdlcError as error:
        hooklog.record(layout.root, "rebuild", error)
        return _compile_settled(layout, store.load(layout))


def _write(layout: Layout, index: Index) -> Index:
    path, text = os.path.join(layout.root, CACHE), startup.cache_text(index.catalog)
    data = text.encode()
    files.write_atomic(
        path, data, inside=layout.root, durable=False, locked=True, follow_link=False
    )
    index = index._replace(cache_signature=stamps.current(path), cache_digest=digest(text))
    return store.save(layout, index)


def _compile_settled(layout: Layout, previous: Index | None) -> Index:
    """Compile again if a source moved meanwhile, as during a `git checkout`."""
    index = compile_index(layout, previous)
    for _ in range(2):
        if stamps.are_unchanged(layout.root, index.watched):
            break
        index = compile_index(layout, index)
    return index
