"""Fits items into the budget, and packs them into parts that each fit one hook.

Hooks run in parallel, so each part must make sense in any order. A section that spans parts is cut
into pieces, each with its own delimiters. An item too long for a part is cut into fragments.
"""

import functools
import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from isdlc_cache.base import jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import units
from isdlc_cache.context.items import SEPARATOR, Group, Item, Section
from isdlc_cache.context.markers import escape_markers_in_json


class Limits(NamedTuple):
    """How much text a client accepts for one hook event."""

    # The most that one hook may print, in UTF-16 code units.
    capacity: int
    # How many hooks there are. With None, as many parts are made as it takes.
    hooks: int | None = None
    # Whether each section gets parts of its own, so that an edit resends only that section.
    keeps_apart: bool = False

    def less(self, used: int) -> "Limits":
        """Return the limits that remain once `used` hooks are taken for something else."""
        if self.hooks is None:
            return self
        return Limits(self.capacity, max(0, self.hooks - used))


# From the most natural place to break to the least. Each keeps every character.
_BREAKS = (r"(?m)^(?=#{1,6} )", r"(?<=\n\n)", r"(?<=\n)", r"(?<= )")
# Claude Code replaces output of over 30,000 characters with a short preview.
PAGE_SIZE = 24_000


class Indivisible(Exception):
    """This JSON value cannot be split into fragments that fit and merge back into it."""


def split_text(text: str, limit: int, level: int = 0) -> list[str]:
    """Split `text` into fragments of at most `limit` UTF-16 units, which join back into it."""
    if units(text) <= limit:
        return [text]
    if level == len(_BREAKS):
        step = limit if units(text) == len(text) else limit // 2
        return [text[start : start + step] for start in range(0, len(text), step)]
    fragments, size = [""], 0
    for block in re.split(_BREAKS[level], text):
        for piece in split_text(block, limit, level + 1):
            length = units(piece)
            if size + length > limit:
                fragments.append("")
                size = 0
            fragments[-1] += piece
            size += length
    return fragments


def dump(value: Any) -> str:
    return escape_markers_in_json(jsonfile.minify(value))


def split_json(value: Any, limit: int) -> list[Any]:
    """Split `value` into values that each dump to at most `limit` UTF-16 units.

    In order, they merge back into it: objects key by key, lists and strings end to end.
    """
    if units(dump(value)) <= limit:
        return [value]
    if isinstance(value, str) and len(value) > 1:
        middle = len(value) // 2
        return split_json(value[:middle], limit) + split_json(value[middle:], limit)
    if isinstance(value, list) and value:
        return _gather([[element] for element in value], limit)
    if isinstance(value, dict) and value:
        members = [
            {key: fragment}
            for key, member in value.items()
            for fragment in split_json(member, limit - units(dump({key: 0})) + 1)
        ]
        return _gather(members, limit)
    raise Indivisible


def _gather(singles: list[Any], limit: int) -> list[Any]:
    """Join neighbouring one-member containers while they fit."""
    groups: list[Any] = []
    size = limit
    for single in singles:
        length = units(dump(single))
        if length > limit:
            raise Indivisible
        repeats_key = isinstance(single, dict) and groups and next(iter(single)) in groups[-1]
        if repeats_key or size + length - 1 > limit:
            groups.append(single)
            size = length
            continue
        if isinstance(single, dict):
            groups[-1].update(single)
        else:
            groups[-1].extend(single)
        size += length - 1
    return groups


def page(text: str, number: int, command: str, most_bytes: int = 0) -> str:
    """Return one page of `text`, ending with the `command` that prints the next."""
    size = min(PAGE_SIZE, most_bytes or PAGE_SIZE)
    pages = split_text(text, size)
    while most_bytes and any(len(one.encode(errors="replace")) > most_bytes for one in pages):
        size = size * 4 // 5
        pages = split_text(text, size)
    if number > len(pages):
        raise IsdlcError(f"no page {number}", remedy=f"The last is page {len(pages)}.")
    if len(pages) == 1:
        return text
    place = f"[isdlc page {number} of {len(pages)}]"
    if number == len(pages):
        return f"{pages[-1]}\n{place} This is the last."
    return f"{pages[number - 1]}\n{place} Next, run `{command} --page {number + 1}`."


