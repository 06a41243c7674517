"""Read JSON with `//` and `/* */` comments, and edit it without losing them."""

import os
import re
from difflib import SequenceMatcher
from typing import Any

from isdlc_cache.base import files, jsonfile

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(?P<comment>{_COMMENT})")
_TOKEN = re.compile(rf"(?P<comment>{_COMMENT})|{_STRING}|[\w.+-]+|\S")


def blank_out(text: str) -> str:
    """Replace the comments with spaces, so that all else keeps its line and column."""

    def blank(match: re.Match[str]) -> str:
        return re.sub(r"[^\r\n]", " ", match[0]) if match["comment"] else match[0]

    return _STRING_OR_COMMENT.sub(blank, text)


def read_object(path: files.StrPath) -> dict[str, Any]:
    """Read a JSON object that may have comments. A missing file counts as empty."""
    text = files.read_text(path) if os.path.exists(path) else ""
    return jsonfile.parse_object(blank_out(text), path)


def has_any(data: bytes) -> bool:
    text = files.decode(data)
    return blank_out(text) != text


def update(original: bytes, value: object) -> bytes:
    """Edit like `jsonfile.update`. Each comment stays after the token that it followed."""
    if not has_any(original):
        return jsonfile.update(original, value)
    plain, comments = _take_out(files.decode(original))
    edited = jsonfile.update(plain.encode(), value).decode()
    if edited == plain:
        return original
    return files.encode_like(_put_back(comments, plain, edited), original)


def _take_out(text: str) -> tuple[str, dict[int, str]]:
    """Return the plain JSON, and the comments keyed by the number of tokens before them."""
    pieces: list[str] = []
    comments: dict[int, str] = {}
    position = 0
    for match in _TOKEN.finditer(text):
        piece, position = text[position : match.end()], match.end()
        if match["comment"]:
            comments[len(pieces)] = comments.get(len(pieces), "") + piece
        else:
            pieces.append(piece)
    return "".join(pieces) + text[position:], comments


def _put_back(comments: dict[int, str], before: str, after: str) -> str:
    old = [match[0] for match in _TOKEN.finditer(before)]
    new = list(_TOKEN.finditer(after))
    # This maps the position of each kept token in the old text to its position in the new.
    counts = {0: 0}
    matcher = SequenceMatcher(None, old, [match[0] for match in new], autojunk=False)
    for old_start, new_start, size in matcher.get_matching_blocks():
        counts |= {old_start + step: new_start + step for step in range(1, size + 1)}
    for old_count, comment in sorted(comments.items(), reverse=True):
        count = counts[max(known for known in counts if known <= old_count)]
        has_new_comma = count < len(new) and new[count][0] == "," and old[old_count:][:1] != [","]
        if has_new_comma:
            count += 1
        position = new[count - 1].end() if count else 0
        rest = after[position:]
        ends_its_line = not blank_out(f"{comment}x").endswith("x")
        if ends_its_line and rest and not rest.startswith("\n"):
            comment += "\n"
        after = after[:position] + comment + rest
    return after
