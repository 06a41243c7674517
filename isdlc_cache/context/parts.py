"""Packs sections into parts that each fit one hook and make sense in any order."""

import json
from collections.abc import Callable, Sequence

from isdlc_cache.context import splitting
from isdlc_cache.context.sections import SEPARATOR, Item, Section
from isdlc_cache.text import units

# The client's cap is 10,000; the rest is for the part's tag and a note that it replaces another.
CAPACITY = 9_820

_LABEL_ROOM = 30
_TEXT_NOTE = " One item, too long for a part, continues across pieces: {label}, {place}."
_JSON_NOTE = (
    " This JSON is too long for a part: merge the pieces in order,"
    " objects by key, lists and strings end to end."
)


class Piece:
    """Some of one section, between its own copy of the delimiters."""

    def __init__(self, section: Section, order: int, text: str, note: str = "") -> None:
        self.section = section
        self.order = order
        self.texts = [text]
        self.note = note
        self.frame = _frame_size(section) + units(note)
        self.size = self.frame + units(text)

    def cost_of(self, other: "Piece") -> int | None:
        """What merging `other` into this piece would add, or None if they must stay apart."""
        if other.section is not self.section or self.note or other.note:
            return None
        return other.size - other.frame + len(SEPARATOR)


class Part:
    def __init__(self, preface: str = "") -> None:
        self.preface = preface
        self.pieces: list[Piece] = []
        self.size = units(preface)

    def take(self, piece: Piece) -> bool:
        for held in self.pieces:
            if (cost := held.cost_of(piece)) is not None:
                if self.size + cost > CAPACITY:
                    return False
                held.texts += piece.texts
                held.size += cost
                self.size += cost
                return True
        if self.size + piece.size > CAPACITY:
            return False
        self.pieces.append(piece)
        self.size += piece.size
        return True


class Packer:
    def __init__(self) -> None:
        self._fragments: dict[Item, list[tuple[str, str]]] = {}

    def can_carry(self, section: Section, item: Item) -> bool:
        try:
            self._divide(section, item)
        except splitting.Indivisible:
            return False
        return True

    def pack(self, guide: str, sections: Sequence[Section], limit: int) -> list[Part]:
        """Section by section, so that an edit moves little; tightly only if `limit` needs it."""
        grouped = [
            piece
            for section in sections
            for part in _first_fit("", self._pieces(section))
            for piece in part.pieces
        ]
        parts = _first_fit(guide, grouped)
        if not 0 < limit < len(parts):
            return parts
        loose = [piece for section in sections for piece in self._pieces(section)]
        tight = _first_fit(guide, sorted(loose, key=lambda piece: -piece.size))
        return min(parts, tight, key=len)

    def _pieces(self, section: Section) -> list[Piece]:
        fragments = [fragment for item in section.items for fragment in self._divide(section, item)]
        fragments += [(pointer, "") for pointer in section.pointers if section.items]
        return [Piece(section, order, *fragment) for order, fragment in enumerate(fragments)]

    def _divide(self, section: Section, item: Item) -> list[tuple[str, str]]:
        """The item's text in fragments, each with the note that says it is one."""
        if item not in self._fragments:
            self._fragments[item] = _divide(section, item)
        return self._fragments[item]


def render(parts: Sequence[Part]) -> list[str]:
    siblings: dict[str, list[Piece]] = {}
    for piece in sorted((p for part in parts for p in part.pieces), key=lambda p: p.order):
        siblings.setdefault(piece.section.name, []).append(piece)

    def show(piece: Piece) -> str:
        name = piece.section.name
        place = f"piece {siblings[name].index(piece) + 1} of {len(siblings[name])}"
        return f"{name}, {place}.{piece.note}\n{piece.section.frame(piece.texts)}"

    return [SEPARATOR.join(filter(None, [p.preface, *map(show, p.pieces)])) for p in parts]


def most_that_fit(count: int, fits: Callable[[int], bool]) -> int:
    """A large `n` up to `count` for which `fits(n)` holds, found by halving."""
    low, high = 0, count
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits(middle) else (low, middle - 1)
    return low


def _frame_size(section: Section) -> int:
    return len(section.name) + _LABEL_ROOM + units(section.frame(["x"]))


def _divide(section: Section, item: Item) -> list[tuple[str, str]]:
    room = CAPACITY - _frame_size(section)
    if units(item.text) <= room:
        return [(item.text, "")]
    if section.is_json:
        values = splitting.split_json(json.loads(item.text), room - len(_JSON_NOTE))
        return [(splitting.dump(value), _JSON_NOTE) for value in values]
    label = item.label[:100]
    texts = splitting.split_text(item.text, room - len(_TEXT_NOTE) - units(label) - _LABEL_ROOM)
    return [
        (text, _TEXT_NOTE.format(label=label, place=f"fragment {number} of {len(texts)}"))
        for number, text in enumerate(texts, 1)
    ]


def _first_fit(preface: str, pieces: Sequence[Piece]) -> list[Part]:
    parts = [Part(preface)]
    for piece in pieces:
        if not any(part.take(piece) for part in parts):
            parts.append(Part())
            parts[-1].take(piece)
    return parts
