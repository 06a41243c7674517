"""Splits long text or JSON without loss: into fragments for hooks, or into pages for a shell."""

import re
from typing import Any

from isdlc_cache.context.markers import escape_markers_in_json
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.formats.text import units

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
