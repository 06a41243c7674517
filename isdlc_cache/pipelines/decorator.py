"""The `cached_stage` decorator, which is the stage cache's public Python API."""

import argparse
import contextlib
import dataclasses
import datetime
import enum
import functools
import inspect
import json
import numbers
import os
import re
import string
import sys
import sysconfig
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any, ParamSpec, TypeVar

from isdlc_cache.base import config
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import find_workspace
from isdlc_cache.pipelines import keys
from isdlc_cache.pipelines.caching import Call, Result
from isdlc_cache.pipelines.store import StageStore

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib") + os.sep, _PACKAGE + os.sep)
_TOLD_BY_REPR = (
    *(bytes, bytearray, range, type(None), uuid.UUID),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.timezone),
    numbers.Number,
)
# Each module's source when this process first saw it loaded, by its path and its spec's identity.
_first_seen: dict[tuple[str, int], str] = {}


class _NotPlain(Exception):
    """A value that has no stable form. Its message is the name of the type."""


def cached_stage(
    stage_id: str,
    *,
    file_dependencies: Iterable[str | os.PathLike[str]] | None = None,
    cache_key_inputs: Collection[str] | None = None,
    ttl_ms: int | None = None,
    version: str = "",
    force: bool = False,
    project: str | os.PathLike[str] = ".",
    report: Callable[[str], object] | None = None,
) -> Callable[[Callable[Parameters, Value]], Callable[Parameters, Value]]:
    """Cache a function whose arguments are plain data or paths and whose result is JSON.

    `file_dependencies` lists what it reads, as globs from the project's root, and `[]` says that
    it reads no file. Without it, the function runs every time. A hit needs the same content in
    those files, the same arguments, and the same source in your modules that were loaded.
    `version` stands for everything else. Misses and warnings go to `report`, else to stderr.
    """
    if isinstance(file_dependencies, (str, os.PathLike)):
        file_dependencies = [file_dependencies]
    patterns = [os.path.expanduser(pattern) for pattern in file_dependencies or ()]
    notify = report or (lambda message: print(f"isdlc: {stage_id}: {message}", file=sys.stderr))

    def decorate(function: Callable[Parameters, Value]) -> Callable[Parameters, Value]:
        signature = inspect.signature(function)
        inner = inspect.unwrap(function)
        if not inspect.isfunction(inner) or inspect.iscoroutinefunction(inner):
            raise IsdlcError("cached_stage needs a plain function", remedy="Wrap it in a `def`.")
        if unknown := set(cache_key_inputs or ()) - set(signature.parameters):
            cause = f"cache_key_inputs names no parameter: {', '.join(sorted(unknown))}"
            raise IsdlcError(cause, remedy="Give a list of the function's parameter names.")
        definition = {
            "code": _describe_code(inner.__code__),
            "enclosing function's values": _captured(inner),
            "version": version,
        }
        _loaded_modules()

        @functools.wraps(function)
        def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Value:
            if file_dependencies is None:
                notify("not cached: list what it reads in file_dependencies, or give [] for none")
                return function(*args, **kwargs)
            root, bound = find_workspace(project), signature.bind(*args, **kwargs)
            bound.apply_defaults()
            inputs, paths = {}, list[Any]()
            for name in bound.arguments if cache_key_inputs is None else cache_key_inputs:
                try:
                    inputs[name] = _to_plain(bound.arguments[name], paths)
                except _NotPlain as kind:
                    notify(f"not cached: `{name}` holds a {kind}. Leave it out of cache_key_inputs")
                    return function(*args, **kwargs)
            stage = keys.Stage(stage_id, os.getcwd(), definition, inputs)
            stage = _with_files(stage, root, patterns, paths)

            def execute() -> Result:
                for warning in keys.typo_warnings(root, patterns):
                    notify(warning)
                _loaded_modules()
                return _result(root, function(*args, **kwargs))

            store = StageStore(root, config.load(root, only="stages."))
            result, _ = Call(store, stage, notify, ttl_ms=ttl_ms, force=force).run(execute)
            value: Value = result.outputs["value"]
            return value

        return wrapper

    return decorate


