"""Whether the cache on disk is what the sources would give now. Nothing is written."""

import os
from typing import NamedTuple

from isdlc_cache.context import store
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.project.paths import CACHE, Layout


class Status(NamedTuple):
    # How each file differs from the last build; empty when the cache is fresh.
    changes: dict[str, str]
    # What the next start delivers.
    upcoming: Catalog


def check(layout: Layout) -> Status:
    stored = store.load(layout)
    if stored and store.is_fresh(stored):
        return Status({}, stored.catalog)
    from isdlc_cache.cache import build

    now = build.compile_index(layout, stored)
    path = os.path.join(layout.root, CACHE)
    if not stored or not os.path.exists(path):
        return Status({CACHE: "not built"}, now.catalog)
    changes = {}
    for name in sorted(stored.digests | now.digests):
        if name not in stored.digests:
            changes[name] = "added"
        elif name not in now.digests:
            changes[name] = "removed"
        elif stored.digests[name] != now.digests[name]:
            changes[name] = "edited"
    if not build.is_intact(path, stored):
        changes[CACHE] = "damaged"
    return Status(changes, now.catalog)


def current_catalog(layout: Layout) -> Catalog:
    """The stored one, else a rebuilt one, even where it cannot be stored."""
    index = store.load(layout)
    if index and store.is_fresh(index):
        return index.catalog
    # This brings in every profile and parser, which a warm hook must not pay for.
    from isdlc_cache.cache import build

    return build.refresh(layout)
