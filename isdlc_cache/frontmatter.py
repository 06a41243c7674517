"""The YAML header of a Markdown file, read as people write it."""

import json
import re

from isdlc_cache.errors import IsdlcError
from isdlc_cache.text import one_line

# YAML's words for true and false.
FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(
    r"^[\"']?([A-Za-z_][\w-]*)[\"']?[ \t]*:(.*(?:\n(?![^\s-]).*)*+)",
    re.MULTILINE,
)
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_BLOCK_SCALAR = re.compile(r"[>|][+\-0-9]{0,2}[ \t]*(?:#.*)?\n")


def split(text: str) -> tuple[dict[str, str], str]:
    """The header's top-level fields as text, by lower-case key, and the body after it.

    Fields are read one by one, so `description: Use when: x`, which YAML refuses, is just
    that text. Unquoted values are folded to one line; lists and maps stay as raw text.
    """
    block = _BLOCK.match(text)
    if not block:
        return {}, text
    fields = {key.lower(): _scalar(raw.strip()) for key, raw in _FIELD.findall(block[1])}
    return fields, text[block.end() :]


def require(text: str, path: object) -> tuple[dict[str, str], str]:
    """As `split`, for a file that must have a header."""
    fields, body = split(text)
    if fields:
        return fields, body
    opened = text.lstrip().startswith("---")
    cause = "the frontmatter is empty or never closed" if opened else "no frontmatter"
    raise IsdlcError(cause, path=path, remedy="Start the file with fields between two --- lines.")


def update(text: str, fields: dict[str, str | bool]) -> str:
    """`text` with these fields set and all else kept. Strings are quoted, so they stay text."""
    block = _BLOCK.match(text)
    header, body = (block[1], text[block.end() :]) if block else ("", text)
    lines = {key: f"{key}: {_quote(value)}" for key, value in fields.items()}
    header = _FIELD.sub(lambda m: lines.pop(m[1].lower(), m[0]), header.rstrip("\n"))
    return "\n".join(["---", *filter(None, [header]), *lines.values(), "---", body])


def _quote(value: str | bool) -> str:
    # JSON is YAML, once the characters that YAML takes for line breaks or refuses are escaped.
    return _UNPRINTABLE.sub(lambda m: f"\\u{ord(m[0]):04x}", json.dumps(value, ensure_ascii=False))


def _scalar(raw: str) -> str:
    if marker := _BLOCK_SCALAR.match(raw):
        return one_line(raw[marker.end() :])
    if raw.startswith(('"', "'")):
        inner = raw[1:-1]
        if raw.endswith(raw[0]) and not any(mark in inner for mark in (raw[0], "\\", "\n")):
            return inner
        try:
            return str(json.loads(raw))
        except ValueError:
            return _unquote(raw)
    # A `#` after a single word is a comment; within a sentence it is more likely text.
    return one_line(re.sub(r"^(\S+)[ \t]+#.*|[ \t]+# .*", r"\1", raw))


def _unquote(raw: str) -> str:
    import yaml

    try:
        # Only the first token is scanned, so nothing in the value can expand or recurse.
        tokens = yaml.scan(raw, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        token = next(t for t in tokens if isinstance(t, yaml.ScalarToken))
    except yaml.YAMLError:
        return one_line(raw.strip(raw[0]))
    rest = raw[token.end_mark.index :].strip()
    return str(token.value) if not rest or rest[0] == "#" else one_line(raw)