def _with_files(stage: keys.Stage, root: str, patterns: list[str], paths: list[Any]) -> keys.Stage:
    """Add the declared globs, which start at `root`, and the arguments that may name a file."""
    up = os.path.relpath(root, stage.folder)
    dependencies = [os.path.join(up, pattern).replace(os.sep, "/") for pattern in patterns]
    for path in paths:
        # A path object counts with its folder's files. A text such as "." may mean anything.
        if not isinstance(path, str) and os.path.isdir(path):
            dependencies.append(os.fspath(path))
    return stage._replace(dependencies=dependencies, paths=list(map(os.fspath, paths)))


def _describe_code(value: object) -> object:
    """Describe compiled code. A function from a notebook or `python -c` has no source file."""
    if isinstance(value, CodeType):
        tables = (value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames)
        return [repr(tables), [_describe_code(constant) for constant in value.co_consts]]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return repr(value)


def _captured(function: FunctionType) -> dict[str, object]:
    """Return the plain data in a closure, which tells apart the functions of one factory."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A cell that has no value yet raises `ValueError`.
        with contextlib.suppress(ValueError, _NotPlain, RecursionError):
            values[name] = _to_plain(cell.cell_contents, [])
    return values


def _to_plain(value: Any, paths: list[Any]) -> object:
    """Return `value` as JSON that tells types apart. Add whatever may name a file to `paths`."""
    kind = type(value).__name__
    if isinstance(value, enum.Enum):
        return [kind, value.name, _to_plain(value.value, paths)]
    if isinstance(value, (str, os.PathLike)):
        paths.append(value)
        return [kind, os.fspath(value)]
    if isinstance(value, _TOLD_BY_REPR):
        return repr(value)
    if isinstance(value, re.Pattern):
        return [kind, repr(value.pattern), value.flags]
    if isinstance(value, Mapping):
        return [kind, [_to_plain(pair, paths) for pair in value.items()]]
    if isinstance(value, (set, frozenset)):
        return [kind, sorted((_to_plain(member, paths) for member in value), key=repr)]
    if isinstance(value, (list, tuple, deque)):
        return [kind, [_to_plain(member, paths) for member in value]]
    if isinstance(value, (SimpleNamespace, argparse.Namespace, string.Template)):
        return [kind, _to_plain(vars(value), paths)]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value)]
        return [kind, _to_plain({name: getattr(value, name, None) for name in names}, paths)]
    raise _NotPlain(kind)


def _loaded_modules() -> dict[str, str]:
    """Describe the source of each loaded module that is not a library's, by its path.

    A file that is edited later keeps its first description, since this process runs the old code.
    """
    described = {}
    for module in list(sys.modules.values()):
        # An ordinary attribute access would make a lazy module load.
        path = inspect.getattr_static(module, "__file__", None)
        if not isinstance(path, str) or not path.endswith(".py"):
            continue
        if path.startswith(_LIBRARY_FOLDERS) or "site-packages" in path or "dist-packages" in path:
            continue
        # Reloading a module gives it a new spec.
        loaded = (path, id(inspect.getattr_static(module, "__spec__", None)))
        if loaded not in _first_seen:
            _first_seen[loaded] = keys.describe_file(path)
        described[os.path.abspath(path)] = _first_seen[loaded]
    return described


def _result(root: str, value: object) -> Result:
    try:
        # A hit must give what a miss gave, so a tuple or a number as a key will not do.
        is_json = repr(json.loads(json.dumps(value, allow_nan=False))) == repr(value)
    except (TypeError, ValueError):
        is_json = False
    if not is_json:
        return Result({"value": value}, unstorable="JSON cannot hold the result as it is")
    modules = {keys.name_of(root, path): source for path, source in _loaded_modules().items()}
    return Result({"value": value}, modules=modules)
