"""Lets several size-limited hooks share one reply, although each is a process of its own.

Claude Code limits a hook to 10,000 characters, so we register several for one event, and it runs
them at once. The first to arrive leads: it works out every hook's output and saves them in a folder
named for the event. Each hook claims its own by creating `NAME.taken`. A hook whose output is
already taken belongs to a new event. `shortcut.sh` claims outputs in the same way.
"""

import contextlib
import os
import time
from collections.abc import Callable

from isdlc_cache.base import files, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.files import Lock, LockTimeout
from isdlc_cache.clients.events import Fields, Session, text
from isdlc_cache.context import conversations

_KEPT_SECONDS = 60
_WAIT_SECONDS = 3.6
# Just over the hooks' timeout, after which none of them can still be running.
_VALID_SECONDS = 6
# Without CLAUDE_PID, only time tells one resume from the next.
_NAMELESS_START_SECONDS = 1.5
# Files that name a hook that has led: in the shell, in the shell after the first died, in Python.
_LEADS = ("lead1", "lead2", "lead")


class Batch:
    """The hooks of one family, such as `part 1` to `part 9`, that run for one event."""

    def __init__(self, session: Session, family: str, fields: Fields, hook: str) -> None:
        self._hook = hook
        self._root = paths.find_workspace(session.opened_in)
        self._is_shared = not session.is_user_wide and os.path.isdir(f"{self._root}/.isdlc")
        process = os.environ.get("CLAUDE_PID", "")
        is_nameless_start = family == "part" and not process
        self._seconds = _NAMELESS_START_SECONDS if is_nameless_start else _VALID_SECONDS
        # `shortcut.sh` builds the same name.
        marks = [text(fields, key) for key in ("source", "agent_id", "prompt_id", "tool_use_id")]
        name = conversations.safe_name(session.id or os.urandom(8).hex(), family, process, *marks)
        self._folder = os.path.join(self._root, ".isdlc", "local", "starts", name)

    def output(self, hooks: list[str], work: Callable[[list[str]], dict[str, str]]) -> str:
        """Return this hook's output. `work` makes every hook's, given those that are alive."""
        if not self._is_shared:
            return work(hooks).get(self._hook, "")
        with contextlib.ExitStack() as stack:
            try:
                paths.local_dir(self._root, "starts")
                stack.enter_context(Lock(f"{self._folder}.lock", _WAIT_SECONDS, transient=True))
                stack.callback(self._end_lead)
                if (output := self._take()) is not None:
                    return output
                alive = self._lead(hooks)
            except LockTimeout:
                # The leader is out of time too, and says so.
                return ""
            except (OSError, IsdlcError):
                # On a full or read-only disk each hook answers alone.
                return work(hooks).get(self._hook, "")
            outputs = work(alive)
            with contextlib.suppress(OSError):
                self._save(outputs)
            return outputs.get(self._hook, "")

    def _take(self) -> str | None:
        """Claim this hook's output, or return None if no leader has saved it."""
        path = os.path.join(self._folder, self._hook)
        try:
            expiry = os.path.getmtime(os.path.join(self._folder, "expires"))
            if os.path.islink(self._folder) or not 0 < expiry - time.time() < _KEPT_SECONDS:
                return None
            os.close(os.open(f"{path}.taken", os.O_CREAT | os.O_EXCL, 0o666))
        except OSError:
            return None
        return files.read_bytes(path).decode() if os.path.exists(path) else ""

    def _lead(self, hooks: list[str]) -> list[str]:
        """Become the leader, and return the hooks that are alive: all but earlier leaders."""
        marks = [f"{self._folder}.{name}" for name in _LEADS]
        dead = {files.read_text(mark).strip() for mark in marks if os.path.isfile(mark)}
        with open(marks[-1], "w", encoding="utf-8", opener=files.open_own) as mark:
            mark.write(self._hook)
        return [name for name in hooks if name == self._hook or name not in dead]

    def _save(self, outputs: dict[str, str]) -> None:
        draft = f"{self._folder}.{os.urandom(4).hex()}"
        os.mkdir(draft)
        contents = {name: output for name, output in outputs.items() if output}
        contents |= {f"{self._hook}.taken": "", "expires": ""}
        for name, content in contents.items():
            with open(os.path.join(draft, name), "wb") as file:
                file.write(content.encode(errors="replace"))
        expiry = time.time() + self._seconds
        os.utime(os.path.join(draft, "expires"), (expiry, expiry))
        if os.path.lexists(self._folder):
            # Moved before it is emptied, so that no hook claims from half a folder.
            os.rename(self._folder, f"{draft}.old")
        os.rename(draft, self._folder)
        self._prune()

    def _end_lead(self) -> None:
        """Tell the hooks that wait in `shortcut.sh` that no leader is at work."""
        for name in (*_LEADS, "pipe1", "pipe2"):
            with contextlib.suppress(OSError):
                os.unlink(f"{self._folder}.{name}")

    def _prune(self) -> None:
        for entry in list(os.scandir(os.path.dirname(self._folder))):
            # A later batch removes whatever is still in use now.
            with contextlib.suppress(OSError):
                age = time.time() - entry.stat(follow_symlinks=False).st_mtime
                if age > _KEPT_SECONDS or entry.name.endswith(".old"):
                    conversations.discard(entry.path)
