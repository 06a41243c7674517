"""Track which project files a function reads while it runs, through Python's audit events."""

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Iterator
from typing import Any

from isdlc_cache.stages import keys
from isdlc_cache.stages.store import FOLDER
from isdlc_cache.system import stamps

_NOT_THE_PROJECTS = ("__pycache__", "site-packages", FOLDER)


class Watch:
    def __init__(self, root: str) -> None:
        self._root = root
        self._read: dict[str, str] = {}
        self._written: set[str] = set()

    def note(self, path: str, flags: int) -> None:
        if "__pycache__" in path and not flags & os.O_WRONLY:
            # The function imports a module, so its source file counts.
            path = importlib.util.source_from_cache(path)
        name = keys.name_of(self._root, path)
        if os.path.isabs(name) or any(folder in name for folder in _NOT_THE_PROJECTS):
            return
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._written.add(name)
        elif not os.path.isdir(path):
            self._read.setdefault(name, stamps.current(path))

    def sources(self) -> dict[str, str]:
        """Return the files that were read but not written or deleted, with their stamps then."""
        sources = {}
        for name, stamp in list(self._read.items()):
            is_deleted = stamp and not os.path.exists(os.path.join(self._root, name))
            if name not in self._written and not is_deleted:
                sources[name] = stamp
        return sources


_watches: list[Watch] = []


@contextlib.contextmanager
def watching(root: str) -> Iterator[Watch]:
    """Track the files opened by every thread, since the function may hand work to others."""
    _listen()
    watch = Watch(root)
    _watches.append(watch)
    try:
        yield watch
    finally:
        _watches.remove(watch)


@functools.cache
def _listen() -> None:
    # An audit hook cannot be removed, so one serves the whole process.
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _watches or isinstance(arguments[0], int):
        return
    # An error here would fail the user's own `open`.
    with contextlib.suppress(OSError, ValueError, TypeError):
        path = os.path.join(os.getcwd(), os.fsdecode(arguments[0]))
        for watch in list(_watches):
            watch.note(path, arguments[2])
