"""Runs a client cut off from the network, and from the user's keys and settings."""

import ctypes
import multiprocessing
import os
import re
import shutil
import socket
import struct
import sys
import tempfile
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from isdlc_cache.base import processes
from isdlc_cache.base.errors import IsdlcError

T = TypeVar("T")

_INHERITED = ("PATH", "SYSTEMROOT", "COMSPEC")
_NO_UPDATES = {"DISABLE_AUTOUPDATER": "1", "COPILOT_AUTO_UPDATE": "false"}
_NEW_NETWORK, _NEW_USER = 0x40000000, 0x10000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


class _NoNamespace(Exception):
    """The system refused to create a network namespace, so no work was done."""


def run(work: Callable[[], T]) -> T:
    """Call `work` with no network but loopback, where the system allows that.

    It may run in a forked process, so only its result comes back.
    """
    if sys.platform != "linux":
        return work()
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=_work_offline, args=(work, sender), daemon=True)
    worker.start()
    sender.close()
    with receiver:
        outcome: T | Exception = receiver.recv()
    worker.join()
    if isinstance(outcome, _NoNamespace):
        return work()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def is_cut_off() -> bool:
    """Return whether loopback is this process's only network."""
    return sys.platform == "linux" and [name for _, name in socket.if_nameindex()] == ["lo"]


def environment(home: Path) -> dict[str, str]:
    """Build an environment from nothing, so that it has no key or endpoint of the user's."""
    (home / "tmp").mkdir(exist_ok=True)
    kept = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return kept | {"HOME": str(home), "USERPROFILE": str(home), "TMPDIR": str(home / "tmp")}


def find_program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise IsdlcError(f"`{name}` is not on PATH", remedy="Install it.")
    return path


def version_of(name: str) -> str:
    """Return a client's version, such as `2.1.358`, asking it offline and in an empty home."""
    command = [find_program(name), "--version"]
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as home:
        env = environment(Path(home)) | _NO_UPDATES
        printed = run(lambda: processes.run(command, cwd=home, env=env, timeout=60).stdout)
    match = re.search(rb"\d+\.\d+\.\d+", printed)
    if not match:
        raise IsdlcError(f"`{name} --version` gave no version", remedy="Reinstall it.")
    return match[0].decode()


def _work_offline(work: Callable[[], object], sender: Connection) -> None:
    try:
        _leave_network()
    except OSError:
        sender.send(_NoNamespace())
        return
    try:
        sender.send(work())
    except IsdlcError as error:
        sender.send(error)
    except KeyboardInterrupt:
        # The parent was interrupted too, and reports it.
        return
    except Exception:
        sender.send(RuntimeError(traceback.format_exc()))


def _leave_network() -> None:
    # Windows has no such module.
    import fcntl

    user, group = os.geteuid(), os.getegid()
    # `os.unshare` came with Python 3.12.
    unshare = ctypes.CDLL(None).unshare
    if unshare(_NEW_NETWORK) != 0:
        if unshare(_NEW_USER | _NEW_NETWORK) != 0:
            raise PermissionError
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
