"""Prints the whole cache, as iSDLC's own hook does, when the Node launcher has no argument."""

import os

from isdlc_cache.base import paths
from isdlc_cache.base.paths import find_workspace
from isdlc_cache.context import startup
from isdlc_hooks import catalogs


def text(folder: str, deadline: float) -> str:
    root = find_workspace(folder)
    if not os.path.isdir(os.path.join(root, ".isdlc")):
        return ""
    # The cache file is not read, because it is stale if a rebuild could not be saved.
    return startup.cache_file(catalogs.current(paths.select(root, root), deadline)).text
