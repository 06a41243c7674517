"""Run a stage's command, pass its output on as it arrives, and record it for the cache."""

import contextlib
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from typing import IO

from isdlc_cache.errors import IsdlcError, from_os_error
from isdlc_cache.stages import commands
from isdlc_cache.stages.caching import TOO_LARGE, Result
from isdlc_cache.system import processes


def run(
    command: Sequence[str], folder: str, stdin: bytes, emit: Callable[[bytes], object], limit: int
) -> Result:
    """Send the command's output to `emit`, and keep it in the result if it fits in `limit`."""
    recording = _Recording(limit)
    with contextlib.ExitStack() as stack:
        source: IO[bytes] | int = subprocess.DEVNULL
        if stdin:
            source = stack.enter_context(tempfile.TemporaryFile())
            source.write(stdin)
            source.seek(0)
        try:
            child = stack.enter_context(processes.start(command, cwd=folder, stdin=source))
        except OSError as error:
            raise not_started(command, error) from error
        for chunk in processes.read_output(child):
            emit(chunk)
            recording.add(chunk)
    if child.returncode:
        raise commands.Failed(child.returncode)
    return recording.result()


def not_started(command: Sequence[str], error: OSError) -> IsdlcError:
    cause = f"cannot run `{command[0]}`: {(error.strerror or '').lower()}"
    return IsdlcError(cause, remedy="Check the command, and that it is on PATH.")


class _Recording:
    """A copy of the output. If it is too large or the disk is full, the command still runs."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._file = tempfile.SpooledTemporaryFile(commands.MAX_INLINE_BYTES)  # noqa: SIM115
        self._unstorable = ""

    def add(self, chunk: bytes) -> None:
        if self._unstorable:
            return
        try:
            self._file.write(chunk)
            self._file.flush()
        except OSError as error:
            self._give_up(str(from_os_error(error, "the temporary folder")))
            return
        if self._file.tell() > self._limit:
            self._give_up(TOO_LARGE)

    def result(self) -> Result:
        if self._unstorable:
            return Result({}, unstorable=self._unstorable)
        if self._file.tell() > commands.MAX_INLINE_BYTES:
            return Result({"encoding": "attached", "stdout": ""}, attachment=self._file)
        with self._file as file:
            file.seek(0)
            return commands.inline(file.read())

    def _give_up(self, unstorable: str) -> None:
        self._unstorable = unstorable
        with contextlib.suppress(OSError):
            self._file.close()
