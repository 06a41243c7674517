"""The parts of a plain start, kept from one start to the next while the catalog is the same."""

import contextlib
from typing import NamedTuple

from isdlc_cache.clients.events import Event
from isdlc_cache.context import freshness
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import signing
from isdlc_cache.project.paths import Layout


class Opening(NamedTuple):
    # Of the catalog that it was packed from. Empty where that could not be stored.
    identity: str
    parts: list[str]
    status: str
    notices: list[str]


def load(event: Event, selected: Layout) -> Opening | None:
    stored = signing.load(_path(event, selected)) if _is_plain(event) else None
    if not stored or stored["occasion"] != _occasion(event):
        return None
    opening = Opening(*stored["opening"])
    return opening if opening.identity == freshness.identity(selected) else None


def save(event: Event, selected: Layout, opening: Opening) -> None:
    if opening.identity and _is_plain(event):
        stored = {"occasion": _occasion(event), "opening": opening}
        with contextlib.suppress(IsdlcError):
            signing.save(_path(event, selected), stored, inside=selected.root)


def _is_plain(event: Event) -> bool:
    return not event.agent and event.source != "compact"


def _occasion(event: Event) -> list[object]:
    """All of an event that the parts depend on."""
    return [*event.limits, event.hears_commands]


def _path(event: Event, selected: Layout) -> str:
    return freshness.path(selected, f"start-{event.client}")
