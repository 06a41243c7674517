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

from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import files

MAX_MATCHES = 50_000
MAX_DEPTH = 100
MAX_ALTERNATIVES = 1_000

_SYNTAX = fnmatch.EXTMATCH | fnmatch.IGNORECASE
_NARROW = "Use a narrower glob."


def expand(root: str, pattern: str, visit: Callable[[str], object] = bool) -> list[str]:
    """Return the files that match, sorted, relative to `root` and with forward slashes.

    `visit` is told of each path that the result depends on, before it is consulted.
    """
    return sorted(search(root, pattern, visit))


def paths(root: str, pattern: str) -> list[str]:
    """Match as `expand` does, but return a folder itself, and not the files below it."""
    walk = _Walk(root, bool, whole_folders=False, enters_matches=False)
    found = [path for one in _readings(root, pattern) for path, _ in walk.start(one)]
    return sorted({path or "." for path in found})


def search(
    root: str, pattern: str, visit: Callable[[str], object] = bool, *, whole_folders: bool = False
) -> dict[str, bool]:
    """Match as `expand` does. A file maps to True if it matched only as part of a folder.

    With `whole_folders`, a folder that matches stands for its hidden files too.
    """
    found: dict[str, bool] = {}
    for alternative in _readings(root, pattern):
        walk = _Walk(root, visit, whole_folders)
        for path, is_in_folder in walk.start(alternative):
            found[path] = is_in_folder and found.get(path, True)
            if len(found) > MAX_MATCHES:
                raise IsdlcError(f"'{pattern}' matches over {MAX_MATCHES:,} files", remedy=_NARROW)
    return found


def covers(
    root: str, patterns: Iterable[str], path: str, visit: Callable[[str], object] = bool
) -> bool:
    """Check whether a pattern matches `path` or a folder above it. `path` need not exist."""
    walk = _Walk(root, visit, whole_folders=False)
    for pattern in patterns:
        for alternative in _readings(root, pattern):
            if walk.leads_to(*_split(alternative), path):
                return True
    return False


def _readings(root: str, pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern.replace("\\", "/"))
    if "{" not in pattern or os.path.lexists(os.path.join(root, pattern)):
        return [pattern]
    return [os.path.expanduser(alternative) for alternative in alternatives(pattern)]


def _split(pattern: str) -> tuple[str, list[str]]:
    """Return where a pattern starts, which is "" unless it is absolute, and its segments."""
    drive, pattern = os.path.splitdrive(pattern.replace(os.sep, "/"))
    segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
    return drive + ("/" if pattern.startswith("/") else ""), segments


def alternatives(pattern: str) -> list[str]:
    """Expand `{a,b}` and `{1..3}`. Keep the pattern too, since a file name may have braces."""
    try:
        expanded = bracex.expand(pattern, limit=MAX_ALTERNATIVES)
    except (bracex.ExpansionLimitException, RecursionError):
        cause = f"'{pattern}' has over {MAX_ALTERNATIVES:,} alternatives"
        raise IsdlcError(cause, remedy=_NARROW) from None
    return list(dict.fromkeys([pattern, *filter(None, expanded)]))


class _Walk:
    def __init__(
        self,
        root: str,
        visit: Callable[[str], object],
        whole_folders: bool,
        enters_matches: bool = True,
    ) -> None:
        self.root = root
        self.visit = visit
        self.whole_folders = whole_folders
        self.enters_matches = enters_matches

    def start(self, pattern: str) -> Iterator[tuple[str, bool]]:
        return self._match(*_split(pattern), ())

    def leads_to(self, start: str, segments: list[str], path: str) -> bool:
        anchor, names = _split(path)
        return anchor.lower() == start.lower() and self._follow(start, segments, names)

    def _follow(self, folder: str, segments: list[str], names: list[str]) -> bool:
        if not segments or not names:
            return segments in ([], ["**"])
        head, name, below = segments[0], names[0], posixpath.join(folder, names[0])
        if head == "**":
            if self._follow(folder, segments[1:], names):
                return True
            return not name.startswith(".") and self._follow(below, segments, names[1:])
        if head.lower() != name.lower():
            if not fnmatch.fnmatch(name, head, flags=_SYNTAX):
                return False
            literal = posixpath.join(folder, head)
            self.visit(literal)
            if os.path.lexists(os.path.join(self.root, literal)):
                return False
        return self._follow(below, segments[1:], names[1:])

    def _match(
        self, path: str, segments: list[str], above: tuple[str, ...]
    ) -> Iterator[tuple[str, bool]]:
        full = os.path.join(self.root, path)
        self.visit(path)
        if not os.path.isdir(full):
            if os.path.isfile(full) and segments in ([], ["**"]):
                yield path, bool(segments)
            return
        if not self.enters_matches and segments in ([], ["**"]):
            yield path, False
            return
        prefix = path
        if path and not path.endswith("/"):
            prefix += "/"
        head, *rest = segments or ["**"]
        if head != "**":
            for name in _names(full, head):
                yield from self._match(prefix + name, rest, above)
            return
        real = os.path.realpath(full)
        if real in above:
            return
        if len(above) > MAX_DEPTH:
            raise IsdlcError(f"folders nested over {MAX_DEPTH} deep", path=above[0], remedy=_NARROW)
        if rest:
            yield from self._match(path, rest, above)
        for name in os.listdir(full) if self.whole_folders and not rest else _names(full, "*"):
            if not rest or os.path.isdir(os.path.join(full, name)):
                yield from self._match(prefix + name, ["**", *rest], (*above, real))
            elif os.path.islink(os.path.join(full, name)):
                # The link's target could become a folder later.
                self.visit(prefix + name)


def _names(folder: str, segment: str) -> list[str]:
    if segment == "..":
        return [segment]
    if not fnmatch.is_magic(segment, flags=_SYNTAX):
        return [files.name_as_saved(folder, segment)]
    listed = os.listdir(folder)
    return [segment] if segment in listed else fnmatch.filter(listed, segment, flags=_SYNTAX)
