"""Checks whether the stored cache is fresh, and gets the current catalog."""

import os
from typing import NamedTuple

from isdlc_cache.context import store
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.project import signing
from isdlc_cache.project.paths import CACHE, Layout


class Status(NamedTuple):
    # How each file differs from the last build; empty when the cache is fresh.
    changes: dict[str, str]
    # The catalog that the next session start will use.
    upcoming: Catalog


def check(layout: Layout) -> Status:
    """Compare the stored cache with the sources, without writing anything."""
    if catalog := store.load_fresh(layout):
        return Status({}, catalog)
    from isdlc_cache.cache import build

    stored = store.load_record(layout)
    now = build.compile_index(layout, stored)
    path = os.path.join(layout.root, CACHE)
    if not stored and os.path.exists(path) and not signing.has_key():
        # No index can be trusted without a key, so the cache file itself is compared.
        is_current = build.has_text_of(path, now.catalog)
        return Status({} if is_current else {CACHE: "out of date"}, now.catalog)
    if not stored or not os.path.exists(path):
        return Status({CACHE: "not built"}, now.catalog)
    changes = {}
    for name in sorted(stored.digests | now.record.digests):
        if name not in stored.digests:
            changes[name] = "added"
        elif name not in now.record.digests:
            # A file that is still there is dropped because of another change, such as a setting.
            if not os.path.exists(os.path.join(layout.root, name)) or not now.catalog.problems:
                changes[name] = "removed"
        elif stored.digests[name] != now.record.digests[name]:
            changes[name] = "edited"
    if not build.is_intact(path, stored):
        changes[CACHE] = "damaged"
    return Status(changes, now.catalog)


def current_catalog(layout: Layout) -> Catalog:
    """Return the stored catalog if it is fresh, and otherwise rebuild it."""
    if catalog := store.load_fresh(layout):
        return catalog
    # This imports every framework and parser, which a hook with a fresh cache must not pay for.
    from isdlc_cache.cache import build

    return build.refresh(layout)
