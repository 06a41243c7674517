"""What the commands that work on a project's cache share."""

import argparse
import os

from isdlc_cache.cache import build, hook_counts, report
from isdlc_cache.cli import output
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Capped
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import paths
from isdlc_cache.project.paths import Layout
from isdlc_cache.project.root import find_project


def select(arguments: argparse.Namespace) -> Layout:
    """The project that a command was aimed at. A monorepo must select one cleanly."""
    selected = paths.select(find_project(arguments.folder), arguments.folder)
    if selected.problem:
        raise selected.problem
    return selected


def rebuild(selected: Layout) -> report.Report:
    """Rebuild the cache, keep the number of hooks right, and warn of what went wrong."""
    catalog = build.rebuild(selected).catalog
    if _lacks_the_right_hooks(selected.root, catalog):
        catalog = _adjust_hooks(selected, catalog)
    built = report.describe(selected.root, catalog, table.find(table.DEFAULT))
    for problem in built.problems:
        output.warn(problem)
    return built


def rebuild_after_change(selected: Layout, *, quiet: bool = False) -> Catalog | None:
    """For commands whose own work is done: a failed rebuild is only a warning."""
    try:
        built = rebuild(selected)
    except IsdlcError as error:
        output.warn(f"the cache was not rebuilt: {error}")
        return None
    if not quiet:
        parts = output.count(built.parts, "part")
        print(f"Built {paths.CACHE}: {built.characters:,} characters in {parts}.")
    return built.catalog


def _lacks_the_right_hooks(root: str, catalog: Catalog) -> bool:
    if not os.path.exists(os.path.join(root, paths.RECEIPT)):
        return False
    for client in table.installed(os.path.join(root, paths.RECEIPT)):
        registered = client.registered(root) if isinstance(client, Capped) else None
        if registered and registered.start and registered != hook_counts.needed(catalog, client):
            return True
    return False


def _adjust_hooks(selected: Layout, catalog: Catalog) -> Catalog:
    # Most rebuilds change no hook, and need not pay for the installer.
    from isdlc_installer import registration

    try:
        is_changed = registration.adjust(selected.root)
    except IsdlcError as error:
        output.warn(f"the hooks were not adjusted: {error}")
        return catalog
    # The client's settings are among the files that the cache watches.
    return build.rebuild(selected).catalog if is_changed else catalog
