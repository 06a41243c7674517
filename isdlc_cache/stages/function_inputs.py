"""Find the data, attributes and helper functions that a cached Python function depends on."""

import argparse
import collections
import contextlib
import dataclasses
import datetime
import decimal
import dis
import enum
import fractions
import functools
import importlib.util
import inspect
import io
import logging
import os
import re
import string
import sys
import sysconfig
import threading
import uuid
from abc import ABC
from collections.abc import Iterator, Mapping
from types import (
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, Generic, NamedTuple

_LIBRARIES = (sysconfig.get_path("stdlib"), os.path.dirname(os.path.dirname(__file__)), "<frozen")
# Python calls these without their name being written.
_IMPLIED = ("__init__", "__post_init__", "__call__", "__str__", "__repr__", "__getitem__")
_WITHOUT_EFFECT = (logging.Logger, io.IOBase, type(threading.Lock()), type(os.environ))
_MAX_DEPTH = 12
_MAPS = (dict, MappingProxyType, collections.ChainMap, collections.UserDict)
_SEQUENCES = (list, tuple, set, frozenset, collections.deque)
_TOLD_BY_REPR = (
    *(int, float, complex, bytes, bytearray, range, type(None), enum.Enum, uuid.UUID),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.timezone),
    *(decimal.Decimal, fractions.Fraction),
)


class NotPlain(Exception):
    """A value that has no stable form. Its message is the name of the type."""


class _Names(NamedTuple):
    """The names and strings in a function's code, including its lambdas and comprehensions."""

    outer: frozenset[str]
    attributes: frozenset[str]
    texts: frozenset[str]
    # Each import statement's module, the names that it takes, and its number of leading dots.
    imports: tuple[tuple[str, tuple[str, ...], int], ...]


class FunctionInputs:
    """What a function depends on right now. `owner` is a method's `self` or `cls`, by name."""

    def __init__(self, function: FunctionType, owner: Mapping[str, object]) -> None:
        self._attributes: set[str] = set()
        # A helper may name an attribute of an object that was passed before, so look again.
        known = -1
        while known < len(self._attributes):
            known = len(self._attributes)
            self._look(function, owner)

    def variables(self) -> dict[str, str | None]:
        """Return the environment variables that are set and that the code names."""
        if self._attributes.isdisjoint(("environ", "getenv")):
            return {}
        return {name: os.environ[name] for name in {*self._texts, *self.words} & {*os.environ}}

    def _look(self, function: FunctionType, owner: Mapping[str, object]) -> None:
        # The data that the function itself names, and the texts in it, which may name files.
        self.constants: dict[str, object] = {}
        self.words: list[str] = []
        # The code of the user's other functions, and the data that they name.
        self.helpers: dict[str, object] = {}
        # The objects whose state we cannot read.
        self.opaque: list[str] = []
        self._texts: set[str] = set()
        self._seen = {id(function): object()}
        for name, value in {**self._outer_values(function), **owner}.items():
            self._visit(name, value, self.constants, 0)
        # A template names attributes too, as in "{config.tone}".
        self._attributes.update(re.findall(r"\{\w*\.(\w+)", "\n".join(self._texts)))

    def _outer_values(self, function: FunctionType) -> dict[str, object]:
        names = _names_in(function.__code__)
        self._attributes |= names.attributes
        self._texts |= names.texts
        if "getattr" in names.outer:
            self._attributes |= names.texts
        self.opaque += sorted(names.outer & {"eval", "exec", "globals", "__import__"})
        self.opaque += sorted(names.attributes & {"import_module"})
        scope = function.__globals__
        found = {name: scope[name] for name in sorted(names.outer) if name in scope}
        for module, members, level in names.imports:
            # If the import fails here, the function meets the failure itself.
            with contextlib.suppress(Exception):
                if level or _is_own_package(module.partition(".")[0]):
                    label = f"{'.' * level}{module}{list(members) or ''}"
                    found[label] = __import__(module, scope, None, members, level)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            try:
                found[name] = cell.cell_contents
            except ValueError:
                # It has no value yet.
                continue
        return found

    def _visit(self, name: str, value: Any, into: dict[str, object], depth: int) -> None:
        words: list[str] = []
        try:
            into[name] = to_plain(value, words)
        except (NotPlain, RecursionError):
            is_plain = False
        else:
            is_plain = True
            self._texts.update(words)
            if into is self.constants:
                self.words += words
        if id(value) in self._seen or (is_plain and not _is_own(type(value))):
            return
        self._seen[id(value)] = value
        if depth > _MAX_DEPTH:
            self.opaque.append(name)
        elif isinstance(value, FunctionType):
            self._visit_function(name, inspect.unwrap(value), depth)
        else:
            for suffix, member in self._members(name, value):
                self._visit(name + suffix, member, into, depth + 1)

    def _visit_function(self, name: str, function: Any, depth: int) -> None:
        if not isinstance(function, FunctionType) or _is_library(function.__code__.co_filename):
            return
        self.helpers[name] = describe_code(function.__code__)
        defaults = {"defaults": (function.__defaults__, function.__kwdefaults__)}
        for inner, value in {**self._outer_values(function), **defaults}.items():
            self._visit(f"{inner} of {name}", value, self.helpers, depth + 1)

    def _members(self, name: str, value: Any) -> Iterator[tuple[str, object]]:
        """Yield the parts of a value that is not plain data, each with a suffix for its name."""
        if isinstance(value, _MAPS):
            for index, (key, member) in enumerate(value.items()):
                yield f"[{key if isinstance(key, (str, int)) else index!r}]", member
        elif isinstance(value, _SEQUENCES) and not _is_own(type(value)):
            yield from ((f"[{index}]", member) for index, member in enumerate(value))
        elif isinstance(value, MethodType):
            yield from (("", value.__func__), (".self", value.__self__))
        elif isinstance(value, functools.partial):
            yield "", [value.func, value.args, value.keywords]
        elif isinstance(value, (property, functools.cached_property)):
            yield "", value.fget if isinstance(value, property) else value.func
        elif wrapped := _attribute(value, "__wrapped__"):
            yield "", wrapped
        else:
            yield from self._named_attributes(name, value)

    def _named_attributes(self, name: str, value: Any) -> Iterator[tuple[str, object]]:
        is_namespace = isinstance(value, (type, ModuleType))
        is_own = _is_own(value if is_namespace else type(value))
        if isinstance(value, _WITHOUT_EFFECT):
            return
        if not (is_own or is_namespace or inspect.isroutine(value)):
            self.opaque.append(name)
        attributes = {*self._attributes, *_IMPLIED}
        if is_own and not is_namespace and self._may_be_read_whole(value):
            attributes.update(getattr(value, "__dict__", ()))
        for attribute in sorted(attributes - {"__dict__", "__class__"}):
            member = _attribute(value, attribute)
            # For an object from a library, only the attributes that are plain data count.
            if member is not None and (is_own or _is_plain(member)):
                yield f".{attribute}", member

    def _may_be_read_whole(self, instance: object) -> bool:
        """Check whether `vars`, or a library method like `model_dump`, may read every field."""
        bases = (base for base in type(instance).__mro__ if base not in (object, ABC, Generic))
        return bool(self._attributes & {"vars", "__dict__"}) or not all(map(_is_own, bases))


