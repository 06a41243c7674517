"""Fits items into the budget, and packs them into parts that each fit one hook.

Hooks run in parallel, so each part must make sense in any order. A section that spans parts is cut
into pieces, each with its own delimiters. An item too long for a part is cut into fragments.
"""

import bisect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from isdlc_cache.base import jsonfile
from isdlc_cache.base.errors import IsdlcError, Problem
from isdlc_cache.base.text import join_truncated, units
from isdlc_cache.context.items import SEPARATOR, Group, Item, Section
from isdlc_cache.context.markers import escape_markers_in_json

# Claude Code replaces a command's output of over 30,000 characters with a short preview.
PAGE_SIZE = 24_000
# Kept free in each part for its tag and a note that it replaces another.
TAG_ROOM = 180
_LABEL_ROOM = 30
_LIST_LIMIT = 1_500
# From the most natural place to break a text to the least. Each keeps every character.
_BREAKS = (r"(?m)^(?=#{1,6} )", r"(?<=\n\n)", r"(?<=\n)", r"(?<= )", r"(?s)(.{1,10})")
_TEXT_NOTE = " It holds {label}, {place}."
_JSON_NOTE = " This JSON is too long for a part: merge the pieces by key."
_UNLISTED = "More was left out for size than can be listed here. `isdlc cache status` names it."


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
        return self if self.hooks is None else self._replace(hooks=max(0, self.hooks - used))


class Packed(NamedTuple):
    """The parts to send, and the items that had to be left out of them."""

    parts: Sequence[str] = ()
    # The names of the sections in each part.
    contents: Sequence[set[str]] = ()
    # How many parts everything would take.
    needed: int = 0
    no_room: Sequence[Item] = ()

    @property
    def sections(self) -> list[str]:
        return sorted(set[str]().union(*self.contents))

    def problems(self, most: int = 3) -> list[Problem]:
        cause = f"{self.needed} parts are needed and too few hooks are registered"
        return left_out(self.no_room, cause, "Run `isdlc update`.", most)


class Piece(NamedTuple):
    """The share of one section that goes into one part."""

    section: Section
    text: str
    # Tells the model that the text is only a fragment of an item.
    note: str = ""
    # Its place among the section's pieces.
    order: int = 0


class _Part:
    """The output of one hook, while it is being filled."""

    def __init__(self, room: int, preface: str = "") -> None:
        self.preface = preface
        self.pieces: list[Piece] = []
        self._room = room - units(preface)

    def take(self, piece: Piece) -> bool:
        """Add the piece if it fits, and return whether it did."""
        size, position = _frame_size(piece.section), len(self.pieces)
        for number, other in enumerate(self.pieces):
            # A fragment has a note of its own, so only whole items share their delimiters.
            if other.section == piece.section and not (other.note or piece.note):
                size, position = len(SEPARATOR), number
        size += units(piece.note + piece.text)
        if size > self._room:
            return False
        self._room -= size
        if position < len(self.pieces):
            other = self.pieces.pop(position)
            piece = other._replace(text=other.text + other.section.joint + piece.text)
        self.pieces.insert(position, piece)
        return True


def fit_budget(
    groups: Sequence[Group], room: int, priority: Sequence[str]
) -> tuple[list[Group], list[Item]]:
    """Return groups that render to at most `room` characters, and the items left out."""
    if len(render_groups(groups)) <= room:
        return list(groups), []
    ranked = _by_priority(groups, priority)
    pointers = sum(len(SEPARATOR + item.pointer) for item in ranked)
    # With thousands of items, their pointers alone would use up the budget.
    is_listed = pointers <= room // 4
    room -= pointers if is_listed else len(SEPARATOR + _UNLISTED)
    room -= sum(len(group.section.frame(["x"])) for group in groups)
    kept = set()
    for item in ranked:
        cost = len(SEPARATOR + item.text)
        if is_listed:
            cost -= len(SEPARATOR + item.pointer)
        if cost <= room:
            room -= cost
            kept.add(item)
    fitted = [group.keeping(kept) for group in groups]
    if not is_listed:
        fitted = [group._replace(pointers=[]) for group in fitted]
        fitted.append(Group(Section(""), [], [_UNLISTED]))
    return fitted, [item for item in ranked if item not in kept]


def pack(
    groups: Sequence[Group],
    preface: Callable[[Sequence[Group]], str],
    limits: Limits,
    priority: Sequence[str] = (),
) -> Packed:
    """Pack the groups. With too few hooks, send only pointers to the least important items.

    `preface` writes the top of the first part, given the groups as they are finally sent.
    """
    ranked = _by_priority(groups, priority)

    def arrange(count: int) -> list[_Part]:
        kept = set(ranked[:count])
        sent = [group.keeping(kept) for group in groups]
        return _arrange(preface(sent), sent, limits)

    count = len(ranked)
    parts = arrange(count)
    needed = len(parts)
    if limits.hooks is not None and needed > limits.hooks:
        count = bisect.bisect(range(1, count), limits.hooks, key=lambda some: len(arrange(some)))
        parts = arrange(count)[: limits.hooks]
    contents = [{piece.section.name for piece in part.pieces} for part in parts]
    return Packed(_render(parts), contents, needed, ranked[count:])


