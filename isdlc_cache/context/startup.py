"""Startup context: what the main conversation gets when it starts, and the cache file's text."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from isdlc_cache.base.errors import Problem
from isdlc_cache.context import audience, markers, packing
from isdlc_cache.context.audience import EVERY_START, Recipient
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import Group, Item, grouped
from isdlc_cache.context.packing import Limits, Packed


class Startup(NamedTuple):
    packed: Packed
    sent: list[Group]
    over_budget: list[Item]


def cache_file(catalog: Catalog) -> str:
    """Return the text of `session-cache.md`."""
    text = f"{catalog.header}{packing.render_groups(within_budget(catalog)[0])}\n"
    return text.encode(errors="replace").decode()


def listed(catalog: Catalog) -> list[Group]:
    """Return every section that `cache show` offers, whatever the budget."""
    return grouped(audience.once_each(item for item in catalog.items if item.section.is_listed))


def plan(catalog: Catalog, client: str, limits: Limits, *, is_compacted: bool = False) -> Startup:
    """Select, budget and pack the startup context, with a short guide for the model on top."""
    recipient, loaded = _main_recipient(catalog), set(catalog.native.get(client, ()))
    if is_compacted and not catalog.options.after_compact:
        recipient = audience.AFTER_COMPACTION
    sent, over_budget = within_budget(catalog, recipient._replace(has=loaded))
    not_sent = _not_sent(catalog, loaded, sent)
    if not (sent or not_sent or catalog.unreadable):
        return Startup(Packed(), sent, over_budget)
    guide = functools.partial(_guide, catalog, not_sent)
    packed = packing.pack(sent, guide, limits, catalog.options.priority)
    return Startup(packed, sent, over_budget)


def relies_on_commands(catalog: Catalog) -> bool:
    """Check whether any item reaches the conversation only when a command is run."""
    sent = _main_recipient(catalog).main
    return any(item.audience.commands and item.audience.main not in sent for item in catalog.items)


def shortfalls(catalog: Catalog, start: Startup, most: int = 8) -> list[Problem]:
    """Return one problem for each reason that an item was replaced by a pointer."""
    cause = f"Over the budget of {catalog.options.budget:,} characters"
    remedy = "Raise cache.budget or reorder cache.priority."
    return packing.left_out(start.over_budget, cause, remedy, most) + start.packed.problems(most)


def within_budget(catalog: Catalog, who: Recipient = EVERY_START) -> tuple[list[Group], list[Item]]:
    """Return the sections that fit `cache.budget`, and the items that do not."""
    room = catalog.options.budget - len(catalog.header) - 1
    groups = grouped(audience.select(catalog.items, who))
    return packing.fit_budget(groups, room, catalog.options.priority)


def _main_recipient(catalog: Catalog) -> Recipient:
    return audience.LEAN_START if catalog.options.delivery == "lean" else EVERY_START


def _not_sent(catalog: Catalog, loaded: set[str], sent: list[Group]) -> list[Group]:
    """Return the sections that the main conversation may need and is not being sent."""
    present, items = {group.section.name for group in sent}, []
    for item in catalog.items:
        is_missing = item.section.name not in present and item.path not in loaded
        if is_missing and item.section.is_listed and (item.audience.main or item.audience.commands):
            items.append(item)
    return grouped(items)


def _guide(catalog: Catalog, not_sent: Sequence[Group], sent: Sequence[Group]) -> str:
    """Tell the model which sections it has, and how to get the others."""
    lines = ["# isdlc guide"]
    if present := [_describe(group) for group in sent if group.items]:
        lines.append(
            "This project's static context is here, whole and current, in numbered parts that"
            " arrive in any order. Do not read its files, except to edit one."
        )
        lines.append(packing.bounded(present))
    missing = list(map(_describe, not_sent))
    missing += packing.lone_pointers(sent)
    missing += map("- `{}`: it could not be read.".format, catalog.unreadable)
    if missing:
        lines += ["Not in this conversation, unless a command sends it:", packing.bounded(missing)]
    return markers.escape_markers("\n".join([*lines, markers.RECOVERY_ADVICE, *catalog.advice]))


def _describe(group: Group) -> str:
    paths = [item.path for item in group.items if item.path]
    if len(paths) > 2:
        paths = [f"files in {'/'.join(path.split('/')[:-1][:3]) or '.'}/" for path in paths]
    where = ", ".join(list(dict.fromkeys(paths))[:3]) or "each agent, its skills and their files"
    return f"- {group.section.name}: {where}"
