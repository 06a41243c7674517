"""Read YAML as strings, lists and maps, so that `no` and `4.10` stay as they were typed."""

import itertools
from collections.abc import Iterator
from typing import Any

import yaml

from isdlc_cache.base.errors import IsdlcError, pasting_remedy

MAX_NESTING = 100
MAX_VALUES = 20_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def parse(text: str, path: object) -> Any:
    try:
        _check_nesting(text, path)
        node = yaml.compose(text, Loader=_LOADER)
        return _build(node, 0, itertools.count(1), path) if node else None
    except yaml.YAMLError as error:
        raise _explain(error, text, path) from None


def _explain(error: yaml.YAMLError, text: str, path: object) -> IsdlcError:
    place, remedy = "", "Correct it, or quote the value."
    if mark := getattr(error, "problem_mark", None):
        place = f" at line {mark.line + 1}, column {mark.column + 1}"
        lines = text.split("\n")
        if "\t" in lines[min(mark.line, len(lines) - 1)]:
            remedy = "Indent with spaces, not tabs."
    cause = f"invalid YAML{place}: {getattr(error, 'problem', error)}"
    return IsdlcError(cause, path=path, remedy=pasting_remedy(text, remedy))


def _check_nesting(text: str, path: object) -> None:
    # The C composer recurses without a guard, so depth is checked on the flat events first.
    depth = 0
    for count, event in enumerate(yaml.parse(text, Loader=_LOADER)):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        _check_limits(depth, count // 2, path)


def _check_limits(depth: int, count: int, path: object) -> None:
    if depth > MAX_NESTING:
        raise IsdlcError(f"nested over {MAX_NESTING} deep", path=path, remedy="Correct it.")
    if count > MAX_VALUES:
        cause = f"over {MAX_VALUES:,} values, counting those that aliases repeat"
        raise IsdlcError(cause, path=path, remedy="Correct it.")


def _build(node: yaml.Node, depth: int, counter: Iterator[int], path: object) -> Any:
    _check_limits(depth, next(counter), path)
    if isinstance(node, yaml.ScalarNode):
        is_null = not node.style and node.value.lower() in ("", "~", "null")
        return None if is_null else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_build(element, depth + 1, counter, path) for element in node.value]
    members: dict[str, Any] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise IsdlcError(f"the key at line {line} is not text", path=path, remedy="Correct it.")
        if key.value in members:
            cause = f"the key `{key.value}` is repeated at line {line}"
            raise IsdlcError(cause, path=path, remedy="Correct it.")
        members[key.value] = _build(value, depth + 1, counter, path)
    if isinstance(members.get("<<"), dict):
        merged = members.pop("<<")
        return merged | members
    return members
