"""A Python function as part of a key: its code, its constants and its arguments."""

import dis
import os
import re
import string
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

_SCALARS = (int, float, bytes, type(None))


class NotPlain(Exception):
    """A value that has no stable form. Its message is the name of the type."""


def plain(value: Any, words: list[str]) -> object:
    """`value` as JSON that tells types apart. Whatever may name a file goes into `words`."""
    if isinstance(value, (str, os.PathLike)):
        words.append(os.fspath(value))
        return [type(value).__name__, words[-1]]
    if isinstance(value, string.Template):
        return ["Template", value.template]
    if isinstance(value, re.Pattern):
        return ["Pattern", repr(value.pattern), value.flags]
    if isinstance(value, _SCALARS):
        return repr(value)
    if isinstance(value, (list, tuple, dict, set, frozenset)):
        members = [plain(m, words) for m in (value.items() if isinstance(value, dict) else value)]
        is_ordered = not isinstance(value, (set, frozenset))
        return [type(value).__name__, members if is_ordered else sorted(members, key=repr)]
    raise NotPlain(type(value).__name__)


def describe(value: object) -> object:
    """Code less its line numbers, so that moving a function costs nothing."""
    if isinstance(value, CodeType):
        tables = (value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames)
        return [repr(tables), [describe(constant) for constant in value.co_consts]]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


class Constants:
    """The plain data that a function names, such as a prompt at the top of its module."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._names = sorted(set(_outer_names(function.__code__)))
        # What the function's own runs made of a value, such as a counter, and what it was before.
        self._own_changes: dict[str, tuple[object, object]] = {}

    def read(self, words: list[str]) -> dict[str, object]:
        values = self._current(words)
        for name, (left, original) in self._own_changes.items():
            if values.get(name) == left:
                values[name] = original
        return {name: value for name, value in values.items() if value is not None}

    def note_run(self, before: dict[str, object]) -> None:
        after = self._current([])
        changed = (name for name in after if after[name] != before.get(name))
        self._own_changes = {name: (after[name], before.get(name)) for name in changed}

    def _current(self, words: list[str]) -> dict[str, object]:
        values: dict[str, object] = {}
        for path in self._names:
            try:
                values[".".join(path)] = plain(self._resolve(path), words)
            except (NotPlain, RecursionError, LookupError, AttributeError, ValueError):
                # A client, a function, a built-in, or a name that has no value yet.
                values[".".join(path)] = None
        return values

    def _resolve(self, path: tuple[str, ...]) -> object:
        function = self._function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        value = cells[path[0]].cell_contents if path[0] in cells else function.__globals__[path[0]]
        for attribute in path[1:]:
            if isinstance(value, (ModuleType, type)):
                value = getattr(value, attribute)
        return value


def _outer_names(code: CodeType) -> Iterator[tuple[str, ...]]:
    """Each global or enclosed name that code reads, with the attributes that follow it."""
    path: tuple[str, ...] = ()
    for step in dis.get_instructions(code):
        if path and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path += (step.argval,)
        elif step.opname != "EXTENDED_ARG":
            yield from [path] if path else []
            path = (step.argval,) if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") else ()
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _outer_names(constant)