# Kept free in each part for its tag and a note that it replaces another.
TAG_ROOM = 180
_LABEL_ROOM = 30
_LIST_LIMIT = 1_500
_TEXT_NOTE = " One item, too long for a part, continues across pieces: {label}, {place}."
_JSON_NOTE = (
    " This JSON is too long for a part: merge the pieces in order,"
    " objects by key, lists and strings end to end."
)
_UNLISTED = "More was left out for size than can be listed here. `isdlc cache status` names it."


class Fragment(NamedTuple):
    text: str
    # Tells the model that the text is only part of an item.
    note: str = ""


class Packed(NamedTuple):
    """The parts to send, and the items that had to be left out of them."""

    parts: list[str]
    # The names of the sections in each part.
    contents: list[set[str]]
    # How many parts everything would take.
    needed: int
    no_room: list[Item]
    indivisible: list[Item]


class _Piece:
    """The share of one section that goes into one part."""

    def __init__(self, section: Section, order: int, fragment: Fragment) -> None:
        self.section = section
        self.order = order
        self.texts = [fragment.text]
        self.note = fragment.note
        self.frame = _frame_size(section) + units(fragment.note)
        self.size = self.frame + units(fragment.text)


class _Part:
    """The output of one hook, while it is being filled."""

    def __init__(self, room: int, preface: str = "") -> None:
        self.preface = preface
        self.pieces: list[_Piece] = []
        self._room = room - units(preface)

    def take(self, piece: _Piece) -> bool:
        """Add the piece if it fits, and return whether it did."""
        # A fragment has a note of its own, so only whole items share a piece.
        alike = (one for one in self.pieces if one.section == piece.section and not one.note)
        sibling = None if piece.note else next(alike, None)
        cost = piece.size - piece.frame + len(SEPARATOR) if sibling else piece.size
        if cost > self._room:
            return False
        self._room -= cost
        if sibling:
            sibling.texts += piece.texts
            sibling.size += cost
        else:
            self.pieces.append(piece)
        return True


def pack(
    groups: Sequence[Group],
    preface: Callable[[Sequence[Group]], str],
    limits: Limits,
    priority: Sequence[str] = (),
) -> Packed:
    """Pack the groups. With too few hooks, send only pointers to the least important items.

    `preface` writes the top of the first part, given the groups as they are finally sent.
    """
    fragments: dict[Item, list[Fragment]] = {}
    indivisible = []
    for group in by_priority(groups, priority):
        for item in group.items:
            try:
                fragments[item] = divide(item, limits.capacity)
            except Indivisible:
                indivisible.append(item)
    ranked = list(fragments)

    def arrange(count: int) -> list[_Part]:
        kept = set(ranked[:count])
        sent = [group.keeping(kept) for group in groups]
        return _arrange(preface(sent), sent, fragments, limits)

    count = len(ranked)
    parts = arrange(count)
    needed = len(parts)
    if (hooks := limits.hooks) is not None and needed > hooks:
        count = _most_that_fit(count, lambda fewer: len(arrange(fewer)) <= hooks)
        parts = arrange(count)[:hooks]
    contents = [{piece.section.name for piece in part.pieces} for part in parts]
    return Packed(_render(parts), contents, needed, ranked[count:], indivisible)


# A rebuild packs the same items for several recipients.
@functools.lru_cache(maxsize=1_024)
def divide(item: Item, capacity: int) -> list[Fragment]:
    """Cut the item's text into fragments that each fit a part."""
    room = capacity - TAG_ROOM - _frame_size(item.section)
    text = item.text
    if units(text) <= room:
        return [Fragment(text)]
    if item.section.is_json:
        values = split_json(json.loads(text), room - len(_JSON_NOTE))
        return [Fragment(dump(value), _JSON_NOTE) for value in values]
    label = item.label[:100]
    texts = split_text(text, room - len(_TEXT_NOTE) - units(label) - _LABEL_ROOM)
    return [
        Fragment(text, _TEXT_NOTE.format(label=label, place=f"fragment {number} of {len(texts)}"))
        for number, text in enumerate(texts, 1)
    ]


