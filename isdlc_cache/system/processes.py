"""Run child processes so that they never outlive their time limit or this process."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import programs
from isdlc_cache.system.files import StrPath

# The guard reads the id of a process group, then waits for a second line. If its input ends
# first, this process has died, and the guard stops the group.
_GUARD = (
    "read -r group || exit; read -r line ||"
    ' { kill -s TERM -- "-$group" && sleep 2 && kill -s KILL -- "-$group"; }'
)
# These `Popen` arguments give a child its own process group. Each system ignores the other's.
_OWN_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
# A shell exits with this when it cannot find a program.
_NOT_FOUND = 127


class ProcessTimeout(IsdlcError):
    """A child was stopped because its time ran out."""


@contextlib.contextmanager
def start(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[Any]"]:
    """Start a command in its own process group, and wait for it when the block ends.

    The group is stopped if the block raises, or if this process is killed, even by `kill -9`.
    `options` go to `Popen`. By default the child gets no input, and its output goes to a pipe.
    """
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **_OWN_GROUP, **options}
    command = programs.for_this_system(command, options.get("cwd") or ".")
    with _guard() as watch, subprocess.Popen(command, **options) as child:
        try:
            watch(child.pid)
            yield child
            child.wait()
        except BaseException:
            end_group(child)
            raise


def read_output(child: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    """Yield a child's output as it arrives."""
    while child.stdout and not child.stdout.closed:
        chunk = os.read(child.stdout.fileno(), 1 << 16)
        if not chunk:
            return
        yield chunk


def run(
    command: Sequence[str],
    *,
    cwd: StrPath,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
    capture_stderr: bool = True,
) -> subprocess.CompletedProcess[bytes]:
    """Run a command and return its output. Raise `ProcessTimeout` if its time runs out."""
    errors = subprocess.PIPE if capture_stderr else None
    with start(command, cwd=cwd, env=env, stdin=subprocess.PIPE, stderr=errors) as child:
        try:
            stdout, stderr = child.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            cause = f"{os.path.basename(command[0])} was stopped after {timeout:g} seconds"
            raise ProcessTimeout(cause, remedy="Allow it more time.") from None
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr or b"")


def run_shell(
    script: str,
    show: Callable[[bytes], object],
    *,
    cwd: StrPath,
    env: Mapping[str, str],
    timeout: float,
) -> int | None:
    """Run a command for `sh`, and pass its output and errors to `show` as they arrive.

    Return its exit status, or None if its time ran out. Whatever it leaves running is stopped.
    """
    with contextlib.ExitStack() as stack:
        command = programs.in_shell(script)
        try:
            child = stack.enter_context(start(command, cwd=cwd, env=env, stderr=subprocess.STDOUT))
        except IsdlcError as error:
            show(f"{error}\n".encode(errors="backslashreplace"))
            return _NOT_FOUND

        def relay() -> None:
            for chunk in read_output(child):
                show(chunk)

        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        try:
            return child.wait(timeout)
        except subprocess.TimeoutExpired:
            return None
        finally:
            # This is needed after an exit too: a server left behind would hold the pipe open.
            end_group(child)
            thread.join(2)


def detach(command: Sequence[str], *, cwd: StrPath, env: Mapping[str, str] | None = None) -> int:
    """Start a command that keeps running after this process ends, and return its id."""
    nowhere = subprocess.DEVNULL
    streams: dict[str, Any] = {"stdin": nowhere, "stdout": nowhere, "stderr": nowhere}
    return subprocess.Popen(command, cwd=cwd, env=env, **streams, **_OWN_GROUP).pid


def end_group(child: "subprocess.Popen[bytes]") -> None:
    """Ask a child's process group to stop, and kill it after at most two seconds."""
    signal_group(child.pid, force=False)
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(2)
    finally:
        signal_group(child.pid, force=True)
        child.wait()


def signal_group(leader: int, *, force: bool) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(leader)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL if force else signal.SIGTERM)


@contextlib.contextmanager
def _guard() -> Iterator[Callable[[int], object]]:
    """Start the guard, and yield the function that tells it which process group to watch."""
    if sys.platform == "win32":
        yield lambda leader: None
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD],
        cwd="/",
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **_OWN_GROUP,
    ) as guard:
        assert guard.stdin
        pipe = guard.stdin.fileno()
        try:
            yield lambda leader: os.write(pipe, b"%d\n" % leader)
        finally:
            # Two lines release the guard even if the command never started.
            guard.communicate(b"\n\n")
