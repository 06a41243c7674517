"""Checks whether the stored cache is fresh, and gets the current catalog.

The build is imported late, since a hook with a fresh cache must not pay for every parser.
"""

import os
from typing import NamedTuple

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import CACHE, Layout
from isdlc_cache.context import startup
from isdlc_cache.context.catalog import Catalog, load_index, load_stored


class Freshness(NamedTuple):
    # How each file differs from the last build; empty when the cache is fresh.
    changes: dict[str, str]
    # The catalog that the next session start will use.
    upcoming: Catalog


def check(layout: Layout) -> Freshness:
    """Compare the stored cache with the sources, without writing anything."""
    if catalog := load_index(layout):
        return Freshness({}, catalog)
    from isdlc_cache.sources import build

    catalog, now, _ = build.compile_index(layout)
    before, changes = load_stored(layout).get("digests", now), {}
    for name in sorted(before | now):
        if name not in before:
            changes[name] = "added"
        elif name in now and before[name] != now[name]:
            changes[name] = "edited"
        elif name not in now and not os.path.exists(os.path.join(layout.root, name)):
            changes[name] = "removed"
    try:
        saved = files.read_text(os.path.join(layout.root, CACHE), 8_000_000)
    except IsdlcError:
        return Freshness({CACHE: "not built"}, catalog)
    # The time of the build stands before the first bar.
    if saved.partition(" | ")[2] != startup.cache_file(catalog).partition(" | ")[2]:
        changes = changes or {CACHE: "out of date"}
    return Freshness(changes, catalog)


def current_catalog(layout: Layout) -> Catalog:
    """Return the stored catalog if it is fresh, and otherwise rebuild it."""
    if catalog := load_index(layout):
        return catalog
    from isdlc_cache.sources import build

    return build.refresh(layout)
