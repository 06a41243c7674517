"""How many capped hooks a project's content takes."""

from isdlc_cache import config, launchers, layout
from isdlc_cache.cache import build, sizing, status
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Capped, Needs
from isdlc_cache.context import store
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.sources import TooMuch

# For sources past a limit, which the build at the end of the install reports.
_UNKNOWN = Needs(start=4, compact=3, brief=3, command=3)


def count(root: str, runtime: str, *, personal: bool) -> Needs:
    """The hooks to register, by the project's settings alone or with this person's too."""
    is_personal = personal or config.load(root, personal=False) == config.load(root)
    capped = [client for client in table.CLIENTS.values() if isinstance(client, Capped)]
    counts = []
    # One settings file serves every project of a monorepo.
    for member in layout.members(root) or [""]:
        try:
            catalog = _catalog(layout.select(root, root, member), personal=is_personal)
        except TooMuch:
            return _UNKNOWN
        catalog = catalog._replace(cli=launchers.cli_command(runtime))
        counts += [sizing.needs(catalog, client) for client in capped]
    return Needs(*map(max, zip(*counts, strict=True)))


def _catalog(selected: layout.Layout, *, personal: bool) -> Catalog:
    if personal:
        return status.check(selected).upcoming
    return build.compile_index(selected, store.load(selected), personal=False).catalog