class OwnChanges:
    """Tracks a function's changes to its own data, such as a counter, so they cause no miss."""

    def __init__(self) -> None:
        # By name: the value that the last run left, and the one before it.
        self._changes: dict[str, tuple[object, object]] = {}

    def undo(self, current: Mapping[str, object]) -> dict[str, object]:
        restored = dict(current)
        for name, (left, original) in self._changes.items():
            if restored.get(name) == left:
                restored[name] = original
        return {name: value for name, value in restored.items() if value is not None}

    def note(self, before: Mapping[str, object], after: Mapping[str, object]) -> None:
        changed = (name for name in {**before, **after} if after.get(name) != before.get(name))
        self._changes = {name: (after.get(name), before.get(name)) for name in changed}


def to_plain(value: Any, words: list[str]) -> object:
    """Return `value` as JSON that tells types apart. Add possible file names to `words`."""
    kind = type(value).__name__
    if isinstance(value, (str, os.PathLike)) and not isinstance(value, type):
        words.append(os.fspath(value))
        return [kind, words[-1]]
    if isinstance(value, string.Template):
        return ["Template", value.template]
    if isinstance(value, re.Pattern):
        return ["Pattern", repr(value.pattern), value.flags]
    if isinstance(value, enum.Enum) and not isinstance(value, int):
        return [kind, value.name, to_plain(value.value, words)]
    if isinstance(value, _TOLD_BY_REPR):
        return repr(value)
    if isinstance(value, _MAPS):
        return [kind, [to_plain(pair, words) for pair in value.items()]]
    if isinstance(value, (set, frozenset)):
        return [kind, sorted((to_plain(member, words) for member in value), key=repr)]
    if isinstance(value, _SEQUENCES):
        return [kind, [to_plain(member, words) for member in value]]
    return [kind, to_plain(_fields(value), words)]


def describe_code(value: object) -> object:
    """Describe code without its line numbers, so that moving a function causes no miss."""
    if isinstance(value, CodeType):
        tables = (value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames)
        return [repr(tables), [describe_code(constant) for constant in value.co_consts]]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return repr(value)


def _fields(value: Any) -> Mapping[str, object]:
    if isinstance(value, (SimpleNamespace, argparse.Namespace)):
        return vars(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    raise NotPlain(type(value).__name__)


def _attribute(value: object, name: str) -> object:
    """Return an attribute without running a property, which could do anything."""
    member = inspect.getattr_static(value, name, None)
    if isinstance(member, MemberDescriptorType):
        return None if isinstance(value, type) else getattr(value, name, None)
    return member


def _is_plain(value: object) -> bool:
    try:
        to_plain(value, [])
    except (NotPlain, RecursionError):
        return False
    return True


def _is_own(namespace: type | ModuleType) -> bool:
    """Check whether the user wrote this class or module."""
    name = namespace.__name__ if isinstance(namespace, ModuleType) else namespace.__module__
    if name.partition(".")[0] in sys.stdlib_module_names:
        return False
    return not _is_library(getattr(sys.modules.get(name), "__file__", None) or "")


def _is_own_package(name: str) -> bool:
    """Check whether the user wrote this top-level package or module, without importing it."""
    if name in sys.stdlib_module_names:
        return False
    spec = importlib.util.find_spec(name)
    if spec is None:
        return False
    return not any(map(_is_library, spec.submodule_search_locations or [spec.origin or ""]))


def _is_library(path: str) -> bool:
    return path.startswith(_LIBRARIES) or "site-packages" in path or "dist-packages" in path


@functools.lru_cache(maxsize=1_024)
def _names_in(code: CodeType) -> _Names:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    outer = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    imports = []
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            imports.append((step.argval, members.argval or (), level.argval))
    attributes = set(code.co_names)
    texts: set[str] = set()
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = _names_in(constant)
            outer |= inner.outer
            attributes |= inner.attributes
            texts |= inner.texts
            imports += inner.imports
        elif isinstance(constant, str):
            texts.add(constant)
    return _Names(frozenset(outer), frozenset(attributes), frozenset(texts), tuple(imports))
