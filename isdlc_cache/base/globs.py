"""The one dialect of globs, for every setting and flag that names files.

`*` stays within a name, `**` spans folders, and `{a,b}`, `[ab]` and `@(a|b)` are as in bash.
Wildcards pass over hidden names, a folder stands for the files below it, and letter case is
ignored. A name that exists, such as `app/[id]`, is literal.

wcmatch matches the names. We walk the folders, because its walk neither reports what it visits
nor stops at a loop of links.
"""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator

import bracex
from wcmatch import fnmatch

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError

MAX_MATCHES = 50_000
MAX_DEPTH = 100
MAX_ALTERNATIVES = 1_000

# This is told of each path that a result depends on, before that path is consulted.
Visit = Callable[[str], object]

_SYNTAX = fnmatch.EXTMATCH | fnmatch.IGNORECASE
_NARROW = "Use a narrower glob."


def expand(root: str, pattern: str, visit: Visit = bool) -> list[str]:
    """Return the files that match, sorted, relative to `root` and with forward slashes."""
    walk, found = _Walk(root, visit), set()
    for start, segments in walk.alternatives(pattern):
        for path in walk.match(start, [*segments, "**"]):
            if os.path.isfile(os.path.join(root, path)):
                found.add(path)
            if len(found) > MAX_MATCHES:
                raise IsdlcError(f"'{pattern}' matches over {MAX_MATCHES:,} files", remedy=_NARROW)
    return sorted(found)


def paths(root: str, pattern: str) -> list[str]:
    """Match as `expand` does, but return a folder itself, and not the files below it."""
    walk, found = _Walk(root, bool), set[str]()
    for start, segments in walk.alternatives(pattern):
        found.update(path or "." for path in walk.match(start, segments))
    return sorted(found)


def covers(root: str, patterns: Iterable[str], path: str, visit: Visit = bool) -> bool:
    """Check whether a pattern matches `path` or a folder above it. `path` need not exist."""
    walk, (anchor, names) = _Walk(root, visit), _split(path)
    for pattern in patterns:
        for start, segments in walk.alternatives(pattern):
            if start.lower() == anchor.lower() and walk.leads_to(names, start, segments):
                return True
    return False


def _split(pattern: str) -> tuple[str, list[str]]:
    """Return where a pattern starts, which is "" unless it is absolute, and its segments."""
    drive, pattern = os.path.splitdrive(os.path.expanduser(pattern).replace("\\", "/"))
    segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
    # A folder stands for its files anyway.
    while segments[-1:] == ["**"]:
        segments.pop()
    return drive + ("/" if pattern.startswith("/") else ""), segments


class _Walk:
    def __init__(self, root: str, visit: Visit) -> None:
        self._root = root
        self._visit = visit

    def alternatives(self, pattern: str) -> list[tuple[str, list[str]]]:
        """Expand `{a,b}` and `{1..3}`. Keep the pattern too, since a name may have braces."""
        patterns = [pattern.replace("\\", "/")]
        try:
            if "{" in pattern and not self._exists(patterns[0]):
                patterns += filter(None, bracex.expand(patterns[0], limit=MAX_ALTERNATIVES))
        except (bracex.ExpansionLimitException, RecursionError):
            cause = f"'{pattern}' has over {MAX_ALTERNATIVES:,} alternatives"
            raise IsdlcError(cause, remedy=_NARROW) from None
        return list(map(_split, patterns))

    def match(self, path: str, segments: list[str], above: tuple[str, ...] = ()) -> Iterator[str]:
        """Yield what the segments match from `path`. `above` has the folders that `**` entered."""
        full = os.path.join(self._root, path)
        if not self._exists(path):
            return
        if segments in ([], ["**"]):
            yield path
        if not segments or not os.path.isdir(full):
            return
        if segments[0] != "**":
            for name in self._names(full, segments[0]):
                yield from self.match(posixpath.join(path, name), segments[1:])
        elif (real := os.path.realpath(full)) not in above:
            if len(above) > MAX_DEPTH:
                raise IsdlcError(f"folders nested over {MAX_DEPTH} deep", path=path, remedy=_NARROW)
            if len(segments) > 1:
                yield from self.match(path, segments[1:])
            above += (real,)
            for entry in list(os.scandir(full)):
                # A link's target could become a folder later, so a link is visited too.
                may_match = len(segments) == 1 or entry.is_symlink() or entry.is_dir()
                if may_match and not entry.name.startswith("."):
                    yield from self.match(posixpath.join(path, entry.name), segments, above)

    def leads_to(self, names: list[str], folder: str, segments: list[str]) -> bool:
        """Check whether the segments match the first of these names, which start in `folder`."""
        if not segments or not names:
            return not segments
        head, name, below = segments[0], names[0], posixpath.join(folder, names[0])
        if head == "**":
            if self.leads_to(names, folder, segments[1:]):
                return True
            return not name.startswith(".") and self.leads_to(names[1:], below, segments)
        if head.lower() != name.lower():
            is_match = fnmatch.fnmatch(name, head, flags=_SYNTAX)
            if not is_match or self._exists(posixpath.join(folder, head)):
                return False
        return self.leads_to(names[1:], below, segments[1:])

    def _names(self, folder: str, segment: str) -> list[str]:
        if not fnmatch.is_magic(segment, flags=_SYNTAX):
            return [files.name_as_saved(folder, segment)]
        listed = os.listdir(folder)
        return [segment] if segment in listed else fnmatch.filter(listed, segment, flags=_SYNTAX)

    def _exists(self, path: str) -> bool:
        self._visit(path)
        return os.path.exists(os.path.join(self._root, path))
