"""Commands as stages: which of their words name files, and replaying their output."""

import binascii
import os

from isdlc_cache.errors import IsdlcError
from isdlc_cache.stages import keys
from isdlc_cache.stages.caching import Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

OUTPUTS = ("encoding", "stdout")

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")


class Failed(Exception):
    def __init__(self, status: int) -> None:
        # A shell's way to say that a signal ended it.
        self.status = status if status > 0 else 128 - status


def definition(command: "Sequence[str]", folder: str) -> dict[str, object]:
    """An upgraded program is told by its size and time, as ccache tells a compiler."""
    places = [""] if os.path.dirname(command[0]) else os.get_exec_path()
    endings = os.environ.get("PATHEXT", "").split(";") if os.name == "nt" else []
    paths = (os.path.join(folder, p, command[0] + e) for p in places for e in ("", *endings))
    program = next((p for p in paths if os.path.isfile(p) and os.access(p, os.X_OK)), "")
    # A program given by its path is one of the files, and counts by content.
    stamp = keys.stamp(program) if places != [""] else None
    return {"command": list(command), "program": stamp and [program, *stamp[:2]]}


def script_index(command: "Sequence[str]") -> int | None:
    """Which word is the script, if the command is `sh -c SCRIPT` or the like."""
    for index, word in enumerate(command[:-1]):
        is_flag = word[:1] == "-" and word[1:].isalpha() and "c" in word
        if is_flag and any(os.path.basename(w) in _SHELLS for w in command[:index]):
            return index + 1
    return None


def file_words(command: "Sequence[str]", folder: str, variables: "Mapping[str, str]") -> list[str]:
    """Whatever could be a file: each word, the value of `--flag=value`, and `@file`."""
    words = list(command)
    if index := script_index(command):
        from isdlc_cache.stages import scripts

        words += scripts.candidates(command[index], folder, variables)
    forms = ((word, word.partition("=")[2], word.removeprefix("@")) for word in words)
    return list(dict.fromkeys(form for group in forms for form in group if form))


def stream(
    command: "Sequence[str]",
    folder: str,
    stdin: bytes,
    emit: "Callable[[bytes], object]",
    limit: int,
) -> Result:
    """Run a command, passing its output to `emit` as it comes and keeping up to `limit` bytes."""
    import subprocess
    import tempfile

    from isdlc_cache import processes

    kept = bytearray()
    with tempfile.TemporaryFile() if stdin else open(os.devnull, "rb") as source:
        if stdin:
            source.write(stdin)
            source.seek(0)
        try:
            child = subprocess.Popen(
                command, cwd=folder, stdin=source, stdout=subprocess.PIPE, **processes.own_group()
            )
        except OSError as error:
            raise not_started(command, error) from error
    with child:
        try:
            while child.stdout and (chunk := os.read(child.stdout.fileno(), 1 << 16)):
                emit(chunk)
                kept += chunk if len(kept) <= limit else b""
            child.wait()
        except BaseException:
            processes.end_group(child)
            raise
    if child.returncode:
        raise Failed(child.returncode)
    if len(kept) > limit:
        return Result({}, flaw="it is larger than stages.max_bytes")
    return Result(_encode(bytes(kept)))


def not_started(command: "Sequence[str]", error: OSError) -> IsdlcError:
    cause = f"cannot run `{command[0]}`: {(error.strerror or '').lower()}"
    return IsdlcError(cause, remedy="Check the command, and that it is on PATH.")


def stdout_of(outputs: dict[str, str]) -> bytes:
    is_text = outputs["encoding"] == "utf-8"
    return outputs["stdout"].encode() if is_text else binascii.a2b_base64(outputs["stdout"])


def _encode(stdout: bytes) -> dict[str, str]:
    try:
        return {"encoding": "utf-8", "stdout": stdout.decode()}
    except UnicodeDecodeError:
        return {"encoding": "base64", "stdout": binascii.b2a_base64(stdout).decode()}
