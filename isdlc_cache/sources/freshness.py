"""Checks whether the stored cache is fresh, and gets the current catalog."""

import os
from typing import NamedTuple

from isdlc_cache.base import files, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import CACHE, Layout
from isdlc_cache.context import startup
from isdlc_cache.context.catalog import Catalog, load_digests, load_index


class Status(NamedTuple):
    # How each file differs from the last build; empty when the cache is fresh.
    changes: dict[str, str]
    # The catalog that the next session start will use.
    upcoming: Catalog


def check(layout: Layout) -> Status:
    """Compare the stored cache with the sources, without writing anything."""
    if catalog := load_index(layout):
        return Status({}, catalog)
    from isdlc_cache.sources import build

    now = build.compile_index(layout)
    path = os.path.join(layout.root, CACHE)
    before = load_digests(layout)
    # Without a key no index can be trusted, and the cache file's text alone decides.
    if not os.path.exists(path) or (before is None and signing.has_key()):
        return Status({CACHE: "not built"}, now.catalog)
    changes = _changes(before, now.digests) if before else {}
    if now.catalog.problems:
        # A file that is still there was left out because of a problem elsewhere, as in a setting.
        for name in changes.keys() - now.digests.keys():
            if os.path.exists(os.path.join(layout.root, name)):
                del changes[name]
    if not changes and not _has_text_of(path, now.catalog):
        changes[CACHE] = "damaged" if before else "out of date"
    return Status(changes, now.catalog)


def current_catalog(layout: Layout) -> Catalog:
    """Return the stored catalog if it is fresh, and otherwise rebuild it."""
    if catalog := load_index(layout):
        return catalog
    # This imports every framework and parser, which a hook with a fresh cache must not pay for.
    from isdlc_cache.sources import build

    return build.refresh(layout)


def _changes(before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    changes = {}
    for name in sorted(before | now):
        if name not in before:
            changes[name] = "added"
        elif name not in now:
            changes[name] = "removed"
        elif before[name] != now[name]:
            changes[name] = "edited"
    return changes


def _has_text_of(path: str, catalog: Catalog) -> bool:
    """Check that the cache file is what this catalog gives, apart from the time of the build."""
    try:
        saved = files.read_text(path, 8_000_000)
    except IsdlcError:
        return False
    wanted = startup.cache_file(catalog).text
    return saved.partition(" | ")[2] == wanted.partition(" | ")[2]
