"""How many capped hooks a project's content takes, once a plan is carried out."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from isdlc_cache import config
from isdlc_cache.cache import build, hook_counts, status
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Capped, HookCounts
from isdlc_cache.context import store
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.sources import SourceLimitError
from isdlc_cache.project import launchers, paths
from isdlc_installer import payload
from isdlc_installer.plan import Plan

# For sources past a limit, which the build at the end of the install reports.
_UNKNOWN = HookCounts(start=4, compact=3, brief=3, command=3)


def count(plan: Plan, *, personal: bool) -> HookCounts:
    """The hooks to register, by the project's settings alone or with this person's too."""
    cli = launchers.cli_command(plan.receipt.runtime)
    capped = [client for client in map(table.find, table.CLIENTS) if isinstance(client, Capped)]
    settings = config.load(plan.target.root, personal=personal)
    delivery = plan.delivery or settings["cache.delivery"]
    counts = []
    try:
        for catalog in _catalogs(plan, cli, personal=personal):
            planned = catalog._replace(cli=cli, options=catalog.options._replace(delivery=delivery))
            counts += [hook_counts.needed(planned, client) for client in capped]
    except SourceLimitError:
        return _UNKNOWN
    return HookCounts(*map(max, zip(*counts, strict=True)))


def _catalogs(plan: Plan, cli: str, *, personal: bool) -> Iterator[Catalog]:
    root = str(plan.target.root)
    is_as_stored = personal or config.load(root, personal=False) == config.load(root)
    # One settings file serves every project of a monorepo.
    for member in paths.members(root) or [""]:
        selected = paths.select(root, root, member)
        if is_as_stored:
            yield status.check(selected).upcoming
        else:
            yield build.compile_index(selected, store.load(selected), personal=False).catalog
    if plan.receipt.starter and not (plan.installed and plan.installed.starter):
        yield _of_starter(cli)


def _of_starter(cli: str) -> Catalog:
    """It is not in the project yet, and a dry run must not put it there."""
    with tempfile.TemporaryDirectory(prefix="isdlc-") as folder:
        root = Path(folder).resolve()
        for path, data in payload.Payload(root, cli).starter():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(data)
        return build.compile_index(paths.Layout(str(root)), personal=False).catalog
