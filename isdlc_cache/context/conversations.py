"""Records what each running conversation has been sent, since its transcript is written late.

A lost record means only that something is sent twice, so nothing here fails on a read-only disk.
"""

import contextlib
import os
import re
import time
from collections.abc import Iterator, Sequence

from isdlc_cache.base import files, paths, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import canonical

_MOST_KEPT = 200
_FORKABLE = 20
# A subagent starts right after its call, unless the call was refused.
_CALL_SECONDS = 30


class Conversation:
    """A session's main conversation, or one of its subagents."""

    def __init__(self, root: str, session: str, agent_id: str = "") -> None:
        self._root = root
        self._session = session
        self._path = self._file(agent_id)

    def already_sent(self) -> list[str] | None:
        """Return our texts since the last compaction, oldest first. None means no record."""
        sent: list[str] | None = signing.load(self._path)
        return sent

    def of_other_sessions(self) -> list[list[str]]:
        """Return what the latest conversations were sent. A fork comes from one of them."""
        mains = [path for path in self._oldest_first() if path.endswith(".")]
        return [signing.load(path) or [] for path in mains[-_FORKABLE:]]

    def record(self, sent: Sequence[str], path: str = "") -> None:
        with contextlib.suppress(OSError, IsdlcError):
            if len(os.listdir(paths.local_dir(self._root, "sent"))) > _MOST_KEPT:
                for old in self._oldest_first()[: _MOST_KEPT // 2]:
                    files.remove(old)
            signing.save(path or self._path, sent, inside=self._root)

    def claim(self, key: str) -> bool:
        """Return True only to the first hook that claims `key`, even if several run at once."""
        try:
            paths.local_dir(self._root, "sent")
            os.close(os.open(self._file("served", key), os.O_CREAT | os.O_EXCL, 0o666))
        except (OSError, IsdlcError):
            return False
        return True

    def release(self, key: str) -> None:
        files.remove(self._file("served", key))

    def note_call(self, agent: str, prompt: str, *, has_brief: bool) -> None:
        """Leave the prompt of a call for the subagent that is about to start.

        `shortcut.sh` claims these notes too. For its sake a note's name ends with the agent as
        it was spelt, and a note's time is its expiry.
        """
        kind = "call" if has_brief else "prompt"
        path = self._file(kind, canonical(agent), os.urandom(4).hex(), agent)
        self.record([prompt], path)
        _renew(path)

    def claim_brief(self, agent: str) -> bool:
        """Take the note of a call that had its brief. Return whether there was one."""
        for path in self._notes("call", agent):
            # A subagent of the same type may be quicker.
            with contextlib.suppress(FileNotFoundError):
                os.replace(path, self._path)
                return True
        return False

    def claim_prompts(self, agent: str) -> list[str]:
        """Return the prompts that this subagent may have been called with, the likeliest first.

        The client does not say which call started it, so all that waited together with it count.
        """
        notes = self._notes("prompt", agent)
        for position, path in enumerate(notes):
            if self.claim(path.split(".")[-2]):
                # It now counts as waiting for the calls that were made up to this moment.
                _renew(path)
                return ["".join(signing.load(note) or ()) for note in notes[position:]]
        return []

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Take turns with the hooks of other tools that end at the same moment."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError, IsdlcError):
                paths.local_dir(self._root, "sent")
                stack.enter_context(files.Lock(f"{self._path}.lock", 2, transient=True))
            yield

    def waiting(self) -> dict[str, str] | None:
        """Return the folder of each instruction file that is still to come, or None if unknown."""
        stored: dict[str, str] | None = signing.load(f"{self._path}.waiting")
        return stored

    def keep_waiting(self, folders: dict[str, str] | None) -> None:
        # `shortcut-codex.sh` starts Python only for a tool call that has all the words of a line.
        lines = set()
        for folder in (folders or {}).values():
            lines.add(" ".join(re.findall("[A-Za-z0-9]+", folder)).encode() + b"\n")
        with contextlib.suppress(OSError, IsdlcError):
            signing.save(f"{self._path}.waiting", folders, inside=self._root)
            path = f"{self._path}.pending"
            files.write_atomic(path, lines, inside=self._root, durable=False, follow_link=False)

    def _file(self, *words: str) -> str:
        return os.path.join(self._root, ".isdlc", "local", "sent", safe_name(self._session, *words))

    def _notes(self, kind: str, agent: str) -> list[str]:
        prefix = self._file(kind, canonical(agent), "")
        return [path for path in self._oldest_first(time.time()) if path.startswith(prefix)]

    def _oldest_first(self, since: float = 0) -> list[str]:
        times = {}
        with contextlib.suppress(OSError, IsdlcError):
            for entry in list(os.scandir(paths.local_dir(self._root, "sent"))):
                # Another hook may just have moved it.
                with contextlib.suppress(FileNotFoundError):
                    times[entry.path] = entry.stat(follow_symlinks=False).st_mtime
        return sorted((path for path in times if times[path] >= since), key=times.__getitem__)


def safe_name(*words: str) -> str:
    """Make a file name from the client's identifiers, whatever characters they contain."""
    return ".".join(re.sub(r"[^\w-]", "_", word[:80], flags=re.ASCII) for word in words)


def forget(root: str, session: str) -> None:
    """Remove all that the hooks kept about a session."""
    for name in ("sent", "starts"):
        folder = os.path.join(root, ".isdlc", "local", name)
        if os.path.isdir(folder) and files.is_inside(folder, root):
            for entry in list(os.scandir(folder)):
                if entry.name.startswith(safe_name(session, "")):
                    discard(entry.path)


def discard(path: str) -> None:
    """Remove a file, a link or a folder of plain files."""
    if os.path.isdir(path) and not os.path.islink(path):
        for name in os.listdir(path):
            files.remove(os.path.join(path, name))
        os.rmdir(path)
    else:
        files.remove(path)


def _renew(note: str) -> None:
    expiry = time.time() + _CALL_SECONDS
    with contextlib.suppress(OSError):
        os.utime(note, (expiry, expiry))
