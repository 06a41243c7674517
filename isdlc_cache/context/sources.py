"""The one door to source files: it checks where they really are and remembers what it saw."""

from __future__ import annotations

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator

from isdlc_cache import files, jsonfile
from isdlc_cache.context.store import signature
from isdlc_cache.errors import IsdlcError, from_os_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isdlc_cache.context.model import Index

MAX_SOURCES = 50_000
MAX_DEPTH = 100
MAX_TOTAL_CHARACTERS = 32_000_000
TRUSTED_FOLDERS = ("~/.claude/skills", "~/.agents/skills")

_CLOCK_TICK_NS = 20_000_000
_SECOND_NS = 1_000_000_000


class TooMuch(IsdlcError):
    """The sources as a whole are past a limit, so nothing is built."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


class Sources:
    """Paths are relative to the root. A bad source becomes a warning and reads as None."""

    def __init__(self, root: str, previous: Index | None = None) -> None:
        self.root = root
        self.trusted = [os.path.expanduser(folder) for folder in TRUSTED_FOLDERS]
        self.watched: dict[str, str] = {}
        self.digests: dict[str, str] = {}
        self.parsed: dict[str, list[str]] = {}
        self.warnings: list[str] = []
        self._previous = previous
        self._prefix = root + os.sep
        self._modes: dict[str, int] = {}
        self._links: set[str] = set()
        self._plain_folders = {""}
        self._characters = 0

    def warn(self, problem: object) -> None:
        message = str(problem).replace(self._prefix, "")
        if message not in self.warnings[-100:]:
            self.warnings.append(message)

    def full(self, path: str) -> str:
        return path if os.path.isabs(path) else self._prefix + path

    def watch(self, path: str) -> int:
        """Note the path's state, so that a change makes the index stale. Returns its mode."""
        if path not in self._modes:
            self.watched[path], self._modes[path] = self._inspect(path)
        return self._modes[path]

    def names(self, folder: str) -> list[str]:
        """What a folder holds, hidden names aside."""
        if not stat.S_ISDIR(self.watch(folder)):
            return []
        try:
            return sorted(name for name in os.listdir(self.full(folder)) if name[0] != ".")
        except OSError as error:
            self.warn(from_os_error(error, folder))
            return []

    def locate(self, folders: Iterable[str], name: str) -> str | None:
        """The first of `folders` to hold `name`, in any letter case."""
        for folder in folders:
            if self.watch(f"{folder}/{name}"):
                return f"{folder}/{name}"
            # `.isdlc` changes with every build, so it cannot be watched.
            for entry in self.names(folder) if folder != ".isdlc" else ():
                if entry.lower() == name.lower():
                    return f"{folder}/{entry}"
        return None

    def walk(self, top: str, leaf: str = "") -> Iterator[str]:
        """Markdown files below `top`; with `leaf`, only the topmost files of that name."""
        pending: list[tuple[str, tuple[str, ...]]] = [(top, ())]
        while pending:
            folder, followed = pending.pop()
            if leaf and folder != top and self.watch(f"{folder}/{leaf}"):
                yield f"{folder}/{leaf}"
                continue
            paths = [f"{folder}/{name}" for name in self.names(folder)]
            ending = f"/{leaf.lower()}" if leaf else ".md"
            found = [path for path in paths if path.lower().endswith(ending)]
            yield from found
            for path in reversed(() if leaf and found and folder != top else paths):
                if (chain := self._descend(path, followed)) is not None:
                    pending.append((path, chain))

    def text(self, path: str) -> str | None:
        text = self._read(path)
        self._characters += len(text or "")
        if self._characters > MAX_TOTAL_CHARACTERS:
            cause = f"the sources hold over {MAX_TOTAL_CHARACTERS:,} characters"
            raise TooMuch(cause, path=path, remedy="Narrow the globs in [[cache.extra]].")
        return text

    def json(self, path: str) -> Any:
        text = self.text(path)
        if text is not None and not text.strip():
            self.warn(f"{path}: the file is empty. Restore or delete it.")
        try:
            return jsonfile.parse(text, path) if text and text.strip() else None
        except IsdlcError as error:
            self.warn(error)
            return None

    def fields(self, path: str, parse: Callable[[str], list[str]]) -> list[str] | None:
        """What `parse` finds in a file, read again only if the file has changed."""
        self.watch(path)
        old = self._previous
        if old and path in old["parsed"] and old["watched"][path] == self.watched[path] != "?":
            if not self._admit(path):
                return None
            self.digests[path], self.parsed[path] = old["digests"][path], old["parsed"][path]
        elif (text := self._read(path)) is not None:
            self.parsed[path] = parse(text)
        return self.parsed.get(path)

    def _read(self, path: str) -> str | None:
        self.watch(path)
        if not self._admit(path):
            return None
        try:
            text = files.read_text(self.full(path))
        except IsdlcError as error:
            self.warn(error)
            return None
        self.digests[path] = digest(text)
        return text

    def _admit(self, path: str) -> bool:
        self.digests[path] = "unread"
        if len(self.digests) > MAX_SOURCES:
            cause = f"over {MAX_SOURCES:,} source files"
            raise TooMuch(cause, path=path, remedy="Remove skills or narrow [[cache.extra]].")
        return self._is_allowed(path)

    def _is_allowed(self, path: str) -> bool:
        if path not in self._links and self._is_plain(path.rpartition("/")[0]) and path[0] != "/":
            return True
        full = self.full(path)
        if any(files.is_inside(full, folder) for folder in (self.root, *self.trusted)):
            return True
        self.warn(
            f"{path}: skipped, as it really lies outside the project. To allow it, add its"
            " folder with `isdlc config set --user cache.trusted_folders`."
        )
        return False

    def _is_plain(self, folder: str) -> bool:
        """Whether no link or `..` leads to `folder`, which spares resolving each path."""
        if folder not in self._plain_folders:
            parent, _, name = folder.rpartition("/")
            if name == ".." or os.path.isabs(folder) or os.path.islink(self.full(folder)):
                return False
            if not self._is_plain(parent):
                return False
            self._plain_folders.add(folder)
        return True

    def _descend(self, path: str, followed: tuple[str, ...]) -> tuple[str, ...] | None:
        """The links followed to reach a folder, or None if the walk should not enter it."""
        try:
            mode = os.lstat(self._prefix + path).st_mode
        except OSError:
            return None
        if path.count("/") > MAX_DEPTH:
            self.warn(f"{path[:80]}…: folders nested over {MAX_DEPTH} deep. Flatten them.")
            return None
        if stat.S_ISDIR(mode):
            if path.rpartition("/")[0] in self._plain_folders:
                self._plain_folders.add(path)
            return followed
        if not stat.S_ISLNK(mode) or not stat.S_ISDIR(self.watch(path)):
            return None
        real = os.path.realpath(self.full(path))
        is_loop = real in followed or files.is_inside(os.path.dirname(self.full(path)), real)
        return (*followed, real) if not is_loop and self._is_allowed(path) else None

    def _inspect(self, path: str) -> tuple[str, int]:
        full = self.full(path)
        try:
            status = os.lstat(full)
            if stat.S_ISLNK(status.st_mode):
                self._links.add(path)
                status = os.stat(full)
        except (OSError, ValueError):
            # A dangling link counts as present, so that reading it gives a warning.
            return "", stat.S_IFLNK if path in self._links else 0
        # A second edit within one tick of the file system's clock would leave no trace.
        changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
        age = time.time_ns() - changed
        if changed % _SECOND_NS == 0 and 0 <= age < 2 * _SECOND_NS:
            return "?", status.st_mode
        if 0 <= age < _CLOCK_TICK_NS:
            time.sleep((_CLOCK_TICK_NS - age) / _SECOND_NS)
        return signature(status), status.st_mode
