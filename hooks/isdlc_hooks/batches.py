"""Lets several capped hooks share one answer, although each is a process of its own.

The first to arrive works out every hook's output and lays it out in a folder named for the
occasion. Each hook then claims its own by creating `NAME.taken`. One that finds its output already
taken knows that a new occasion has begun. `shortcut.sh` claims outputs in the same way.
"""

import contextlib
import os
import time
from collections.abc import Callable

from isdlc_cache.clients.events import Event
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import conversations
from isdlc_cache.project.root import local_dir
from isdlc_cache.system import files
from isdlc_cache.system.locks import Lock, LockTimeout

_KEPT_SECONDS = 60
_WAIT_SECONDS = 3.6
# Each holds the name of a hook that has led: in the shell, in the shell after a death, in Python.
_LEADS = ("lead1", "lead2", "lead")


def share(event: Event, work: Callable[[list[str]], dict[str, str]]) -> str:
    """This hook's output. `work` gives every hook's, given the names of those that are alive."""
    with contextlib.ExitStack() as held:
        try:
            batch = _Batch(local_dir(event.opened_in, "starts"), event)
            held.enter_context(Lock(f"{batch.folder}.lock", _WAIT_SECONDS, transient=True))
            held.callback(batch.dismiss)
            if (output := batch.take()) is not None:
                return output
            carriers = batch.lead()
        except LockTimeout:
            # The leader is out of time too, and says so.
            return ""
        except (OSError, IsdlcError):
            # On a full or read-only disk each hook answers alone.
            return work(list(event.carriers)).get(event.hook, "")
        outputs = work(carriers)
        with contextlib.suppress(OSError):
            batch.lay_out(outputs)
        return outputs.get(event.hook, "")


class _Batch:
    def __init__(self, home: str, event: Event) -> None:
        self._home = home
        self._event = event
        self.folder = os.path.join(home, event.batch)

    def take(self) -> str | None:
        """This hook's output, or None if it has not been laid out."""
        path = os.path.join(self.folder, self._event.hook)
        try:
            expiry = os.path.getmtime(os.path.join(self.folder, "expires"))
            if os.path.islink(self.folder) or not 0 < expiry - time.time() < _KEPT_SECONDS:
                return None
            os.close(os.open(f"{path}.taken", os.O_CREAT | os.O_EXCL, 0o666))
        except OSError:
            return None
        return files.read_bytes(path).decode() if os.path.exists(path) else ""

    def lead(self) -> list[str]:
        """The hooks that can carry something: all but a leader that has died."""
        marks = [f"{self.folder}.{name}" for name in _LEADS]
        dead = {files.read_text(mark).strip() for mark in marks if os.path.isfile(mark)}
        with open(marks[-1], "w", encoding="utf-8", opener=files.open_own) as mark:
            mark.write(self._event.hook)
        return [
            name for name in self._event.carriers if name == self._event.hook or name not in dead
        ]

    def lay_out(self, outputs: dict[str, str]) -> None:
        draft = f"{self.folder}.{os.urandom(4).hex()}"
        os.mkdir(draft)
        contents = {name: text for name, text in outputs.items() if text}
        contents |= {f"{self._event.hook}.taken": "", "expires": ""}
        for name, text in contents.items():
            with open(os.path.join(draft, name), "wb") as file:
                file.write(text.encode(errors="replace"))
        expiry = time.time() + self._event.batch_seconds
        os.utime(os.path.join(draft, "expires"), (expiry, expiry))
        if os.path.lexists(self.folder):
            # Moved before it is emptied, so that no hook claims from half a folder.
            os.rename(self.folder, f"{draft}.old")
        os.rename(draft, self.folder)
        self._prune()

    def dismiss(self) -> None:
        """Tell the hooks that wait in `shortcut.sh` that no leader is at work."""
        for name in (*_LEADS, "pipe1", "pipe2"):
            with contextlib.suppress(OSError):
                os.unlink(f"{self.folder}.{name}")

    def _prune(self) -> None:
        for entry in list(os.scandir(self._home)):
            # What is in use after all is removed by a later batch.
            with contextlib.suppress(OSError):
                age = time.time() - entry.stat(follow_symlinks=False).st_mtime
                if age > _KEPT_SECONDS or entry.name.endswith(".old"):
                    conversations.discard(entry.path)
