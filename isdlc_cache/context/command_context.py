"""Command context: the items that a slash command needs and the conversation does not have yet."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from isdlc_cache.context import audience, markers, packing, splitting
from isdlc_cache.context.audience import Recipient
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import Group, Item, grouped
from isdlc_cache.context.limits import Limits
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.context.packing import Packed
from isdlc_cache.project.conversations import AlreadySent


class CommandContext(NamedTuple):
    packed: Packed
    # The tagged parts, and the conversation's record with those parts added.
    messages: list[str]
    already_sent: AlreadySent


def plan(
    catalog: Catalog, recipient: Recipient, already_sent: AlreadySent, limits: Limits
) -> CommandContext:
    """Pack the command's items, leaving out those that were already sent."""
    wanted = audience.select(catalog.items, recipient)
    return _pack(catalog, _missing(wanted, already_sent, limits), already_sent, limits)


def refresh(catalog: Catalog, histories: Sequence[list[str]], limits: Limits) -> CommandContext:
    """Pack the items that a command sent in any of these conversations, and that changed since."""
    outdated: dict[str, Item] = {}
    known = AlreadySent([], {})
    for texts in histories:
        known, sent = AlreadySent(texts, {}), []
        for position, delivery in markers.command_deliveries(texts).items():
            for item in catalog.items:
                if item.audience.commands and _is_named_in(item, delivery):
                    known.since[_name(item)] = position
                    sent.append(item)
        outdated |= {_name(item): item for item in _missing(sent, known, limits)}
    # The number keeps the client from dropping a text that it has seen before.
    note = f" Revision {len(known.texts)}."
    return _pack(catalog, audience.once_each(outdated.values()), known, limits, note)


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


def _missing(items: list[Item], already_sent: AlreadySent, limits: Limits) -> list[Item]:
    if not already_sent.texts:
        return items
    texts = markers.blank_out_replaced(already_sent.texts)
    missing = []
    for item in items:
        # An item that was sent again has replaced its earlier text, even if that is current again.
        recent = texts[already_sent.since.get(_name(item), 0) :]
        if not _is_already_sent(item, recent, limits.capacity):
            missing.append(item)
    return missing


def _pack(
    catalog: Catalog, missing: list[Item], already_sent: AlreadySent, limits: Limits, note: str = ""
) -> CommandContext:
    if not missing:
        return CommandContext(Packed([], [], 0, [], []), [], already_sent)
    packed = packing.pack(
        grouped(missing), lambda sent: _preface(catalog, sent), limits, catalog.options.priority
    )
    messages = markers.label_command_parts(packed.parts, note)
    since = already_sent.since | {_name(item): len(already_sent.texts) for item in missing}
    return CommandContext(packed, messages, AlreadySent(already_sent.texts + messages, since))


def _is_already_sent(item: Item, texts: Sequence[str], capacity: int) -> bool:
    """Check whether these texts contain the whole item, in one piece or in fragments."""

    def has(fragment: str) -> bool:
        # Match what follows too, or a file whose end was deleted would look already sent.
        endings = ("\n<!-- /SECTION", "\n\n### ", "\n\n## Agent: ", "\n\nLeft out for size")
        return any(fragment + ending in text for ending in endings for text in texts)

    try:
        return has(item.text) or all(has(f.text) for f in packing.divide(item, capacity))
    except splitting.Indivisible:
        return False


def _name(item: Item) -> str:
    return f"{item.section.name} {item.label}"


def _preface(catalog: Catalog, sent: Sequence[Group]) -> str:
    lines = [
        "This command's static context follows, whole and current, in pieces that arrive in any"
        " order. It replaces any earlier text of the same files. Use it from here and do not read"
        " them, except to edit one."
    ]
    if pointers := packing.lone_pointers(sent):
        lines += [packing.bounded(pointers), markers.recovery_advice(catalog.cli)]
    return escape_markers("\n".join(lines))
