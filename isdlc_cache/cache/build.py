"""Rebuilding the cache: once, under a lock, and atomically."""

import os
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache import config
from isdlc_cache.cache import report
from isdlc_cache.clients import table
from isdlc_cache.context import audience, builder, required_files, startup, store
from isdlc_cache.context.builder import Draft
from isdlc_cache.context.sources import SourceLimitError, Sources, digest
from isdlc_cache.context.store import Index
from isdlc_cache.errors import IsdlcError, from_os_error
from isdlc_cache.frameworks.table import FRAMEWORKS
from isdlc_cache.project import hooklog, launchers, paths
from isdlc_cache.project.paths import CACHE, MONOREPO, RECEIPT, Layout
from isdlc_cache.project.root import find_project, local_dir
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
    draft = Draft(layout, sources, settings, cli)
    builder.collect(draft, FRAMEWORKS)
    required_files.apply(draft)
    catalog = builder.finish(draft, native)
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
    except SourceLimitError:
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
    root = find_project(project)
    catalog = rebuild(paths.select(root, os.fspath(project))).catalog
    built = report.describe(root, catalog, table.find(table.DEFAULT))
    return CacheResult(
        path=Path(root, paths.CACHE),
        size=built.characters,
        hash=catalog.content_hash,
        sections=tuple(section.name for section in built.sections),
        left_out=tuple(entry.item for entry in built.left_out),
        warnings=tuple(map(str, built.problems)),
    )


def is_intact(path: str, stored: Index) -> bool:
    try:
        return digest(files.read_text(path, 8_000_000)) == stored.cache_digest
    except IsdlcError:
        return False
