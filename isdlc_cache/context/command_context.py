"""Command context: the items that a slash command needs, less those that the start has sent.

No hook is told of a rewind, which takes an earlier command's context away. So a command sends its
context each time, as the client does with the command's own text.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from isdlc_cache.context import audience, markers, packing
from isdlc_cache.context.audience import Recipient
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import Group, Item, grouped
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.context.packing import Limits, Packed


class CommandContext(NamedTuple):
    packed: Packed
    # The parts, with their tags.
    messages: list[str]


def plan(
    catalog: Catalog, recipient: Recipient, limits: Limits, already_sent: Sequence[str] = ()
) -> CommandContext:
    """Pack the command's items, leaving out those that the conversation surely has."""
    by_commands = markers.command_deliveries(already_sent).values()
    # A resume may have replaced a part, and a rewind may have undone that. So both must hold it.
    oldest = markers.blank_out_replaced(already_sent[::-1])
    latest = markers.blank_out_replaced(already_sent)
    missing = []
    for item in audience.select(catalog.items, recipient):
        is_held = _holds(oldest, item, limits.capacity) and _holds(latest, item, limits.capacity)
        if not is_held or any(_is_named_in(item, delivery) for delivery in by_commands):
            missing.append(item)
    return _pack(catalog, missing, limits)


def refresh(catalog: Catalog, histories: Sequence[list[str]], limits: Limits) -> CommandContext:
    """Pack the items that a command sent in any of these conversations, and that changed since."""
    outdated = []
    for texts in histories:
        deliveries, current = markers.command_deliveries(texts), markers.blank_out_replaced(texts)
        for item in catalog.items:
            sent_at = [start for start, text in deliveries.items() if _is_named_in(item, text)]
            is_sent = item.audience.commands and sent_at
            if is_sent and not _holds(current[sent_at[-1] :], item, limits.capacity):
                outdated.append(item)
    # The number keeps the client from dropping a text that it has seen before.
    note = f" Revision {max(map(len, histories))}."
    return _pack(catalog, audience.once_each(dict.fromkeys(outdated)), limits, note)


def withdrawn(catalog: Catalog, histories: Sequence[list[str]]) -> list[str]:
    """List the sections and files that a command sent, and that the catalog no longer has."""
    current = {name for item in catalog.items for name in (item.section.name, item.path)}
    sent: set[str] = set()
    for texts in histories:
        for delivery in markers.command_deliveries(texts).values():
            sent.update(markers.extract_sections(delivery))
            sent.update(re.findall(r"(?m)^### File: (\S+)$", delivery))
    return sorted(sent - current)


def _is_named_in(item: Item, delivery: str) -> bool:
    is_in_section = f"<!-- SECTION: {item.section.name} -->" in delivery
    return item.heading in delivery and (is_in_section or not item.section.is_delimited)


def _pack(catalog: Catalog, items: list[Item], limits: Limits, note: str = "") -> CommandContext:
    if not items:
        return CommandContext(Packed([], [], 0, [], []), [])
    packed = packing.pack(
        grouped(items), lambda sent: _preface(catalog, sent), limits, catalog.options.priority
    )
    return CommandContext(packed, markers.label_command_parts(packed.parts, note))


def _holds(texts: Sequence[str], item: Item, capacity: int) -> bool:
    """Check whether these texts contain the whole item, in one piece or in fragments."""

    def has(fragment: str) -> bool:
        # Match what follows too, or a file whose end was deleted would look already sent.
        endings = ("\n<!-- /SECTION", "\n\n### ", "\n\n## Agent: ", "\n\nLeft out for size")
        return any(fragment + ending in text for ending in endings for text in texts)

    if not texts:
        return False
    try:
        return has(item.text) or all(has(f.text) for f in packing.divide(item, capacity))
    except packing.Indivisible:
        return False


def _preface(catalog: Catalog, sent: Sequence[Group]) -> str:
    lines = [
        "This command's static context follows, whole and current, in pieces that arrive in any"
        " order. It replaces any earlier text of the same files. Use it from here and do not read"
        " them, except to edit one."
    ]
    if pointers := packing.lone_pointers(sent):
        lines += [packing.bounded(pointers), markers.recovery_advice(catalog.cli)]
    return escape_markers("\n".join(lines))
