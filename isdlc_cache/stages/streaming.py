"""Running a command whose output is passed on as it comes, and kept on disk for the cache."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence

from isdlc_cache.errors import IsdlcError, from_os_error
from isdlc_cache.stages import commands
from isdlc_cache.stages.caching import TOO_LARGE, Result
from isdlc_cache.system import processes


def run(
    command: Sequence[str], folder: str, stdin: bytes, emit: Callable[[bytes], object], limit: int
) -> Result:
    """Output goes to `emit`, and up to `limit` bytes of it into the result."""
    recording = _Recording(limit)
    with _start(command, folder, stdin) as child:
        try:
            while child.stdout and (chunk := os.read(child.stdout.fileno(), 1 << 16)):
                emit(chunk)
                recording.add(chunk)
            child.wait()
        except BaseException:
            processes.end_group(child)
            raise
    if child.returncode:
        raise commands.Failed(child.returncode)
    return recording.result()


def not_started(command: Sequence[str], error: OSError) -> IsdlcError:
    cause = f"cannot run `{command[0]}`: {(error.strerror or '').lower()}"
    return IsdlcError(cause, remedy="Check the command, and that it is on PATH.")


def _start(command: Sequence[str], folder: str, stdin: bytes) -> "subprocess.Popen[bytes]":
    with tempfile.TemporaryFile() if stdin else open(os.devnull, "rb") as source:
        if stdin:
            source.write(stdin)
            source.seek(0)
        try:
            return subprocess.Popen(
                command, cwd=folder, stdin=source, stdout=subprocess.PIPE, **processes.own_group()
            )
        except OSError as error:
            raise not_started(command, error) from error


class _Recording:
    """Losing it, to a limit or a full disk, costs the entry and never the run."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._file = tempfile.SpooledTemporaryFile(commands.MAX_INLINE_BYTES)  # noqa: SIM115
        self._flaw = ""

    def add(self, chunk: bytes) -> None:
        if self._flaw:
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
        if self._flaw:
            return Result({}, flaw=self._flaw)
        if self._file.tell() > commands.MAX_INLINE_BYTES:
            return Result({"encoding": "attached", "stdout": ""}, attachment=self._file)
        with self._file as file:
            file.seek(0)
            return commands.inline(file.read())

    def _give_up(self, flaw: str) -> None:
        self._flaw = flaw
        with contextlib.suppress(OSError):
            self._file.close()
