"""Read JSON with errors that name the line, and edit it without changing the user's layout."""

import json
import os
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any, NamedTuple

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError, pasting_remedy

MAX_NESTING = 100

_MAX_RECORD_BYTES = 50_000_000
_VISIBLE = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder()
_DEPTH = {"[": 1, "{": 1, "]": -1, "}": -1}
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'
_COMMENT = r"//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(?P<comment>{_COMMENT})")
_TOKEN = re.compile(rf"(?P<comment>{_COMMENT})|{_STRING}|[\w.+-]+|\S")


class _Member(NamedTuple):
    """An object's member or an array's element, in the three pieces in which it is written."""

    space: str
    key: str
    value: str


def read_object(path: files.StrPath, limit: int = files.MAX_SOURCE_BYTES) -> dict[str, Any]:
    return parse_object(files.read_text(path, limit), path)


def parse(text: str, path: object = None) -> Any:
    def refuse(constant: str) -> None:
        raise IsdlcError(f"{constant} is not JSON", path=path, remedy="Use a number or null.")

    if text.count("{") + text.count("[") > MAX_NESTING:
        brackets = re.findall(r"[][{}]", re.sub(_STRING, "", text))
        if max(accumulate(map(_DEPTH.__getitem__, brackets)), default=0) > MAX_NESTING:
            raise IsdlcError(f"nested over {MAX_NESTING} deep", path=path, remedy="Flatten it.")
    try:
        return json.loads(text, parse_constant=refuse)
    except json.JSONDecodeError as error:
        cause = f"invalid JSON at line {error.lineno}, column {error.colno} ({_why(error)})"
        remedy = pasting_remedy(text, "Correct it and try again.")
        raise IsdlcError(cause, path=path, remedy=remedy) from error
    except ValueError as error:
        raise IsdlcError("a number is too long", path=path, remedy="Quote it.") from error


def parse_object(text: str, path: object = None) -> dict[str, Any]:
    """Parse text whose top level must be an object. Empty text counts as `{}`."""
    value = parse(text if text.strip() else "{}", path)
    if not isinstance(value, dict):
        raise IsdlcError("not a JSON object", path=path, remedy="Wrap its content in { }.")
    return value


def parse_line(line: bytes) -> dict[str, Any]:
    """Parse one line of JSON Lines. Return `{}` if it is damaged or still being written."""
    try:
        return members(json.loads(line))
    except (ValueError, RecursionError):
        return {}


def read_record(path: files.StrPath, version: int) -> dict[str, Any]:
    """Read one of our own files and drop its `version`, which must be this one."""
    fields = read_object(path, _MAX_RECORD_BYTES)
    if fields.pop("version", version) != version:
        raise IsdlcError("written by a newer isdlc", path=path, remedy="Upgrade isdlc.")
    return fields


def lookup(value: Any, *keys: str) -> Any:
    """Return a nested member of parsed JSON, or None if the shape is not as expected."""
    for key in keys:
        value = members(value).get(key)
    return value


def members(value: Any, *keys: str) -> dict[str, Any]:
    """Return a nested object, or an empty one if the shape is not as expected."""
    found = lookup(value, *keys)
    return found if isinstance(found, dict) else {}


def strings(value: Any) -> Iterator[str]:
    """Yield every string in parsed JSON in order, except the keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings(list(value.values()))
    elif isinstance(value, (list, tuple)):
        for member in value:
            yield from strings(member)


def merge(base: Any, override: Any) -> Any:
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: merge(base.get(key), value) for key, value in override.items()}
    return base if override is None else override


def minify(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # A lone surrogate has no UTF-8 form, and its backslash form is the JSON escape.
    return text.encode(errors="backslashreplace").decode()


def _why(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return "comments are not allowed"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "trailing comma"
    if rest.startswith(("<<<<<<<", "=======")):
        return "an unresolved merge conflict"
    return error.msg.lower().removesuffix(" at").removesuffix(" starting")


def _skip(text: str, position: int) -> int:
    """Return where the next token starts. There is one, since the text was parsed before."""
    return next(_VISIBLE.finditer(text, position)).start()


def _dump(value: Any, margin: str, unit: str) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=unit or None)
    return text.encode(errors="backslashreplace").decode().replace("\n", "\n" + margin)


def _written_members(text: str) -> Iterator[tuple[str, _Member]]:
    """Yield each member with its name. An array's element is named by its own value."""
    end = 0
    while text[end] in "{[,":
        start = position = _skip(text, end + 1)
        name, stop = _DECODER.raw_decode(text, start)
        if text[0] == "{":
            position = _skip(text, _skip(text, stop) + 1)
            _, stop = _DECODER.raw_decode(text, position)
        yield (
            minify(name),
            _Member(text[end + 1 : start], text[start:position], text[position:stop]),
        )
        end = _skip(text, stop)


def _edit(text: str, value: Any, margin: str, unit: str) -> str:
    """Edit one value's text. It stands at the indent `margin`, and each level adds `unit`."""
    old = json.loads(text)
    if minify(old) == minify(value):
        return text
    if not (old and value and isinstance(old, (dict, list)) and type(old) is type(value)):
        return _dump(value, margin, unit)
    listed = list(_written_members(text))
    known, opening, gap = dict(listed), listed[0][1].space, listed[-1][1].space
    if "\n" in gap:
        margin = gap.rpartition("\n")[2]
    else:
        unit = ""
    written: list[str] = []
    for name in value:
        key, member = "", name
        if isinstance(value, dict):
            key, member = f"{minify(name)}: ", value[name]
        if before := known.get(minify(name)):
            space, body = before.space, before.key + _edit(before.value, member, margin, unit)
        else:
            space, body = gap, key + _dump(member, margin, unit)
        written.append((space if written else opening) + body)
    return text[0] + ",".join(written) + text[len(text[:-1].rstrip()) :]


def blank_comments(text: str) -> str:
    """Replace the comments with spaces, so that all else keeps its line and column."""

    def blank(match: re.Match[str]) -> str:
        return re.sub(r"[^\r\n]", " ", match[0]) if match["comment"] else match[0]

    return _STRING_OR_COMMENT.sub(blank, text)


def read_with_comments(path: files.StrPath) -> dict[str, Any]:
    """Read a JSON object that may have comments. A missing file counts as empty."""
    if not os.path.exists(path):
        return {}
    return parse_object(blank_comments(files.read_text(path)), path)


def has_comments(data: bytes) -> bool:
    text = files.decode(data)
    return blank_comments(text) != text


def update(original: bytes, value: object) -> bytes:
    """Edit `original` to hold `value`. What did not change keeps its bytes, and comments stay."""
    plain, comments = _take_out(files.decode(original))
    if plain.strip():
        start = _skip(plain, 0)
        old, end = _DECODER.raw_decode(plain, start)
        # A file on one line stays so, unless it was empty.
        units = [*re.findall(r"\n([ \t]+)\S", plain), "" if old else "  "]
        edited = plain[:start] + _edit(plain[start:end], value, "", units[0]) + plain[end:]
    else:
        edited = f"{_dump(value, '', '  ')}\n"
    if edited == plain:
        return original
    if comments:
        edited = _put_back(comments, plain, edited)
    return files.encode_like(edited, original)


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
        ends_its_line = not blank_comments(f"{comment}x").endswith("x")
        if ends_its_line and rest and not rest.startswith("\n"):
            comment += "\n"
        after = after[:position] + comment + rest
    return after
