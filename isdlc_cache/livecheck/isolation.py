"""Does a piece of work in a process that has no network but loopback, where the system can."""

import ctypes
import multiprocessing
import os
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from isdlc_cache.errors import IsdlcError

T = TypeVar("T")

_NEW_NETWORK, _NEW_USER = 0x40000000, 0x10000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


class _NoNamespace(Exception):
    """The system refused one, before any work was done."""


def run(work: Callable[[], T]) -> T:
    """The work may be done in a fork, so its result is all that comes back."""
    if sys.platform != "linux":
        return work()
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=_work_apart, args=(work, sender), daemon=True)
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
    """Whether this process has only loopback."""
    return sys.platform == "linux" and [name for _, name in socket.if_nameindex()] == ["lo"]


def _work_apart(work: Callable[[], object], sender: Connection) -> None:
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
        # The parent has had it too.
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
