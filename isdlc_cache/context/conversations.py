"""Records what each running conversation has been sent, since its transcript is written late."""

import contextlib
import os
import re
import time

from isdlc_cache.base import files, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import local_dir
from isdlc_cache.base.text import canonical

_MOST_KEPT = 200
_FORKABLE = 20
# A subagent starts right after its call, unless the call was refused.
_CALL_SECONDS = 30


def safe_name(*words: str) -> str:
    """Make a file name from the client's identifiers, whatever characters they contain."""
    return ".".join(re.sub(r"[^\w-]", "_", word[:80], flags=re.ASCII) for word in words)


class Conversation:
    """A session's main conversation, or one of its subagents. Its record may be lost."""

    def __init__(self, root: str, session: str, agent_id: str = "") -> None:
        self._root = root
        self._session = session
        self._folder = os.path.join(root, ".isdlc", "local", "sent")
        self._path = os.path.join(self._folder, safe_name(session, agent_id))

    def already_sent(self) -> list[str] | None:
        """Return our texts since the last compaction, oldest first. None means no record."""
        return _load(self._path)

    def of_other_sessions(self) -> list[list[str]]:
        """Return what the latest conversations were sent. A fork comes from one of them."""
        with contextlib.suppress(OSError):
            mains = [entry for entry in os.scandir(self._folder) if entry.name.endswith(".")]
            mains.sort(key=lambda entry: entry.stat().st_mtime)
            return [_load(entry.path) or [] for entry in mains[-_FORKABLE:]]
        return []

    def record(self, sent: list[str]) -> None:
        self._save(self._path, sent)

    def claim(self, key: str) -> bool:
        """Return True only to the first hook that claims `key`, even if several run at once."""
        try:
            local_dir(self._root, "sent")
            os.close(os.open(self._mark(key), os.O_CREAT | os.O_EXCL, 0o666))
        except (OSError, IsdlcError):
            return False
        return True

    def release(self, key: str) -> None:
        files.remove(self._mark(key))

    def _mark(self, key: str) -> str:
        return os.path.join(self._folder, safe_name(self._session, "served", key))

    def note_call(self, agent: str, prompt: str) -> None:
        """Note that the subagent that is about to start has its brief in its prompt.

        `shortcut.sh` claims these notes too. For its sake a note's name ends with the agent as
        it was spelt, and a note's time is its expiry.
        """
        name = safe_name(self._session, "call", canonical(agent), os.urandom(4).hex(), agent)
        path, expiry = os.path.join(self._folder, name), time.time() + _CALL_SECONDS
        self._save(path, [prompt])
        with contextlib.suppress(OSError):
            os.utime(path, (expiry, expiry))

    def claim_call(self, agent: str) -> bool:
        """Take a note that `note_call` left for this agent. Return whether there was one."""
        prefix = safe_name(self._session, "call", agent, "")
        with contextlib.suppress(OSError, IsdlcError):
            for entry in list(os.scandir(local_dir(self._root, "sent"))):
                if entry.name.startswith(prefix) and self._claim(entry):
                    return True
        return False

    def note_call_without_brief(self, agent: str, prompt: str) -> None:
        """Keep the prompt of a call whose brief is to be sent when the subagent starts."""
        name = safe_name(self._session, "prompt", agent, os.urandom(4).hex())
        self._save(os.path.join(self._folder, name), [prompt])

    def claim_prompts(self, agent: str) -> list[str]:
        """Return the prompts that this subagent may have been called with, the likeliest first.

        The client does not say which call started it, so calls made together all count.
        """
        prefix = safe_name(self._session, "prompt", agent, "")
        with contextlib.suppress(OSError, IsdlcError):
            folder = local_dir(self._root, "sent")
            paths = [entry.path for entry in os.scandir(folder) if entry.name.startswith(prefix)]
            notes = sorted((os.path.getmtime(path), path) for path in paths)
            for called, path in notes:
                if called > time.time() - _CALL_SECONDS and self.claim(path[-8:]):
                    # Its time now says until when the call was waiting.
                    os.utime(path)
                    together = [_load(other) for when, other in notes if when >= called]
                    return [note[0] for note in together if note]
        return []

    def _claim(self, entry: os.DirEntry[str]) -> bool:
        try:
            if entry.stat().st_mtime < time.time():
                return False
            os.replace(entry.path, self._path)
        except FileNotFoundError:
            # A subagent of the same type was quicker.
            return False
        return True

    def _save(self, path: str, sent: list[str]) -> None:
        # Without a record something may be sent twice, which is no reason to fail.
        with contextlib.suppress(OSError, IsdlcError):
            entries = list(os.scandir(local_dir(self._root, "sent")))
            signing.save(path, {"texts": sent}, inside=self._root)
            if len(entries) > _MOST_KEPT:
                entries.sort(key=lambda entry: entry.stat(follow_symlinks=False).st_mtime)
                for entry in entries[: _MOST_KEPT // 2]:
                    files.remove(entry.path)


def _load(path: str) -> list[str] | None:
    stored = signing.load(path)
    return stored["texts"] if isinstance(stored, dict) else None


def forget(root: str, session: str) -> None:
    """Remove all that the hooks kept about a session."""
    for name in ("sent", "starts", "touched"):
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
