"""Keeps the cache within its budget by trading whole items for pointers."""

from collections.abc import Sequence

from isdlc_cache.context.sections import SEPARATOR, Item, Section

_UNLISTED = "More was left out for size than can be listed here. `isdlc cache status` names it."


def render(sections: Sequence[Section]) -> str:
    return "".join(SEPARATOR + text for section in sections if (text := section.render()))


def by_priority(sections: Sequence[Section], priority: Sequence[str]) -> list[Section]:
    """The most wanted first. Sections that `priority` does not name come last."""
    ranks = {name.upper(): rank for rank, name in enumerate(priority)}
    return sorted(sections, key=lambda section: ranks.get(section.name, len(priority)))


def fit(
    sections: Sequence[Section], room: int, priority: Sequence[str]
) -> tuple[list[Section], list[tuple[Section, Item]]]:
    """Sections whose `render` is at most `room` characters, and the items left out."""
    items = [item for section in sections for item in section.items]
    if sum(map(_frame_cost, sections)) + sum(_cost(item.text) for item in items) <= room:
        return list(sections), []
    pointers = sum(_cost(item.pointer) for item in items)
    # With thousands of items, their pointers alone would use up the budget.
    is_listed = pointers <= room // 4
    used = pointers if is_listed else _cost(_UNLISTED)
    kept: set[Item] = set()
    for section in by_priority(sections, priority):
        frame = _frame_cost(section)
        for item in section.items:
            cost = frame + _cost(item.text) - (_cost(item.pointer) if is_listed else 0)
            if used + cost <= room:
                kept.add(item)
                used, frame = used + cost, 0
    fitted = [
        section.keeping(
            (item for item in section.items if item in kept),
            (item.pointer for item in section.items if is_listed and item not in kept),
        )
        for section in sections
    ]
    if not is_listed:
        fitted.append(Section("", []).keeping([], [_UNLISTED]))
    return fitted, [(s, item) for s in sections for item in s.items if item not in kept]


def _cost(text: str) -> int:
    return len(SEPARATOR) + len(text)


def _frame_cost(section: Section) -> int:
    return len(section.frame(["x"])) - 1
