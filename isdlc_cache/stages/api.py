"""The `cached_stage` decorator, which is the stage cache's public Python API."""

import functools
import inspect
import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from types import FunctionType
from typing import ParamSpec, TypeVar

from isdlc_cache import config
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.project.root import find_workspace
from isdlc_cache.stages import file_tracking, function_inputs
from isdlc_cache.stages.caching import Call, Result
from isdlc_cache.stages.function_inputs import FunctionInputs, OwnChanges
from isdlc_cache.stages.keys import Stage
from isdlc_cache.stages.store import Store

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")

_OWNERS = ("self", "cls")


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

    A hit needs the same code, arguments, named data and helpers of yours, and the same content
    in the files that it opened and in `file_dependencies` (globs from the project's root).
    `version` stands for everything else. Misses and warnings go to `report`, else to stderr.
    """
    if isinstance(file_dependencies, (str, os.PathLike)):
        file_dependencies = [file_dependencies]
    patterns = [os.fspath(pattern) for pattern in file_dependencies]
    notify = report or (lambda message: print(f"isdlc: {stage_id}: {message}", file=sys.stderr))

    def decorate(function: Callable[Parameters, Value]) -> Callable[Parameters, Value]:
        signature = inspect.signature(function)
        inner = _unwrap(function, set(cache_key_inputs or ()) - set(signature.parameters))
        code = function_inputs.describe_code(inner.__code__)
        own_changes, helpers_changes = OwnChanges(), OwnChanges()

        @functools.wraps(function)
        def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Value:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            owner = {name: bound.arguments[name] for name in _OWNERS if name in bound.arguments}
            words: list[str] = []
            inputs = _inputs(bound.arguments, cache_key_inputs, words)
            found = FunctionInputs(inner, owner)
            constants = own_changes.undo(found.constants)
            helpers = helpers_changes.undo(found.helpers)
            root, folder = find_workspace(project), os.getcwd()
            up = os.path.relpath(root, folder)
            definition = {f"constant {name}": value for name, value in constants.items()}
            definition |= {"code": code, "version": version}
            stage = Stage(
                stage_id,
                folder,
                definition,
                inputs,
                dependencies=[os.path.join(up, os.path.expanduser(glob)) for glob in patterns],
                arguments=[*words, *found.words],
                variables=found.variables(),
                surroundings={f"helper {name}": value for name, value in helpers.items()},
                warnings=[] if version else _warnings(found.opaque),
            )

            def execute() -> Result:
                try:
                    with file_tracking.watching(root) as watch:
                        result = _result(function(*args, **kwargs))
                    return result._replace(opened=watch.sources())
                finally:
                    after = FunctionInputs(inner, owner)
                    own_changes.note(constants, after.constants)
                    helpers_changes.note(helpers, after.helpers)

            store = Store(root, config.load(root))
            call = Call(store, stage, ["value"], notify, ttl_ms=ttl_ms, force=force)
            result, _ = call.run(execute)
            value: Value = result.outputs["value"]
            return value

        return wrapper

    return decorate


def _unwrap(decorated: Callable[..., object], unknown: set[str]) -> FunctionType:
    function = inspect.unwrap(decorated)
    if not inspect.isfunction(function) or inspect.iscoroutinefunction(function):
        raise IsdlcError("cached_stage needs a plain function", remedy="Wrap the call in a `def`.")
    if unknown:
        cause = f"cache_key_inputs names no parameter: {', '.join(sorted(unknown))}"
        raise IsdlcError(cause, remedy="Give a list of the function's parameter names.")
    return function


def _inputs(
    arguments: Mapping[str, object], wanted: Collection[str] | None, words: list[str]
) -> dict[str, object]:
    inputs = {}
    for name in arguments if wanted is None else wanted:
        try:
            inputs[name] = function_inputs.to_plain(arguments[name], words)
        except function_inputs.NotPlain as kind:
            # `self` and `cls` enter the key through the attributes that the method uses.
            if name in _OWNERS:
                continue
            cause = f"the argument `{name}` holds the type {kind}, which cannot be in a key"
            remedy = "Pass plain data, or leave it out with cache_key_inputs."
            raise IsdlcError(cause, remedy=remedy) from None
    return inputs


def _warnings(opaque: list[str]) -> list[str]:
    if not opaque:
        return []
    names = join_truncated([f"`{name}`" for name in opaque])
    return [
        f"{names} cannot be in the key, so a hit may be stale. Give a `version` to stand for it"
    ]


def _result(value: object) -> Result:
    try:
        # A hit must give what a miss gave, so a tuple or a number as a key will not do.
        is_json = repr(json.loads(json.dumps(value, allow_nan=False))) == repr(value)
    except (TypeError, ValueError):
        is_json = False
    return Result(
        {"value": value}, unstorable="" if is_json else "JSON cannot hold the result as it is"
    )
