"""Finds the clients of a project, and rebuilds its cache after a command has changed it."""

import sys

from isdlc_cache.base import paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.cli import output
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client, SizeLimited
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.sources import build, deliveries, report
from isdlc_installer import registration


def usual_client(root: str) -> Client:
    """Return the client whose sizes are shown unless the user names another."""
    return table.find([*table.installed_names(root), table.DEFAULT][0])


def rebuild(selected: Layout) -> report.CacheReport:
    """Rebuild the cache, keep the number of hooks right, and warn of what went wrong."""
    catalog = build.rebuild(selected)
    if _has_wrong_hook_counts(selected.root, catalog) and adjust_hooks(selected.root):
        # The client's settings have changed, and they are among the files that the cache watches.
        catalog = build.rebuild(selected)
    built = report.describe(selected.root, catalog, table.find(table.DEFAULT))
    output.warn(*built.problems)
    return built


def rebuild_after_change(selected: Layout, *, quiet: bool = False) -> None:
    """Rebuild after a command has done its own work, so a failure is only a warning."""
    try:
        built = rebuild(selected)
    except IsdlcError as error:
        output.warn(f"the cache was not rebuilt: {error}")
        return
    if not quiet:
        size = deliveries.conversation_size(built.catalog, usual_client(selected.root))
        output.say(f"Built {paths.CACHE}: {size}.")


def _has_wrong_hook_counts(root: str, catalog: Catalog) -> bool:
    for client in map(table.find, table.installed_names(root)):
        if isinstance(client, SizeLimited):
            registered = client.registered(root)
            if registered.start and registered != deliveries.needed(catalog, client):
                return True
    return False


def adjust_hooks(root: str) -> bool:
    """Register the right number of hooks, and return whether that changed a file."""
    try:
        changes = registration.adjust(root)
    except IsdlcError as error:
        output.warn(f"the hooks were not adjusted: {error}")
        return False
    for change in changes:
        # Standard output may be JSON.
        print(f"  {change.action}d  {change.path}, to fit the context", file=sys.stderr)
    return bool(changes)
