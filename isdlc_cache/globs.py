"""Globs that can tell which paths decided their result."""

from __future__ import annotations

import os

from isdlc_cache import files
from isdlc_cache.errors import IsdlcError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

MAX_MATCHES = 50_000
MAX_DEPTH = 100


def expand(root: str, pattern: str, visit: Callable[[str], object] = bool) -> list[str]:
    """The files that match, sorted, as paths from `root` with forward slashes.

    `**` spans folders, a folder stands for every file below it, and wildcards pass over
    hidden names, as in a shell. `visit` is told of each path before it is consulted.
    """
    pattern = os.path.expanduser(pattern).replace("\\", "/")
    start = "/" if pattern.startswith("/") else ""
    segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
    found: set[str] = set()
    for path in _Walk(root, visit).match(start, segments, ()):
        found.add(path)
        if len(found) > MAX_MATCHES:
            cause = f"'{pattern}' matches over {MAX_MATCHES:,} files"
            raise IsdlcError(cause, remedy="Use a narrower glob.")
    return sorted(found)


class _Walk:
    def __init__(self, root: str, visit: Callable[[str], object]) -> None:
        self.root = root
        self.visit = visit

    def match(self, path: str, segments: list[str], above: tuple[str, ...]) -> Iterator[str]:
        full = os.path.join(self.root, path)
        self.visit(path)
        if not os.path.isdir(full):
            if os.path.isfile(full) and segments in ([], ["**"]):
                yield path
            return
        prefix = path if path.endswith("/") or not path else path + "/"
        head, *rest = segments or ["**"]
        if head != "**":
            for name in self._names(full, head):
                yield from self.match(prefix + name, rest, above)
            return
        real = os.path.realpath(full)
        if real in above:
            return
        if len(above) > MAX_DEPTH:
            cause = f"folders nested over {MAX_DEPTH} deep"
            raise IsdlcError(cause, path=above[0], remedy="Use a narrower glob.")
        if rest:
            yield from self.match(path, rest, above)
        for name in self._names(full, "*"):
            if not rest or os.path.isdir(os.path.join(full, name)):
                yield from self.match(prefix + name, ["**", *rest], (*above, real))

    def _names(self, folder: str, segment: str) -> list[str]:
        if not any(mark in segment for mark in "*?["):
            return [
                segment if segment == ".." else os.path.basename(files.find_file(folder, segment))
            ]
        from fnmatch import fnmatchcase

        shown = (n for n in os.listdir(folder) if segment[0] == "." or n[0] != ".")
        # A name such as `[id].tsx` also matches itself.
        return [name for name in shown if name == segment or fnmatchcase(name, segment)]
