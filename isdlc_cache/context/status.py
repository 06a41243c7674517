"""Whether the cache on disk is what the sources would give now. Nothing is written."""

import os
from typing import NamedTuple

from isdlc_cache import files
from isdlc_cache.context import store
from isdlc_cache.context.compiler import compile_context
from isdlc_cache.context.model import Index
from isdlc_cache.context.sources import digest
from isdlc_cache.errors import IsdlcError
from isdlc_cache.layout import CACHE, Layout


class Status(NamedTuple):
    # How each file differs from the last build; empty when the cache is fresh.
    changes: dict[str, str]
    # What the next start delivers.
    upcoming: Index


def check(layout: Layout) -> Status:
    stored = store.load(layout)
    if stored and store.is_fresh(layout, stored):
        return Status({}, stored)
    now = compile_context(layout, stored).index
    path = os.path.join(layout.root, CACHE)
    if not stored or not os.path.exists(path):
        return Status({CACHE: "not built"}, now)
    old, new = stored["digests"] | stored["inputs"], now["digests"] | now["inputs"]
    changes = {
        name: "added" if name not in old else "removed" if name not in new else "edited"
        for name in sorted(old | new)
        if old.get(name) != new.get(name)
    }
    if not _is_intact(path, stored):
        changes[CACHE] = "damaged"
    return Status(changes, now)


def _is_intact(path: str, stored: Index) -> bool:
    try:
        return digest(files.read_text(path, 8_000_000)) == stored["cache_digest"]
    except IsdlcError:
        return False