def divide(item: Item, capacity: int) -> list[Piece]:
    """Cut the item's text into fragments that each fit a part."""
    room = capacity - TAG_ROOM - _frame_size(item.section)
    if units(item.text) <= room:
        return [Piece(item.section, item.text)]
    if item.section.is_json:
        limit = room - len(_JSON_NOTE)
        texts = list(map(dump, split_json(json.loads(item.text), limit)))
        if max(map(units, texts)) <= limit:
            return [Piece(item.section, text, _JSON_NOTE) for text in texts]
    label, pieces = item.label[:100], []
    texts = split_text(item.text, room - len(_TEXT_NOTE) - units(label) - _LABEL_ROOM)
    for number, text in enumerate(texts, 1):
        note = _TEXT_NOTE.format(label=label, place=f"fragment {number} of {len(texts)}")
        pieces.append(Piece(item.section, text, note))
    return pieces


def split_text(
    text: str, limit: int, size: Callable[[str], int] = units, breaks: Sequence[str] = _BREAKS
) -> list[str]:
    """Split `text` into fragments whose `size` is at most `limit`, and which join back into it."""
    if size(text) <= limit:
        return [text]
    fragments, room = [""], limit
    for block in re.split(breaks[0], text):
        for piece in split_text(block, limit, size, breaks[1:]):
            if size(piece) > room:
                fragments.append("")
                room = limit
            fragments[-1] += piece
            room -= size(piece)
    return fragments


def split_json(value: Any, limit: int) -> list[Any]:
    """Split an object into objects that merge back by key. Any other value stays whole."""
    if not isinstance(value, dict) or units(dump(value)) <= limit:
        return [value]
    objects: list[dict[str, Any]] = []
    room = 0
    for key, member in value.items():
        for fragment in split_json(member, limit - units(dump({key: 0}))):
            size = units(dump({key: fragment}))
            if size > room or key in objects[-1]:
                objects.append({})
                room = limit
            objects[-1][key] = fragment
            room -= size
    return objects or [value]


def dump(value: Any) -> str:
    return escape_markers_in_json(jsonfile.minify(value))


def page(text: str, number: int, command: str, most_bytes: int = 0) -> str:
    """Return one page of `text`, ending with the `command` that prints the next."""
    pages = split_text(text, most_bytes or PAGE_SIZE, lambda one: len(one.encode(errors="replace")))
    if number > len(pages):
        raise IsdlcError(f"no page {number}", remedy=f"The last is page {len(pages)}.")
    if len(pages) == 1:
        return text
    place = f"[isdlc page {number} of {len(pages)}]"
    if number == len(pages):
        return f"{pages[-1]}\n{place} This is the last."
    return f"{pages[number - 1]}\n{place} Next, run `{command} --page {number + 1}`."


def left_out(items: Sequence[Item], cause: str, remedy: str, most: int = 3) -> list[Problem]:
    """Report that these items, if there are any, gave way to their pointers."""
    if not items:
        return []
    labels = join_truncated([item.label for item in items], most)
    return [Problem("", f"{cause}, so only pointers are sent for: {labels}", remedy)]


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
    return SEPARATOR.join(["", *filter(None, map(Group.render, groups))])


def _by_priority(groups: Sequence[Group], priority: Sequence[str]) -> list[Item]:
    """List the most important items first. Sections that `priority` does not name come last."""
    ranks = {name.upper(): rank for rank, name in enumerate(priority)}
    items = []
    for group in sorted(groups, key=lambda one: ranks.get(one.section.name, len(priority))):
        items += group.items
    return items


def _pieces(group: Group, capacity: int) -> Iterator[Piece]:
    for item in group.items:
        yield from divide(item, capacity)
    # Pointers that stand alone are in the preface.
    for pointer in group.pointers if group.items else ():
        yield Piece(group.section, pointer)


def _arrange(preface: str, groups: list[Group], limits: Limits) -> list[_Part]:
    """Pack section by section, so that an edit changes few parts, or tightly if hooks are few."""
    room = limits.capacity - TAG_ROOM
    apart, loose = [_Part(room, preface)], []
    for group in groups:
        pieces = enumerate(_pieces(group, limits.capacity))
        if numbered := [piece._replace(order=order) for order, piece in pieces]:
            apart += _first_fit("", numbered, room)
            loose += numbered
    if limits.keeps_apart:
        return apart
    parts = _first_fit(preface, _pieces_in(apart), room)
    if limits.hooks is None or len(parts) <= limits.hooks:
        return parts
    loose.sort(key=lambda piece: -units(piece.text))
    return min(parts, _first_fit(preface, loose, room), key=len)


def _first_fit(preface: str, pieces: Iterable[Piece], room: int) -> list[_Part]:
    parts = [_Part(room, preface)]
    for piece in pieces:
        if not any(part.take(piece) for part in parts):
            parts.append(_Part(room))
            parts[-1].take(piece)
    return parts


def _pieces_in(parts: Sequence[_Part]) -> list[Piece]:
    return [piece for part in parts for piece in part.pieces]


def _render(parts: Sequence[_Part]) -> list[str]:
    siblings: dict[str, list[Piece]] = {}
    for piece in sorted(_pieces_in(parts), key=lambda piece: piece.order):
        siblings.setdefault(piece.section.name, []).append(piece)

    def show(piece: Piece) -> str:
        name = piece.section.name
        place = f"piece {siblings[name].index(piece) + 1} of {len(siblings[name])}"
        return f"{name}, {place}.{piece.note}\n{piece.section.frame([piece.text])}"

    return [SEPARATOR.join(filter(None, [p.preface, *map(show, p.pieces)])) for p in parts]


def _frame_size(section: Section) -> int:
    return len(section.name) + _LABEL_ROOM + units(section.frame(["x"]))