def _arrange(
    preface: str, groups: Sequence[Group], fragments: dict[Item, list[Fragment]], limits: Limits
) -> list[_Part]:
    """Pack section by section, so that an edit changes few parts, or tightly if hooks are few."""
    room = limits.capacity - TAG_ROOM
    by_section = []
    for group in groups:
        for part in _first_fit("", _pieces(group, fragments), room):
            by_section += part.pieces
    if limits.keeps_apart:
        apart = [_Part(room, preface)]
        for piece in by_section:
            apart += _first_fit("", [piece], room)
        return apart
    parts = _first_fit(preface, by_section, room)
    if limits.hooks is None or len(parts) <= limits.hooks:
        return parts
    loose = [piece for group in groups for piece in _pieces(group, fragments)]
    tight = _first_fit(preface, sorted(loose, key=lambda piece: -piece.size), room)
    return min(parts, tight, key=len)


def _pieces(group: Group, fragments: dict[Item, list[Fragment]]) -> list[_Piece]:
    found = [fragment for item in group.items for fragment in fragments[item]]
    if group.items:
        found += map(Fragment, group.pointers)
    return [_Piece(group.section, order, fragment) for order, fragment in enumerate(found)]


def _first_fit(preface: str, pieces: Sequence[_Piece], room: int) -> list[_Part]:
    parts = [_Part(room, preface)]
    for piece in pieces:
        if not any(part.take(piece) for part in parts):
            parts.append(_Part(room))
            parts[-1].take(piece)
    return parts


def _render(parts: Sequence[_Part]) -> list[str]:
    siblings: dict[str, list[_Piece]] = {}
    pieces = [piece for part in parts for piece in part.pieces]
    for piece in sorted(pieces, key=lambda piece: piece.order):
        siblings.setdefault(piece.section.name, []).append(piece)

    def show(piece: _Piece) -> str:
        name = piece.section.name
        place = f"piece {siblings[name].index(piece) + 1} of {len(siblings[name])}"
        return f"{name}, {place}.{piece.note}\n{piece.section.frame(piece.texts)}"

    return [SEPARATOR.join(filter(None, [p.preface, *map(show, p.pieces)])) for p in parts]


def _most_that_fit(count: int, fits: Callable[[int], bool]) -> int:
    """Bisect for a large number, up to `count`, for which `fits` is true."""
    low, high = 0, count
    while low < high:
        middle = (low + high + 1) // 2
        if fits(middle):
            low = middle
        else:
            high = middle - 1
    return low


def _frame_size(section: Section) -> int:
    return len(section.name) + _LABEL_ROOM + units(section.frame(["x"]))


def lone_pointers(groups: Sequence[Group]) -> list[str]:
    """Return the pointers of the sections whose items were all left out."""
    return [pointer for group in groups if not group.items for pointer in group.pointers]


def bounded(lines: list[str]) -> str:
    """Join the lines, and cut a long list short with "and more"."""
    text = "\n".join(lines)
    if len(text) <= _LIST_LIMIT:
        return text
    return text[:_LIST_LIMIT].rpartition("\n")[0] + "\n- and more"


def render_groups(groups: Sequence[Group]) -> str:
    return "".join(SEPARATOR + text for group in groups if (text := group.render()))


def by_priority(groups: Sequence[Group], priority: Sequence[str]) -> list[Group]:
    """Sort the most important first. Sections that `priority` does not name come last."""
    ranks = {name.upper(): rank for rank, name in enumerate(priority)}
    return sorted(groups, key=lambda group: ranks.get(group.section.name, len(priority)))


def fit_budget(
    groups: Sequence[Group], room: int, priority: Sequence[str]
) -> tuple[list[Group], list[Item]]:
    """Return groups that render to at most `room` characters, and the items left out."""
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
