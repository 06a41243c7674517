"""Child processes that never outlive a timeout or their parent, and ones meant to."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from isdlc_cache.errors import IsdlcError
from isdlc_cache.system.files import StrPath

# Its input ends without a line only when the system has closed it for a process that died.
_GUARD = 'read -r line || { kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"; }'


class ProcessTimeout(IsdlcError):
    """A child was stopped because its time ran out."""


def run(
    command: Sequence[str],
    *,
    cwd: StrPath,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
    capture_stderr: bool = True,
) -> subprocess.CompletedProcess[bytes]:
    """Run a command in a process group of its own, and end the whole group if cut short."""
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if capture_stderr else None,
        **own_group(),
    ) as child:
        try:
            with guarded(child.pid):
                stdout, stderr = child.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            end_group(child)
            cause = f"{os.path.basename(command[0])} was stopped after {timeout:g} seconds"
            raise ProcessTimeout(cause, remedy="Allow it more time.") from None
        except BaseException:
            end_group(child)
            raise
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr or b"")


@contextlib.contextmanager
def guarded(leader: int) -> Iterator[None]:
    """End the group even if this process is killed outright, and so can do nothing itself."""
    if sys.platform == "win32":
        yield
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "guard", str(leader)],
        cwd="/",
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **own_group(),
    ) as guard:
        try:
            yield
        finally:
            guard.communicate(b"\n")


def detach(command: Sequence[str], *, cwd: StrPath, env: Mapping[str, str] | None = None) -> int:
    """Start a command that goes on after this process, and return its id."""
    nowhere = subprocess.DEVNULL
    streams: dict[str, Any] = {"stdin": nowhere, "stdout": nowhere, "stderr": nowhere}
    return subprocess.Popen(command, cwd=cwd, env=env, **streams, **own_group()).pid


def own_group() -> dict[str, Any]:
    """The `Popen` arguments that give a child its own process group."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def end_group(child: "subprocess.Popen[bytes]") -> None:
    """Ask a group to stop, so that it can end its own children, then insist."""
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
