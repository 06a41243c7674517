"""Run a stage's command, pass its output on as it arrives, and record it for the cache."""

import contextlib
import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any

from isdlc_cache.base import processes
from isdlc_cache.base.errors import IsdlcError, from_os_error
from isdlc_cache.pipelines.caching import PIECE, STDERR, STDOUT, TOO_LARGE, Result, emit

_CHUNK_BYTES = 1 << 16
_IN_MEMORY_BYTES = 1 << 18
_QUEUED_CHUNKS = 16
# Windows cannot wait much longer than this.
_A_MONTH = 30 * 86_400


class Recorder:
    """Prints a command's output, and keeps a copy while that fits in `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._copy = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._unstorable = ""

    def show(self, stream: int, data: bytes) -> None:
        emit(stream, data)
        if self._unstorable:
            return
        try:
            self._copy.write(PIECE.pack(stream, len(data)) + data)
            self._copy.flush()
            if self._copy.tell() > self._limit:
                self._unstorable = TOO_LARGE
        except OSError as error:
            self._unstorable = str(from_os_error(error, "the temporary folder"))
            # Closing would fail as well, on what is still to be written.
            with contextlib.suppress(OSError):
                self._copy.close()

    def result(self, outputs: dict[str, Any]) -> Result:
        return Result(outputs, unstorable=self._unstorable, recording=self._copy)


def run(
    command: Sequence[str],
    folder: str,
    stdin: bytes | None,
    show: Callable[[int, bytes], object],
    *,
    env: Mapping[str, str] | None = None,
    timeout: float = _A_MONTH,
) -> int:
    """Run a command, and return its exit status. `show` gets each piece of output with its stream.

    If `stdin` is None, the command reads this process's own input.
    """
    deadline = time.monotonic() + min(timeout, _A_MONTH)
    with contextlib.ExitStack() as stack:
        options: dict[str, Any] = {"cwd": folder, "env": env, "stderr": subprocess.PIPE}
        if stdin is None:
            options["stdin"] = None
        elif stdin:
            options["stdin"] = source = stack.enter_context(tempfile.TemporaryFile())
            source.write(stdin)
            source.seek(0)
        try:
            child = stack.enter_context(processes.start(command, **options))
        except OSError as error:
            cause = f"cannot run `{command[0]}`: {(error.strerror or '').lower()}"
            remedy = "Check that it is on PATH, and pass any long value on stdin or in `inputs`."
            raise IsdlcError(cause, remedy=remedy) from error
        try:
            _relay(child, show, deadline)
            status = child.wait(deadline - time.monotonic())
        except (queue.Empty, subprocess.TimeoutExpired):
            cause = f"{os.path.basename(command[0])} was stopped after {timeout:g} seconds"
            raise IsdlcError(cause, remedy="Allow it more time.") from None
    # Shells report death by a signal as 128 plus its number.
    return status if status >= 0 else 128 - status


def _relay(
    child: "subprocess.Popen[bytes]", show: Callable[[int, bytes], object], deadline: float
) -> None:
    """Show the output of both streams as it arrives. Raise `queue.Empty` at the deadline."""
    pieces: queue.Queue[tuple[int, bytes]] = queue.Queue(_QUEUED_CHUNKS)

    def read(stream: int, pipe: IO[bytes]) -> None:
        # The pipe is closed under us if the command is stopped.
        with contextlib.suppress(OSError, ValueError):
            while data := os.read(pipe.fileno(), _CHUNK_BYTES):
                pieces.put((stream, data))
        pieces.put((stream, b""))

    pipes = {STDOUT: child.stdout, STDERR: child.stderr}
    for stream, pipe in pipes.items():
        threading.Thread(target=read, args=(stream, pipe), daemon=True).start()
    while pipes and (seconds := deadline - time.monotonic()) > 0:
        stream, data = pieces.get(timeout=seconds)
        if data:
            show(stream, data)
        else:
            del pipes[stream]
    if pipes:
        raise queue.Empty
