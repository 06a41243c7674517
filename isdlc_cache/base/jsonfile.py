"""Read JSON with errors that name the line, and edit it without changing the user's layout."""

import json
import re
from collections.abc import Iterator
from typing import Any

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError, pasting_remedy

MAX_NESTING = 100

_MAX_RECORD_BYTES = 50_000_000
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


def read_object(path: files.StrPath, limit: int = files.MAX_SOURCE_BYTES) -> dict[str, Any]:
    return parse_object(files.read_text(path, limit), path)


def parse(text: str, path: object = None) -> Any:
    def refuse(constant: str) -> None:
        raise IsdlcError(f"{constant} is not JSON", path=path, remedy="Use a number or null.")

    too_deep = IsdlcError(f"nested over {MAX_NESTING} deep", path=path, remedy="Flatten it.")
    try:
        value = json.loads(text, parse_constant=refuse)
    except json.JSONDecodeError as error:
        cause = f"invalid JSON at line {error.lineno}, column {error.colno} ({_why(error)})"
        remedy = pasting_remedy(text, "Correct it and try again.")
        raise IsdlcError(cause, path=path, remedy=remedy) from error
    except ValueError as error:
        raise IsdlcError("a number is too long", path=path, remedy="Quote it.") from error
    except RecursionError:
        raise too_deep from None
    if text.count("{") + text.count("[") > MAX_NESTING and _is_too_deep(value):
        raise too_deep
    return value


def parse_object(text: str, path: object = None) -> dict[str, Any]:
    """Parse text whose top level must be an object. Empty text counts as `{}`."""
    value = parse(text, path) if text.strip() else {}
    if not isinstance(value, dict):
        raise IsdlcError("not a JSON object", path=path, remedy="Wrap its content in { }.")
    return value


def parse_line(line: bytes) -> dict[str, Any]:
    """Parse one line of JSON Lines. Return `{}` if it is damaged or still being written."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def read_record(path: files.StrPath, version: int, *, oldest: int = 0) -> dict[str, Any]:
    """Read one of our own files and drop its `version`, which must be `oldest` to `version`."""
    fields = read_object(path, _MAX_RECORD_BYTES)
    if fields.pop("version", version) not in range(oldest or version, version + 1):
        raise IsdlcError("written by a newer isdlc", path=path, remedy="Upgrade isdlc.")
    return fields


def lookup(value: Any, *keys: str) -> Any:
    """Return a nested member of parsed JSON, or None if the shape is not as expected."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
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
    elif isinstance(value, list):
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


def update(original: bytes, value: Any) -> bytes:
    """Edit `original` to hold `value`. What did not change keeps its bytes."""
    text = files.decode(original)
    if not text.strip():
        return f"{_dump(value, '', '  ')}\n".encode()
    start = _skip(text, 0)
    old, end = _DECODER.raw_decode(text, start)
    if minify(old) == minify(value):
        return original
    if indented := re.search(r"\n([ \t]+)\S", text):
        unit = indented[1]
    else:
        # A file on one line stays so, unless it was empty.
        unit = "" if old else "  "
    edited = _edit(text[start:end], value, "", unit)
    return files.encode_like(text[:start] + edited + text[end:], original)


def _why(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return "comments are not allowed"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "trailing comma"
    if rest.startswith(("<<<<<<<", "=======")):
        return "an unresolved merge conflict"
    return error.msg.lower().removesuffix(" at").removesuffix(" starting")


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [member for member in level if isinstance(member, (dict, list))]
        if not containers:
            return False
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    return True


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _dump(value: Any, margin: str, unit: str) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=unit or None)
    return text.encode(errors="backslashreplace").decode().replace("\n", "\n" + margin)


def _members(text: str) -> Iterator[tuple[str, str, str, str]]:
    """Yield each member's name, leading space, key text and value text.

    An array's element is named by its own value.
    """
    end = 0
    while text[end] in "{[,":
        start = position = _skip(text, end + 1)
        name = None
        if text[0] == "{":
            name, position = _DECODER.raw_decode(text, position)
            position = _skip(text, _skip(text, position) + 1)
        value, stop = _DECODER.raw_decode(text, position)
        name = minify(value) if name is None else name
        yield name, text[end + 1 : start], text[start:position], text[position:stop]
        end = _skip(text, stop)


def _edit(text: str, value: Any, margin: str, unit: str) -> str:
    old = json.loads(text)
    if minify(old) == minify(value):
        return text
    if not (old and value and isinstance(old, (dict, list)) and type(old) is type(value)):
        return _dump(value, margin, unit)
    members = list(_members(text))
    known = {name: (space, key, raw) for name, space, key, raw in members}
    opening, gap = members[0][1], members[-1][1]
    if "\n" in gap:
        inner = gap.rpartition("\n")[2]
    else:
        inner, unit = margin, ""
    pairs = value.items() if isinstance(value, dict) else ((minify(v), v) for v in value)
    written: list[str] = []
    for name, member in pairs:
        if name in known:
            space, key, raw = known[name]
            body = key + _edit(raw, member, inner, unit)
        else:
            key = f"{minify(name)}: " if isinstance(value, dict) else ""
            space, body = gap, key + _dump(member, inner, unit)
        written.append((space if written else opening) + body)
    return text[0] + ",".join(written) + text[len(text[:-1].rstrip()) :]
