"""Command context: the items that a slash command needs, less those that the start has sent.

No hook is told of a rewind, which takes an earlier command's context away. So a command sends its
context each time, as the client does with the command's own text.
"""

import re
from collections.abc import Iterable, Sequence

from isdlc_cache.context import audience, markers, packing
from isdlc_cache.context.audience import Recipient
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import Group, Item, grouped
from isdlc_cache.context.packing import Limits, Packed


def plan(
    catalog: Catalog, recipient: Recipient, limits: Limits, already_sent: Sequence[str] = ()
) -> Packed:
    """Pack the command's items, leaving out those that the conversation surely has."""
    items = audience.select(catalog.items, recipient)
    # A resume may have replaced a part, and a rewind may have undone that, so every version counts.
    held = _held(catalog, items, markers.versions_of_parts(already_sent), limits)
    for delivery in markers.command_deliveries(already_sent):
        held -= _named_in(delivery, items)
    return _pack(catalog, [item for item in items if item not in held], limits)


def refresh(catalog: Catalog, histories: Sequence[list[str]], limits: Limits) -> Packed:
    """Pack the items that a command sent in any of these conversations, and that changed since."""
    outdated: set[Item] = set()
    for texts in histories:
        items = {item for item in catalog.items if item.audience.commands}
        # Only the last delivery that names an item counts.
        for delivery in reversed(markers.command_deliveries(texts)):
            named = _named_in(delivery, items)
            outdated |= named - _held(catalog, named, [[delivery]], limits)
            items -= named
    return _pack(catalog, audience.once_each(i for i in catalog.items if i in outdated), limits)


def withdrawn(catalog: Catalog, histories: Sequence[list[str]]) -> list[str]:
    """List the sections and files that a command sent, and that the catalog no longer has."""
    sent: set[str] = set()
    for texts in histories:
        for delivery in markers.command_deliveries(texts):
            sent.update(markers.extract_sections(delivery))
            sent.update(re.findall(r"(?m)^### File: (\S+)$", delivery))
    for item in catalog.items:
        sent -= {item.section.name, item.path}
    return sorted(sent)


def _named_in(delivery: str, items: Iterable[Item]) -> set[Item]:
    sections = markers.extract_sections(delivery)
    return {item for item in items if item.section.name in sections and item.heading in delivery}


def _held(
    catalog: Catalog, items: Iterable[Item], messages: list[list[str]], limits: Limits
) -> set[Item]:
    """Pick the items whose every fragment is in all the versions of some message."""
    # What follows must be ours too, or a file whose end was deleted would look already sent.
    openings = (item.section.joint + item.text.partition("\n")[0] for item in catalog.items)
    endings = ("\n<!-- /SECTION", *openings)

    def has(piece: packing.Piece) -> bool:
        for versions in messages:
            if all(text.partition(piece.text)[2].startswith(endings) for text in versions):
                return True
        return False

    return {item for item in items if all(map(has, packing.divide(item, limits.capacity)))}


def _pack(catalog: Catalog, items: list[Item], limits: Limits) -> Packed:
    if not items:
        return Packed()
    return packing.pack(grouped(items), _preface, limits, catalog.options.priority)


def _preface(sent: Sequence[Group]) -> str:
    lines = [
        "This command's static context follows, whole and current, in pieces that arrive in any"
        " order. It replaces any earlier text of the same files. Use it from here and do not read"
        " them, except to edit one."
    ]
    if pointers := packing.lone_pointers(sent):
        lines += [packing.bounded(pointers), markers.RECOVERY_ADVICE]
    return "\n".join(lines)
