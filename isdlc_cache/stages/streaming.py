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
    copy = tempfile.SpooledTemporaryFile(commands.MAX_INLINE_BYTES)  # noqa: SIM115
    unstorable = ""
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
            unstorable = unstorable or _record(copy, chunk, limit)
    if child.returncode:
        raise commands.Failed(child.returncode)
    if unstorable:
        return Result({}, unstorable=unstorable)
    if copy.tell() > commands.MAX_INLINE_BYTES:
        return Result({"encoding": "attached", "stdout": ""}, attachment=copy)
    with copy:
        copy.seek(0)
        return commands.inline(copy.read())


def not_started(command: Sequence[str], error: OSError) -> IsdlcError:
    cause = f"cannot run `{command[0]}`: {(error.strerror or '').lower()}"
    return IsdlcError(cause, remedy="Check the command, and that it is on PATH.")


def _record(copy: IO[bytes], chunk: bytes, limit: int) -> str:
    """Append to the copy and return "", or drop the copy and return why. The command runs on."""
    try:
        copy.write(chunk)
        copy.flush()
        if copy.tell() <= limit:
            return ""
        reason = TOO_LARGE
    except OSError as error:
        reason = str(from_os_error(error, "the temporary folder"))
    with contextlib.suppress(OSError):
        copy.close()
    return reason
