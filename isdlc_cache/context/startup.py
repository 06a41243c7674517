"""Startup context: what the main conversation gets when it starts, and the cache file's text."""

from collections.abc import Sequence
from typing import NamedTuple

from isdlc_cache.base.errors import Problem
from isdlc_cache.base.text import join_truncated
from isdlc_cache.context import audience, markers, packing
from isdlc_cache.context.audience import Recipient
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import Group, Item, grouped
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.context.packing import Limits, Packed


class Startup(NamedTuple):
    packed: Packed
    sent: list[Group]
    over_budget: list[Item]


class CacheFile(NamedTuple):
    """The content of `session-cache.md`."""

    text: str
    groups: list[Group]
    over_budget: list[Item]


def cache_file(catalog: Catalog) -> CacheFile:
    groups, over_budget = _within_budget(catalog, audience.EVERY_START)
    text = f"{catalog.header}{packing.render_groups(groups)}\n"
    return CacheFile(text.encode(errors="replace").decode(), groups, over_budget)


def listed(catalog: Catalog) -> list[Group]:
    """Return every section that `cache show` offers, whatever the budget."""
    return grouped(audience.once_each(item for item in catalog.items if item.section.is_listed))


def plan(catalog: Catalog, client: str, limits: Limits, *, is_compacted: bool = False) -> Startup:
    """Select, budget and pack the startup context, with a short guide for the model on top."""
    recipient = _main_recipient(catalog, client, is_compacted=is_compacted)
    sent, over_budget = _within_budget(catalog, recipient)
    not_sent = _not_sent(catalog, client, sent)
    if not sent and (is_compacted or not (not_sent or catalog.unreadable)):
        return Startup(Packed([], [], 0, [], []), [], [])
    packed = packing.pack(
        sent,
        lambda final: _guide(catalog, final, not_sent),
        limits,
        catalog.options.priority,
    )
    return Startup(packed, sent, over_budget)


def relies_on_commands(catalog: Catalog) -> bool:
    """Check whether any item reaches the conversation only when a command is run."""
    sent = _main_recipient(catalog, "", is_compacted=False).main
    return any(item.audience.commands and item.audience.main not in sent for item in catalog.items)


def guide_after_compaction(catalog: Catalog, client: str) -> str:
    """Tell the model which sections compaction removed, when none is sent again."""
    dropped = _not_sent(catalog, client, [])
    if not dropped:
        return ""
    lines = [
        "# isdlc guide",
        "Compaction removed this project's static context from the conversation. Its sections:",
        packing.bounded([_with_commands(group) for group in dropped]),
    ]
    return escape_markers(
        "\n".join([*lines, markers.recovery_advice(catalog.cli), *catalog.advice])
    )


def shortfalls(catalog: Catalog, start: Startup, most: int = 8) -> list[Problem]:
    """Return one problem for each reason that an item was replaced by a pointer."""
    problems = []
    if start.over_budget:
        cause = (
            f"Over the budget of {catalog.options.budget:,} characters, so only pointers are sent"
            f" for: {_labels(start.over_budget, most)}"
        )
        problems.append(Problem("", cause, "Raise cache.budget or reorder cache.priority."))
    return problems + packing_shortfalls(start.packed, most)


def packing_shortfalls(packed: Packed, most: int = 3) -> list[Problem]:
    problems = []
    if packed.no_room:
        cause = (
            f"{packed.needed} parts are needed and too few hooks are registered, so only pointers"
            f" are sent for: {_labels(packed.no_room, most)}"
        )
        problems.append(Problem("", cause, "Run `isdlc update`."))
    if packed.indivisible:
        cause = (
            "One list element is longer than a part, so only a pointer is sent for:"
            f" {_labels(packed.indivisible, most)}"
        )
        problems.append(Problem("", cause, "Shorten that element."))
    return problems


def _main_recipient(catalog: Catalog, client: str, *, is_compacted: bool) -> Recipient:
    if is_compacted and not catalog.options.after_compact:
        recipient = audience.AFTER_COMPACTION
    elif catalog.options.delivery == "lean":
        recipient = audience.LEAN_START
    else:
        recipient = audience.EVERY_START
    has = set(catalog.native.get(client, ()))
    return recipient._replace(has=has)


def _within_budget(catalog: Catalog, recipient: Recipient) -> tuple[list[Group], list[Item]]:
    room = catalog.options.budget - len(catalog.header) - 1
    groups = grouped(audience.select(catalog.items, recipient))
    return packing.fit_budget(groups, room, catalog.options.priority)


def _not_sent(catalog: Catalog, client: str, sent: list[Group]) -> list[Group]:
    """Return the sections that the main conversation may need and is not being sent."""
    present = {group.section.name for group in sent}
    native = catalog.native.get(client, ())
    items = []
    for group in listed(catalog):
        if group.section.name not in present:
            items += [item for item in group.items if item.path not in native]
    return grouped(item for item in items if item.audience.main or item.audience.commands)


def _labels(items: list[Item], most: int) -> str:
    return join_truncated([item.label for item in items], most)


def _guide(catalog: Catalog, sent: Sequence[Group], not_sent: Sequence[Group]) -> str:
    """Tell the model which sections it has, and how to get the others."""
    lines = ["# isdlc guide"]
    if present := [_describe(group) for group in sent if group.items]:
        lines.append(
            "This project's static context is in this conversation, whole and current, in"
            " numbered parts that arrive in any order. A section can have several pieces; together"
            " they are the section. Use it from here and do not read its files, except to edit"
            " one. Where a part appears twice, the later text replaces the earlier."
        )
        lines.append(packing.bounded(present))
    missing = [*(_with_commands(group) for group in not_sent), *packing.lone_pointers(sent)]
    missing += [f"- `{path}`: it could not be read." for path in catalog.unreadable]
    if missing:
        lines += ["Not in this conversation:", packing.bounded(missing)]
    return escape_markers(
        "\n".join([*lines, markers.recovery_advice(catalog.cli), *catalog.advice])
    )


def _describe(group: Group) -> str:
    paths = [item.path for item in group.items if item.path]
    if len(paths) > 2:
        folders = ("/".join(path.split("/")[:-1][:3]) for path in paths)
        paths = [f"files in {folder or '.'}/" for folder in dict.fromkeys(folders)]
    where = ", ".join(paths[:3]) or "each agent, its skills and their files"
    return f"- {group.section.name}: {where}"


def _with_commands(group: Group) -> str:
    if any(item.audience.commands for item in group.items):
        return f"{_describe(group)} (for the commands that need it)"
    return _describe(group)
