"""Runs `isdlc stage run`. It is apart from the other commands so that a hit need not load click."""

import os
import stat
import sys
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from isdlc_cache.base import config
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import find_workspace
from isdlc_cache.cli import output
from isdlc_cache.pipelines import caching, keys
from isdlc_cache.pipelines.caching import Call, Result
from isdlc_cache.pipelines.keys import Stage
from isdlc_cache.pipelines.store import StageStore

if sys.platform == "win32":
    import _winapi
    import msvcrt
else:
    import fcntl
    import select
    import termios

# A caller that has no input for us needs a moment to close its pipe.
_PIPE_WAIT_SECONDS = 0.05


class StageRequest(NamedTuple):
    """The arguments of `stage run`."""

    id: str
    command: Sequence[str]
    dep: Sequence[str]
    out: Sequence[str]
    inputs: Mapping[str, str]
    ttl_ms: int | None = None
    force: bool = False
    stdin: bool = False
    folder: str = "."


def parse_plain(words: list[str]) -> StageRequest | None:
    """Read `ID [--dep GLOB | --out GLOB | --input K=V]… -- COMMAND…`. Leave the rest to click."""
    if "--" not in words[:-1] or words[0].startswith("-"):
        return None
    end = words.index("--")
    if end % 2 == 0:
        return None
    globs: dict[str, list[str]] = {"--dep": [], "--out": []}
    inputs = {}
    for flag, value in zip(words[1:end:2], words[2:end:2], strict=True):
        key, equals, text = value.partition("=")
        if flag in globs:
            globs[flag].append(value)
        elif flag == "--input" and key and equals:
            inputs[key] = text
        else:
            return None
    return StageRequest(words[0], words[end + 1 :], globs["--dep"], globs["--out"], inputs)


def run(request: StageRequest) -> int:
    """Run the command or replay its output, and return its exit status."""
    folder = os.path.realpath(request.folder)
    if any(word.startswith("/dev/fd/") for word in request.command):
        remedy = "Pipe it in with --stdin, or save it to a file."
        raise IsdlcError("`<(…)` can be read only once, so it cannot be in the key", remedy=remedy)
    if missing := keys.unmatched(folder, request.dep):
        remedy = "Correct it, or leave it out. A glob starts at the working folder."
        raise IsdlcError(f"--dep '{missing[0]}' matches no file", remedy=remedy)
    is_piped = _is_input_piped()
    if not request.dep:
        reason = "list what it reads with --dep, such as `--dep .` for this folder"
    elif is_piped and not request.stdin:
        reason = "input is piped in. Add --stdin to count it, or close it with </dev/null"
    else:
        return _run_cached(request, folder)
    output.progress(f"isdlc: {request.id}", f"not cached: {reason}")
    # Only a run loads the modules that start processes, which take as long as a whole hit.
    from isdlc_cache.pipelines import commands

    stdin = None if is_piped or request.stdin else b""
    return commands.run(list(request.command), folder, stdin, caching.emit)


def open_store(folder: str) -> StageStore:
    root = find_workspace(folder)
    return StageStore(root, config.load(root, output.warn, only="stages."))


def age(created_ms: int) -> str:
    return output.duration(time.time() * 1_000 - created_ms)


def _run_cached(request: StageRequest, folder: str) -> int:
    store, command = open_store(folder), list(request.command)
    stdin = sys.stdin.buffer.read() if request.stdin else b""
    stage = Stage(
        request.id,
        folder,
        {"standard input": stdin},
        dict(request.inputs),
        dependencies=request.dep,
        output_globs=request.out,
    )

    def execute() -> Result:
        from isdlc_cache.pipelines import commands

        recorder = commands.Recorder(store.max_bytes)
        if status := commands.run(command, folder, stdin, recorder.show):
            # A failure is not stored.
            sys.exit(status)
        return recorder.result({})

    stage = keys.with_command(stage, command)
    report = partial(output.progress, f"isdlc: {request.id}")
    call = Call(store, stage, report, ttl_ms=request.ttl_ms, force=request.force)
    result, lookup = call.run(execute)
    if lookup.found:
        ago = age(lookup.found.entry["created_ms"])
        report(f"hit: replayed from {ago} ago. The command did not run")
        caching.replay(result)
    return 0


def _is_input_piped() -> bool:
    """Check whether stdin holds input or may still get some, without reading any."""
    try:
        status = os.fstat(0)
        if stat.S_ISCHR(status.st_mode):
            return False
        if stat.S_ISREG(status.st_mode):
            return status.st_size > 0
        if sys.platform == "win32":
            # This fails once the pipe is empty and closed.
            _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))
            return True
        is_ready = select.select([0], [], [], _PIPE_WAIT_SECONDS)[0]
        return not is_ready or any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except OSError:
        return False
