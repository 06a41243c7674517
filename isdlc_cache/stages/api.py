"""The stage cache's public Python face."""

import dis
import functools
import inspect
import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from types import CodeType
from typing import Any, ParamSpec, TypeVar

from isdlc_cache import config
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import find_workspace
from isdlc_cache.stages.caching import Call, Result
from isdlc_cache.stages.keys import Stage
from isdlc_cache.stages.store import Store

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")

_SCALARS = (str, int, float, bytes, type(None))


def cached_stage(
    stage_id: str,
    *,
    file_dependencies: Iterable[str | os.PathLike[str]] = (),
    cache_key_inputs: Collection[str] | None = None,
    ttl_ms: int | None = None,
    version: str = "",
    force: bool = False,
    project: str | os.PathLike[str] = ".",
    report: Callable[[str], object] | None = None,
) -> Callable[[Callable[Parameters, Value]], Callable[Parameters, Value]]:
    """Cache a function whose arguments are plain data or paths and whose result is JSON.

    The key holds its code, the constants that it names, its arguments, the content of any that
    is a file, and `file_dependencies` (globs from the project's root). Functions that it calls
    are not followed: change `version` when they change. Misses go to `report`, else to stderr.
    """
    if isinstance(file_dependencies, (str, os.PathLike)):
        file_dependencies = [file_dependencies]
    patterns = [os.fspath(pattern) for pattern in file_dependencies]
    tell = report or (lambda message: print(f"isdlc: {stage_id}: {message}", file=sys.stderr))

    def decorate(function: Callable[Parameters, Value]) -> Callable[Parameters, Value]:
        signature, inner = inspect.signature(function), inspect.unwrap(function)
        _check(inner, set(cache_key_inputs or ()) - set(signature.parameters))
        code, names = _describe(inner.__code__), _names_read(inner.__code__)

        @functools.wraps(function)
        def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Value:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            wanted = bound.arguments if cache_key_inputs is None else cache_key_inputs
            words: list[str] = []
            inputs = {name: _plain(bound.arguments[name], name, words) for name in wanted}
            root = find_workspace(project)
            definition = {"code": code, "version": version, **_constants(inner, names)}
            folder = os.getcwd()
            up = os.path.relpath(root, folder)
            globs = [os.path.join(up, os.path.expanduser(pattern)) for pattern in patterns]
            stage = Stage(stage_id, folder, definition, inputs, globs, words)
            store = Store(root, config.load(root))
            call = Call(store, stage, ["value"], tell, ttl_ms=ttl_ms, force=force)
            value: Value = call.run(lambda: _result(function(*args, **kwargs)))[0].outputs["value"]
            return value

        return wrapper

    return decorate


def _check(function: object, unknown: set[str]) -> None:
    if not inspect.isfunction(function) or inspect.iscoroutinefunction(function):
        raise IsdlcError("cached_stage needs a plain function", remedy="Wrap the call in a `def`.")
    if unknown:
        cause = f"cache_key_inputs names no parameter: {', '.join(sorted(unknown))}"
        raise IsdlcError(cause, remedy="Give a list of the function's parameter names.")


def _result(value: object) -> Result:
    try:
        # A hit must give what a miss gave, so a tuple or a number as a key will not do.
        is_json = repr(json.loads(json.dumps(value, allow_nan=False))) == repr(value)
    except (TypeError, ValueError):
        is_json = False
    return Result({"value": value}, flaw="" if is_json else "JSON cannot hold the result as it is")


def _plain(value: Any, name: str, words: list[str]) -> object:
    """`value` as JSON that tells types apart. Whatever may name a file goes into `words`."""
    if isinstance(value, (str, os.PathLike)):
        words.append(os.fspath(value))
        return [type(value).__name__, words[-1]]
    if isinstance(value, _SCALARS):
        return repr(value)
    if isinstance(value, (list, tuple, dict)):
        members = value.items() if isinstance(value, dict) else value
        return [type(value).__name__, [_plain(member, name, words) for member in members]]
    cause = f"the argument `{name}` holds a {type(value).__name__}, which cannot be in a key"
    raise IsdlcError(cause, remedy="Pass plain data, or leave it out with cache_key_inputs.")


def _describe(value: object) -> object:
    """Code less its line numbers, so that moving a function costs nothing."""
    if isinstance(value, CodeType):
        tables = (value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames)
        return [repr(tables), [_describe(constant) for constant in value.co_consts]]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def _names_read(code: CodeType) -> set[str]:
    """The outer names that code reads and never assigns."""
    steps = [(step.opname, step.argval) for step in _instructions(code)]
    read = {name for kind, name in steps if kind in ("LOAD_GLOBAL", "LOAD_DEREF")}
    return read - {name for kind, name in steps if kind in ("STORE_GLOBAL", "STORE_DEREF")}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _constants(function: Any, names: set[str]) -> dict[str, str]:
    """Such as a prompt or a model's name kept at the top of the module."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    values = {name: function.__globals__.get(name) for name in names}
    values |= {name: cell.cell_contents for name, cell in cells if name in names}
    return {f"constant {name}": repr(v) for name, v in values.items() if _is_constant(v)}


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, (*_SCALARS, os.PathLike))
