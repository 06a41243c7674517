"""Command context: the items that a slash command needs, less those that the start has sent.

No hook is told of a rewind, which takes an earlier command's context away. So a command sends its
context each time, as the client does with the command's own text.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from isdlc_cache.context import audience, markers, packing
from isdlc_cache.context.audience import Recipient
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import Group, Item, grouped
from isdlc_cache.context.packing import Limits, Packed

_PREFACE = (
    "This command's static context follows, whole and current, in pieces that arrive in any"
    " order. It replaces any earlier text of the same files. Use it from here and do not read"
    " them, except to edit one."
)


class CommandContext(NamedTuple):
    packed: Packed
    # The parts, with their tags.
    messages: list[str]


def plan(
    catalog: Catalog, recipient: Recipient, limits: Limits, already_sent: Sequence[str] = ()
) -> CommandContext:
    """Pack the command's items, leaving out those that the conversation surely has."""
    items = audience.select(catalog.items, recipient)
    # A resume may have replaced a part, and a rewind may have undone that. So both must hold it.
    oldest = _held(catalog, items, markers.blank_out_replaced(already_sent[::-1]), limits)
    held = oldest & _held(catalog, items, markers.blank_out_replaced(already_sent), limits)
    for delivery in markers.command_deliveries(already_sent).values():
        held -= _named_in(delivery, items)
    return _pack(catalog, [item for item in items if item not in held], limits)


def refresh(catalog: Catalog, histories: Sequence[list[str]], limits: Limits) -> CommandContext:
    """Pack the items that a command sent in any of these conversations, and that changed since."""
    outdated: set[Item] = set()
    for texts in histories:
        current = markers.blank_out_replaced(texts)
        items = {item for item in catalog.items if item.audience.commands}
        # Only the last delivery that names an item counts, and what came after it.
        for start, delivery in reversed(markers.command_deliveries(texts).items()):
            named = _named_in(delivery, items)
            outdated |= named - _held(catalog, named, current[start:], limits)
            items -= named
    # The number keeps the client from dropping a text that it has seen before.
    note = f" Revision {max(map(len, histories))}."
    changed = audience.once_each(filter(outdated.__contains__, catalog.items))
    return _pack(catalog, changed, limits, note)


def withdrawn(catalog: Catalog, histories: Sequence[list[str]]) -> list[str]:
    """List the sections and files that a command sent, and that the catalog no longer has."""
    sent: set[str] = set()
    for texts in histories:
        for delivery in markers.command_deliveries(texts).values():
            sent.update(markers.extract_sections(delivery))
            sent.update(re.findall(r"(?m)^### File: (\S+)$", delivery))
    for item in catalog.items:
        sent -= {item.section.name, item.path}
    return sorted(sent)


def _named_in(delivery: str, items: Iterable[Item]) -> set[Item]:
    sections = markers.extract_sections(delivery)
    return {item for item in items if item.section.name in sections and item.heading in delivery}


def _held(catalog: Catalog, items: Iterable[Item], texts: list[str], limits: Limits) -> set[Item]:
    """Pick the items that these texts contain whole, in one piece or in fragments."""
    if not texts:
        return set()
    # What follows must be ours too, or a file whose end was deleted would look already sent.
    endings = {"\n<!-- /SECTION"}
    for item in catalog.items:
        endings.add(item.section.joint + item.text.partition("\n")[0])
        endings.add(item.section.joint + item.pointer)
    joined, followers = "".join(texts), tuple(endings)

    def has(piece: packing.Piece) -> bool:
        start = joined.find(piece.text)
        return start >= 0 and joined.startswith(followers, start + len(piece.text))

    return {item for item in items if all(map(has, packing.divide(item, limits.capacity)))}


def _pack(catalog: Catalog, items: list[Item], limits: Limits, note: str = "") -> CommandContext:
    def preface(sent: Sequence[Group]) -> str:
        if pointers := packing.lone_pointers(sent):
            return "\n".join([_PREFACE, packing.bounded(pointers), markers.RECOVERY_ADVICE])
        return _PREFACE

    packed = Packed()
    if items:
        packed = packing.pack(grouped(items), preface, limits, catalog.options.priority)
    return CommandContext(packed, markers.label_command_parts(packed.parts, note))
