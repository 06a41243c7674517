"""The stage cache's public Python face."""

import functools
import inspect
import json
import os
import sys
from collections.abc import Callable, Collection, Iterable
from typing import ParamSpec, TypeVar

from isdlc_cache import config
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import find_workspace
from isdlc_cache.stages import functions
from isdlc_cache.stages.caching import Call, Result
from isdlc_cache.stages.keys import Stage
from isdlc_cache.stages.store import Store

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")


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
        code, constants = functions.describe(inner.__code__), functions.Constants(inner)

        @functools.wraps(function)
        def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Value:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            wanted = bound.arguments if cache_key_inputs is None else cache_key_inputs
            words: list[str] = []
            inputs = {name: _input(name, bound.arguments[name], words) for name in wanted}
            root = find_workspace(project)
            named = constants.read(words)
            definition = {f"constant {name}": value for name, value in named.items()}
            definition |= {"code": code, "version": version}
            folder = os.getcwd()
            up = os.path.relpath(root, folder)
            globs = [os.path.join(up, os.path.expanduser(pattern)) for pattern in patterns]
            stage = Stage(stage_id, folder, definition, inputs, globs, words)
            store = Store(root, config.load(root))
            call = Call(store, stage, ["value"], tell, ttl_ms=ttl_ms, force=force)

            def execute() -> Result:
                try:
                    return _result(function(*args, **kwargs))
                finally:
                    constants.note_run(named)

            value: Value = call.run(execute)[0].outputs["value"]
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


def _input(name: str, value: object, words: list[str]) -> object:
    try:
        return functions.plain(value, words)
    except functions.NotPlain as kind:
        cause = f"the argument `{name}` holds the type {kind}, which cannot be in a key"
        remedy = "Pass plain data, or leave it out with cache_key_inputs."
        raise IsdlcError(cause, remedy=remedy) from None
