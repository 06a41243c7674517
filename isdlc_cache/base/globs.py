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

Visit = Callable[[str], object]

_SYNTAX = fnmatch.EXTMATCH | fnmatch.IGNORECASE
_NARROW = "Use a narrower glob."


def expand(root: str, pattern: str, visit: Visit = bool) -> list[str]:
    """Return the files that match, sorted, relative to `root` and with forward slashes.

    `visit` is told of each path that the result depends on, before it is consulted.
    """
    walk = _Walk(root, visit)
    found = set()
    for match in walk.matches(pattern):
        for path in walk.descend(match):
            if walk.is_file(path):
                found.add(path)
            if len(found) > MAX_MATCHES:
                raise IsdlcError(f"'{pattern}' matches over {MAX_MATCHES:,} files", remedy=_NARROW)
    return sorted(found)


def paths(root: str, pattern: str) -> list[str]:
    """Match as `expand` does, but return a folder itself, and not the files below it."""
    return sorted({path or "." for path in _Walk(root, bool).matches(pattern)})


def covers(root: str, patterns: Iterable[str], path: str, visit: Visit = bool) -> bool:
    """Check whether a pattern matches `path` or a folder above it. `path` need not exist."""
    walk = _Walk(root, visit)
    anchor, names = _split(path)
    for pattern in patterns:
        for start, segments in map(_split, walk.alternatives(pattern)):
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

    def alternatives(self, pattern: str) -> list[str]:
        """Expand `{a,b}` and `{1..3}`. Keep the pattern too, since a name may have braces."""
        pattern = pattern.replace("\\", "/")
        if "{" not in pattern or self._exists(pattern):
            return [pattern]
        try:
            expanded = bracex.expand(pattern, limit=MAX_ALTERNATIVES)
        except (bracex.ExpansionLimitException, RecursionError):
            cause = f"'{pattern}' has over {MAX_ALTERNATIVES:,} alternatives"
            raise IsdlcError(cause, remedy=_NARROW) from None
        return list(dict.fromkeys([pattern, *filter(None, expanded)]))

    def matches(self, pattern: str) -> Iterator[str]:
        """Yield the files and folders that match."""
        for alternative in self.alternatives(pattern):
            yield from self._match(*_split(alternative))

    def descend(self, path: str, above: tuple[str, ...] = ()) -> Iterator[str]:
        """Yield `path` and all below it, except hidden names."""
        if not os.path.isdir(self._full(path)):
            yield path
            return
        self._visit(path)
        real = os.path.realpath(self._full(path))
        if real in above:
            return
        if len(above) > MAX_DEPTH:
            raise IsdlcError(f"folders nested over {MAX_DEPTH} deep", path=above[0], remedy=_NARROW)
        yield path
        for name in os.listdir(self._full(path)):
            if not name.startswith("."):
                yield from self.descend(posixpath.join(path, name), (*above, real))

    def is_file(self, path: str) -> bool:
        self._visit(path)
        return os.path.isfile(self._full(path))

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

    def _match(self, path: str, segments: list[str]) -> Iterator[str]:
        if not self._exists(path):
            return
        if not segments:
            yield path
        elif segments[0] == "**":
            for below in self.descend(path):
                # A link's target could become a folder later, so the link is visited too.
                if os.path.isdir(self._full(below)) or os.path.islink(self._full(below)):
                    yield from self._match(below, segments[1:])
        elif os.path.isdir(self._full(path)):
            for name in self._names(path, segments[0]):
                yield from self._match(posixpath.join(path, name), segments[1:])

    def _names(self, folder: str, segment: str) -> list[str]:
        if segment == "..":
            return [segment]
        if not fnmatch.is_magic(segment, flags=_SYNTAX):
            return [files.name_as_saved(self._full(folder), segment)]
        listed = os.listdir(self._full(folder))
        return [segment] if segment in listed else fnmatch.filter(listed, segment, flags=_SYNTAX)

    def _exists(self, path: str) -> bool:
        self._visit(path)
        return os.path.exists(self._full(path))

    def _full(self, path: str) -> str:
        return os.path.join(self._root, path)
