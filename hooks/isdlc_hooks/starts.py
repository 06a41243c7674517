"""Pins all parts of one start to one version, although each is printed by its own process.

The first hook to arrive lays out every part in a folder named for the session. Each hook then
claims its own by creating `N.taken`. A part already taken means that a new start has begun.
`shortcut.sh` claims parts in the same way.
"""

import os
import time

from isdlc_cache import files
from isdlc_cache.locks import Lock
from isdlc_cache.project import local_dir

# Just over the hooks' timeout, after which no hook of that start can still be running.
_LIFETIME = 6
_KEPT_SECONDS = 60


class Start:
    def __init__(self, root: str, session: str) -> None:
        self._root = root
        self._all = os.path.join(root, ".isdlc", "local", "starts")
        self._folder = os.path.join(self._all, session)

    def take(self, number: int) -> str | None:
        """This hook's output, or None if its start has not been laid out."""
        path = os.path.join(self._folder, str(number))
        try:
            if os.path.getmtime(os.path.join(self._folder, "expires")) < time.time():
                return None
            os.close(os.open(f"{path}.taken", os.O_CREAT | os.O_EXCL, 0o666))
            return files.read_bytes(path).decode() if os.path.exists(path) else ""
        except OSError:
            return None

    def begin(self, outputs: dict[int, str], number: int) -> str:
        """Lay out `outputs`, unless another hook just has, and take this hook's own."""
        local_dir(self._root, "starts")
        with Lock(f"{self._all}.lock", timeout=0.4):
            if (output := self.take(number)) is not None:
                return output
            draft = f"{self._folder}.{os.urandom(4).hex()}"
            os.mkdir(draft)
            for name, text in [*outputs.items(), (f"{number}.taken", ""), ("expires", "")]:
                with open(os.path.join(draft, str(name)), "wb") as file:
                    file.write(text.encode(errors="replace"))
            os.utime(os.path.join(draft, "expires"), (time.time() + _LIFETIME,) * 2)
            if os.path.exists(self._folder):
                # Moved before it is emptied, so that no hook claims a part of half a folder.
                os.rename(self._folder, f"{draft}.old")
            os.rename(draft, self._folder)
            self.release(os.path.basename(self._folder))
            self._prune()
        return outputs.get(number, "")

    def release(self, session: str) -> None:
        """Tell the hooks that wait in `shortcut.sh` to stop waiting."""
        files.remove(os.path.join(self._all, f"{session}.leader"))

    def _prune(self) -> None:
        for entry in list(os.scandir(self._all)):
            try:
                is_old = entry.stat().st_mtime < time.time() - _KEPT_SECONDS
                if entry.is_dir(follow_symlinks=False) and (is_old or entry.name.endswith(".old")):
                    for name in os.listdir(entry.path):
                        os.unlink(os.path.join(entry.path, name))
                    os.rmdir(entry.path)
                elif is_old:
                    os.unlink(entry.path)
            except OSError:
                # In use after all; a later start removes it.
                continue
