"""The catalog as the sources stand now, for a hook or a command that only reads it."""

from isdlc_cache.context import store
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.project.paths import Layout


def catalog(layout: Layout) -> Catalog:
    """The stored one, else a rebuilt one, even where it cannot be stored."""
    index = store.load(layout)
    if index and store.is_fresh(index):
        return index.catalog
    # This brings in every profile and parser, which a warm hook must not pay for.
    from isdlc_cache.cache import build

    return build.refresh(layout).catalog
