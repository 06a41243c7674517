"""Keeps text within a budget by trading whole items for pointers."""

from collections.abc import Sequence

from isdlc_cache.context.items import SEPARATOR, Group, Item, Section

_UNLISTED = "More was left out for size than can be listed here. `isdlc cache status` names it."


def render(groups: Sequence[Group]) -> str:
    return "".join(SEPARATOR + text for group in groups if (text := group.render()))


def by_priority(groups: Sequence[Group], priority: Sequence[str]) -> list[Group]:
    """The most wanted first. Sections that `priority` does not name come last."""
    ranks = {name.upper(): rank for rank, name in enumerate(priority)}
    return sorted(groups, key=lambda group: ranks.get(group.section.name, len(priority)))


def fit(
    groups: Sequence[Group], room: int, priority: Sequence[str]
) -> tuple[list[Group], list[Item]]:
    """Groups whose `render` is at most `room` characters, and the items left out."""
    items = [item for group in groups for item in group.items]
    if sum(map(_frame_cost, groups)) + sum(_cost(item.text) for item in items) <= room:
        return list(groups), []
    pointers = sum(_cost(item.pointer) for item in items)
    # With thousands of items, their pointers alone would use up the budget.
    is_listed = pointers <= room // 4
    used = pointers if is_listed else _cost(_UNLISTED)
    kept: set[Item] = set()
    for group in by_priority(groups, priority):
        frame = _frame_cost(group)
        for item in group.items:
            cost = frame + _cost(item.text)
            if is_listed:
                cost -= _cost(item.pointer)
            if used + cost <= room:
                kept.add(item)
                used += cost
                frame = 0
    fitted = [group.keeping(kept) for group in groups]
    if not is_listed:
        fitted = [group._replace(pointers=[]) for group in fitted]
        fitted.append(Group(Section(""), [], [_UNLISTED]))
    return fitted, [item for item in items if item not in kept]


def _cost(text: str) -> int:
    return len(SEPARATOR) + len(text)


def _frame_cost(group: Group) -> int:
    return len(group.section.frame(["x"])) - 1
