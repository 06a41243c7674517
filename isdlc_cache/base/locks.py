"""A lock between processes, which the system frees when its holder dies.

`filelock` does the same, but importing it takes longer than a whole hook may.
"""

import os
import sys
import time

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.files import StrPath

if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

else:
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


class LockTimeout(IsdlcError):
    """Another process held the lock for the whole wait."""


class Lock:
    """`with Lock(path):` waits its turn. A folder that cannot be written raises `OSError`.

    A `transient` lock removes its file, for names that are seldom used twice.
    """

    def __init__(self, path: StrPath, timeout: float | None = 60, transient: bool = False) -> None:
        # Windows cannot remove an open file.
        self.transient = transient and sys.platform != "win32"
        self.path = os.fspath(path)
        self.timeout = timeout
        self._descriptor = -1

    def __enter__(self) -> None:
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        while True:
            self._descriptor = files.open_own(self.path, os.O_RDWR | os.O_CREAT)
            try:
                self._wait()
            except BaseException:
                os.close(self._descriptor)
                raise
            if not self.transient or self._is_current():
                return
            os.close(self._descriptor)

    def __exit__(self, *exception: object) -> None:
        try:
            if self.transient and self._is_current():
                os.unlink(self.path)
        finally:
            os.close(self._descriptor)

    def _is_current(self) -> bool:
        """Return False if the last holder removed the file that we waited on."""
        try:
            return os.path.samestat(os.fstat(self._descriptor), os.stat(self.path))
        except FileNotFoundError:
            return False

    def _wait(self) -> None:
        started = time.monotonic()
        while not _try_lock(self._descriptor):
            waited = time.monotonic() - started
            if self.timeout is not None and waited >= self.timeout:
                remedy = "Try again when it has finished."
                raise LockTimeout("held by another isdlc process", path=self.path, remedy=remedy)
            time.sleep(min(0.05, 0.002 + waited / 10))
