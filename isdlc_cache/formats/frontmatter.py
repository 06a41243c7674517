"""The YAML header of a Markdown file, read as the client reads it."""

import json
import re
from typing import Any

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import one_line

# By lower-case key. Each value is text, a list, a map or None.
Fields = dict[str, Any]

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:""")
_NEXT_FIELD = re.compile(r"\n(?=[^\s-])")
_CLOSERS = {"[": "]", "{": "}", '"': '"', "'": "'"}
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def parse(text: str, path: object) -> tuple[Fields, str]:
    """The header's fields and the body after it. A header that cannot be read raises."""
    block = _BLOCK.match(text)
    if not block:
        return {}, text
    try:
        fields = parse_yaml(block[1], path)
    except IsdlcError:
        # Like the client, take `description: Use when: x`, which YAML refuses, for that text.
        fields = {}
        for field in _NEXT_FIELD.split(block[1]):
            fields |= _read_alone(field, path)
    if not isinstance(fields, dict):
        # Prose between two rules is no header.
        return {}, text[block.end() :] if fields is None else text
    return {key.lower(): value for key, value in fields.items()}, text[block.end() :]


def split(text: str) -> tuple[Fields, str]:
    """As `parse`, for a file that is still of use when its header cannot be read."""
    try:
        return parse(text, None)
    except IsdlcError:
        return {}, _BLOCK.sub("", text, count=1)


def require(text: str, path: object) -> tuple[Fields, str]:
    """As `parse`, for a file that must have a header."""
    fields, body = parse(text, path)
    if fields:
        return fields, body
    opened = text.lstrip().startswith("---")
    cause = "the frontmatter is empty or never closed" if opened else "no frontmatter"
    raise IsdlcError(cause, path=path, remedy="Start the file with fields between two --- lines.")


def text_of(fields: Fields, key: str) -> str:
    """A field that should be text. A list or a map counts as empty."""
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def list_of(fields: Fields, key: str) -> list[str]:
    """A field that is a YAML list, or words with commas between them."""
    value = fields.get(key)
    if isinstance(value, str):
        value = value.split(",")
    if not isinstance(value, list):
        return []
    return [word.strip() for word in value if isinstance(word, str) and word.strip()]


def update(text: str, fields: dict[str, str | bool]) -> str:
    """`text` with these fields set and all else kept. Strings are quoted, so they stay text."""
    block = _BLOCK.match(text)
    header, body = (block[1], text[block.end() :]) if block else ("", text)
    pending = {key: f"{key}: {_quote(value)}" for key, value in fields.items()}
    kept = []
    for field in _NEXT_FIELD.split(header.rstrip("\n")):
        if key := _KEY.match(field):
            kept.append(pending.pop(key[1].lower(), field))
        elif field:
            kept.append(field)
    return "\n".join(["---", *kept, *pending.values(), "---", body])


def parse_yaml(text: str, path: object) -> Any:
    """As `yamlfile.parse`."""
    # A rebuild reads no header that it has read before, and should not pay for PyYAML then.
    from isdlc_cache.formats import yamlfile

    return yamlfile.parse(text, path)


def _read_alone(field: str, path: object) -> Fields:
    key = _KEY.match(field)
    try:
        value = parse_yaml(field, path)
    except IsdlcError as error:
        line = field.partition("\n")[0]
        if not key or not _is_loose_text(line[key.end() :].strip()):
            cause = f"the frontmatter is not valid YAML at `{line[:60]}`"
            raise IsdlcError(cause, path=path, remedy=error.remedy) from None
        return {key[1]: one_line(field[key.end() :])}
    return value if isinstance(value, dict) else {}


def _is_loose_text(value: str) -> bool:
    """Whether YAML refuses a field only for a mark in its text, and not for its shape."""
    if closer := _CLOSERS.get(value[:1]):
        return closer in value[1:]
    return ": " in value or value.endswith(":") or value.startswith(tuple("*&!%@`"))


def _quote(value: str | bool) -> str:
    # JSON is YAML, once the characters that YAML takes for line breaks or refuses are escaped.
    quoted = json.dumps(value, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)
