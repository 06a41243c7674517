"""Read YAML, and read and edit a Markdown file's header as leniently as Claude Code does.

PyYAML is imported on first use, since the hook after each reply seldom needs it.
"""

import functools
import json
import re
from typing import Any

from isdlc_cache.base import jsonfile
from isdlc_cache.base.errors import IsdlcError, pasting_remedy
from isdlc_cache.base.text import HEADER, one_line

# The keys are lower-case. Each value is a string, a list, a map or None.
Fields = dict[str, Any]

MAX_NESTING = 100
MAX_VALUES = 20_000
FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)

_KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:""")
_NEXT_FIELD = re.compile(r"\n(?=[^\s-])")
_CLOSERS = {"[": "]", "{": "}", '"': '"', "'": "'"}
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def parse_yaml(text: str, path: object) -> Any:
    """Return strings, lists, maps and None, so that `no` and `4.10` stay as they were typed."""
    import yaml

    try:
        _check_size(text, path)
        return yaml.load(text, _loader())
    except yaml.YAMLError as error:
        cause = f"invalid YAML: {getattr(error, 'problem', error)}"
        if mark := getattr(error, "problem_mark", None):
            cause += f" at line {mark.line + 1}, column {mark.column + 1}"
        remedy = pasting_remedy(text, "Correct it: indent with spaces, or quote the value.")
        raise IsdlcError(cause, path=path, remedy=remedy) from None


def parse(text: str, path: object) -> tuple[Fields, str]:
    """Return the header's fields and the body after it. Raise if the header cannot be read."""
    block = HEADER.match(text)
    if not block:
        return {}, text
    try:
        fields = parse_yaml(block[1], path) or {}
    except IsdlcError:
        # YAML refuses `description: Use when: x`, but the client reads it as text. So do we.
        fields = {}
        for field in _NEXT_FIELD.split(block[1]):
            fields |= _read_alone(field, path)
    if not isinstance(fields, dict):
        # Prose between two horizontal rules is not a header.
        return {}, text
    return {str(key).lower(): value for key, value in fields.items()}, text[block.end() :]


def header(text: str) -> str:
    """Return the header as it is written, or "" if there is none."""
    block = HEADER.match(text)
    return block[0] if block else ""


def split(text: str) -> tuple[Fields, str]:
    """Parse like `parse`, but treat a header that cannot be read as empty."""
    try:
        return parse(text, None)
    except IsdlcError:
        return {}, HEADER.sub("", text, count=1)


def is_strict(text: str) -> bool:
    """Check that the header, if there is one, is valid YAML without the client's leniency."""
    try:
        parse_yaml(header(text).strip()[3:-3], None)
    except IsdlcError:
        return False
    return True


def text_of(fields: Fields, key: str) -> str:
    """Return a text field. A list or a map counts as empty."""
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def list_of(fields: Fields, key: str) -> list[str]:
    """Return a field that is a YAML list, or comma-separated words."""
    value = fields.get(key)
    if isinstance(value, str):
        value = value.split(",")
    if not isinstance(value, list):
        return []
    return [word.strip() for word in value if isinstance(word, str) and word.strip()]


def flag_of(fields: Fields, key: str) -> bool | None:
    """Return a field that is one of YAML's words for true and false, or else None."""
    return FLAGS.get(text_of(fields, key).lower())


def update(text: str, fields: dict[str, str | bool]) -> str:
    """Set these fields in `text` and keep all else. Strings are quoted, so they stay text."""
    for key, value in fields.items():
        text = with_field(text, key, _quote(value))
    return text


def with_field(text: str, key: str, written: str) -> str:
    """Replace or add one field, whose value is already YAML. No other line changes."""
    block = HEADER.match(text)
    if not block:
        return f"---\n{key}: {written}\n---\n{text}"
    field = find_field(text, key)
    start, end = field.span() if field else (block.end(1), block.end(1))
    return f"{text[:start]}{key}: {written}\n{text[end:]}"


def find_field(text: str, key: str) -> re.Match[str] | None:
    """Find a field's first line, with the indented lines and list entries that continue it."""
    lines = re.compile(rf"""(?mi)^["']?{key}["']?[ \t]*:.*\n(?:\n*[ \t-].*\n)*""")
    block = HEADER.match(text)
    return block and lines.search(text, *block.span(1))


def as_yaml(value: str) -> str:
    """Write a name as it is, and quote anything else."""
    is_name = re.fullmatch(r"(?i)(?!(?:true|false|null|yes|no|on|off)$)[a-z][\w-]*", value)
    return value if is_name else _quote(value)


def _check_size(text: str, path: object) -> None:
    """Look at the flat events first: deep nesting crashes the C parser, and aliases multiply."""
    import yaml

    count, opened, sizes = 0, list[tuple[object, int]](), dict[object, int]()
    for event in yaml.parse(text, _loader()):
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 0)
        count += 1
        if len(opened) > MAX_NESTING or count > MAX_VALUES:
            cause = f"nested over {MAX_NESTING} deep, or over {MAX_VALUES:,} values"
            raise IsdlcError(cause, path=path, remedy="Correct it.")


@functools.cache
def _loader() -> Any:
    import yaml

    class Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            members = super().construct_mapping(node, deep)
            # A list's entry that lacks its dash would replace the one before it, in silence.
            if len(members) < len(node.value):
                raise yaml.MarkedYAMLError(None, None, "a key is repeated", node.start_mark)
            if isinstance(members.get("<<"), dict):
                return members.pop("<<") | members
            return members

    Loader.add_implicit_resolver("null", re.compile(r"(?i)(~|null|)\Z"), None)
    Loader.add_constructor("null", lambda loader, node: None)
    return Loader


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
    return jsonfile.members(value)


def _is_loose_text(value: str) -> bool:
    """Check whether YAML refuses a value only for its punctuation, and not its structure."""
    if closer := _CLOSERS.get(value[:1]):
        return closer in value[1:]
    return ": " in value or value.endswith(":") or value.startswith(tuple("*&!%@`"))


def _quote(value: str | bool) -> str:
    # JSON is YAML, once the characters that YAML takes for line breaks or refuses are escaped.
    quoted = json.dumps(value, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)
