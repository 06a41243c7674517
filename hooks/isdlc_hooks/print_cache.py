"""The Node launcher with no argument: the whole cache, as iSDLC's own hook prints it."""

import os

from isdlc_cache.context import startup
from isdlc_cache.project import paths
from isdlc_cache.project.root import find_workspace
from isdlc_hooks import catalogs


def text(folder: str, deadline: float) -> str:
    root = find_workspace(folder)
    if not os.path.isdir(os.path.join(root, ".isdlc")):
        return ""
    # Rendered, not read back: the file may be stale where the disk refused the rebuild.
    return startup.cache_text(catalogs.current(paths.select(root, root), deadline))
