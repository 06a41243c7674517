"""Python values in the stable form in which they enter a key."""

import argparse
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import os
import re
import string
import uuid
from collections.abc import Mapping
from types import CodeType, MappingProxyType, SimpleNamespace
from typing import Any

MAPS = (dict, MappingProxyType, collections.ChainMap, collections.UserDict)
SEQUENCES = (list, tuple, set, frozenset, collections.deque)

_TOLD_BY_REPR = (
    *(int, float, complex, bytes, bytearray, range, type(None), enum.Enum, uuid.UUID),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.timezone),
    *(decimal.Decimal, fractions.Fraction),
)


class NotPlain(Exception):
    """A value that has no stable form. Its message is the name of the type."""


def plain(value: Any, words: list[str]) -> object:
    """`value` as JSON that tells types apart. Whatever may name a file goes into `words`."""
    kind = type(value).__name__
    if isinstance(value, (str, os.PathLike)) and not isinstance(value, type):
        words.append(os.fspath(value))
        return [kind, words[-1]]
    if isinstance(value, string.Template):
        return ["Template", value.template]
    if isinstance(value, re.Pattern):
        return ["Pattern", repr(value.pattern), value.flags]
    if isinstance(value, enum.Enum) and not isinstance(value, int):
        return [kind, value.name, plain(value.value, words)]
    if isinstance(value, _TOLD_BY_REPR):
        return repr(value)
    if isinstance(value, MAPS):
        return [kind, [plain(pair, words) for pair in value.items()]]
    if isinstance(value, (set, frozenset)):
        return [kind, sorted((plain(member, words) for member in value), key=repr)]
    if isinstance(value, SEQUENCES):
        return [kind, [plain(member, words) for member in value]]
    return [kind, plain(_fields(value), words)]


def describe_code(value: object) -> object:
    """Code less its line numbers, so that moving a function costs nothing."""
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
