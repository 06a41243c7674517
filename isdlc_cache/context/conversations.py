"""Records what each running conversation has been sent, since its transcript is written late.

A lost record means only that something is sent twice, so nothing here fails on a read-only disk.
"""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Sequence

from isdlc_cache.base import files, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import local_dir
from isdlc_cache.base.text import canonical
from isdlc_cache.context.markers import checksum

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
        self._touches = ("touched", safe_name(session, agent_id, "marks"))

    def already_sent(self) -> list[str] | None:
        """Return our texts since the last compaction, oldest first. None means no record."""
        return _load(self._path)

    def of_other_sessions(self) -> list[list[str]]:
        """Return what the latest conversations were sent. A fork comes from one of them."""
        mains = [path for path in self._oldest_first("sent") if path.endswith(".")]
        return [_load(path) or [] for path in mains[-_FORKABLE:]]

    def record(self, sent: Sequence[str], path: str = "") -> None:
        with contextlib.suppress(OSError, IsdlcError):
            self._prune("sent")
            signing.save(path or self._path, {"texts": sent}, inside=self._root)

    def claim(self, key: str) -> bool:
        """Return True only to the first hook that claims `key`, even if several run at once."""
        return bool(self._create("sent", safe_name(self._session, "served", key)))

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
                return [prompt for note in notes[position:] for prompt in _load(note) or ()]
        return []

    def touch(self, key: str) -> bool:
        """Claim a folder or its instructions, as `claim` does, until `forget_touches`."""
        return self._create(*self._touches, checksum(key)) is not False

    def has_touched(self, key: str) -> bool:
        return os.path.exists(self._local(*self._touches, checksum(key)))

    def forget_touches(self) -> None:
        if os.path.isdir(self._local(*self._touches)):
            with contextlib.suppress(OSError, IsdlcError):
                discard(local_dir(self._root, *self._touches))

    def save_pending(self, lines: str) -> None:
        """Save the list by which `shortcut-codex.sh` decides whether a tool call needs Python."""
        with contextlib.suppress(OSError, IsdlcError):
            self._prune("touched")
            path = os.path.join(local_dir(self._root, *self._touches), "pending")
            data = lines.encode()
            files.write_atomic(path, data, inside=self._root, durable=False, follow_link=False)

    def _local(self, *names: str) -> str:
        return os.path.join(self._root, ".isdlc", "local", *names)

    def _file(self, *words: str) -> str:
        return self._local("sent", safe_name(self._session, *words))

    def _create(self, *names: str) -> bool | None:
        """Create a file. Return False if it exists, and None if it cannot be written."""
        try:
            local_dir(self._root, *names[:-1])
            os.close(os.open(self._local(*names), os.O_CREAT | os.O_EXCL, 0o666))
        except FileExistsError:
            return False
        except (OSError, IsdlcError):
            return None
        return True

    def _notes(self, kind: str, agent: str) -> list[str]:
        prefix = self._file(kind, canonical(agent), "")
        return [path for path in self._oldest_first("sent", time.time()) if path.startswith(prefix)]

    def _oldest_first(self, folder: str, since: float = 0) -> list[str]:
        times = {}
        with contextlib.suppress(OSError, IsdlcError):
            for entry in list(os.scandir(local_dir(self._root, folder))):
                # Another hook may just have moved it.
                with contextlib.suppress(FileNotFoundError):
                    times[entry.path] = entry.stat(follow_symlinks=False).st_mtime
        return sorted((path for path in times if times[path] >= since), key=times.__getitem__)

    def _prune(self, folder: str) -> None:
        if len(os.listdir(local_dir(self._root, folder))) > _MOST_KEPT:
            for path in self._oldest_first(folder)[: _MOST_KEPT // 2]:
                discard(path)


def safe_name(*words: str) -> str:
    """Make a file name from the client's identifiers, whatever characters they contain."""
    return ".".join(re.sub(r"[^\w-]", "_", word[:80], flags=re.ASCII) for word in words)


def forget(root: str, session: str) -> None:
    """Remove all that the hooks kept about a session."""
    for name in ("sent", "starts", "touched"):
        folder = os.path.join(root, ".isdlc", "local", name)
        if os.path.isdir(folder) and files.is_inside(folder, root):
            for entry in list(os.scandir(folder)):
                if entry.name.startswith(safe_name(session, "")):
                    discard(entry.path)


def discard(path: str) -> None:
    """Remove a file, a link or a folder."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        files.remove(path)


def _load(path: str) -> list[str] | None:
    stored = signing.load(path)
    return stored["texts"] if isinstance(stored, dict) else None


def _renew(note: str) -> None:
    expiry = time.time() + _CALL_SECONDS
    with contextlib.suppress(OSError):
        os.utime(note, (expiry, expiry))
