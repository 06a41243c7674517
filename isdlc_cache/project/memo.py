"""Keep a computed result on disk until one of the files that it came from changes."""

import contextlib
import json
import os
import zlib
from typing import Any

from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import signing
from isdlc_cache.project.paths import Layout
from isdlc_cache.system import stamps


class Memo:
    """One signed file at `path` that holds a result and the stamps of its source files.

    `root` is the project folder: relative source paths start there. `path` must really lie in
    `inside`, which defaults to `root`. `key` is any other JSON value that the result depends on.
    """

    def __init__(self, path: str, root: str, *, key: object = None, inside: str = "") -> None:
        self._path = path
        self._root = root
        self._key = json.dumps([root, key])
        self._inside = inside or root

    def load(self) -> Any:
        """Return the saved result, or None if there is none or a source file has changed."""
        record = signing.load(self._path)
        if not isinstance(record, dict) or record.get("key") != self._key:
            return None
        return record["result"] if stamps.are_unchanged(self._root, record["sources"]) else None

    def save(self, result: object, sources: dict[str, str]) -> None:
        """Save a JSON value. A failure is ignored, because the result can be computed again.

        `sources` maps each path to its `stamps.record`, taken before the file was read.
        """
        record = {"key": self._key, "sources": sources, "result": result}
        with contextlib.suppress(OSError, IsdlcError):
            signing.save(self._path, record, inside=self._inside)


def local_path(layout: Layout, name: str) -> str:
    """Return where a generated file is kept. Each project of a monorepo has its own."""
    selection = f"{layout.member}{layout.problem or ''}".encode(errors="replace")
    suffix = f"-{zlib.crc32(selection):08x}" if selection else ""
    return os.path.join(layout.root, ".isdlc", "local", f"{name}{suffix}")
