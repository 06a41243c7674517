"""Read YAML as strings, lists and maps, so that `no` and `4.10` stay as they were typed."""

from typing import Any

import yaml

from isdlc_cache.errors import IsdlcError, pasting_remedy

MAX_NESTING = 100
MAX_VALUES = 20_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Refused(Exception):
    """The YAML is valid, but it is ambiguous or over a limit."""


def parse(text: str, path: object) -> Any:
    try:
        _check_nesting(text)
        node = yaml.compose(text, Loader=_LOADER)
        return _Builder().build(node, 0) if node else None
    except _Refused as refusal:
        raise IsdlcError(str(refusal), path=path, remedy="Correct it.") from None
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


def _check_nesting(text: str) -> None:
    # The C composer recurses without a guard, so depth is checked on the flat events first.
    depth = 0
    for count, event in enumerate(yaml.parse(text, Loader=_LOADER)):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        _check_limits(depth, count // 2)


def _check_limits(depth: int, count: int) -> None:
    if depth > MAX_NESTING:
        raise _Refused(f"nested over {MAX_NESTING} deep")
    if count > MAX_VALUES:
        raise _Refused(f"over {MAX_VALUES:,} values, counting those that aliases repeat")


class _Builder:
    def __init__(self) -> None:
        self._count = 0

    def build(self, node: yaml.Node, depth: int) -> Any:
        self._count += 1
        _check_limits(depth, self._count)
        if isinstance(node, yaml.ScalarNode):
            is_null = not node.style and node.value.lower() in ("", "~", "null")
            return None if is_null else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.build(element, depth + 1) for element in node.value]
        members: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise _Refused(f"the key at line {line} is not text")
            if key.value in members:
                raise _Refused(f"the key `{key.value}` is repeated at line {line}")
            members[key.value] = self.build(value, depth + 1)
        if isinstance(members.get("<<"), dict):
            merged = members.pop("<<")
            return merged | members
        return members
