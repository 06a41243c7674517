"""Finds a build's source files, reads them through the door, and records a stamp for each."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from isdlc_cache.base import files, jsonfile
from isdlc_cache.base.errors import IsdlcError, Problem, from_os_error
from isdlc_cache.context.door import Door, Origin, Refused

MAX_SOURCES = 50_000
MAX_DEPTH = 100
MAX_TOTAL_CHARACTERS = 32_000_000

Names = tuple[str, ...]


class SourceLimitError(IsdlcError):
    """The sources as a whole exceed a limit, so nothing is built."""


class Installation(NamedTuple):
    """A folder in the user's home with definitions: a client's own folder, or a plugin."""

    folder: str
    # A plugin's name, which comes before the names of its agents and commands.
    plugin: str = ""
    # Folders or single files, from `folder`.
    agents: Sequence[str] = ("agents",)
    commands: Sequence[str] = ("commands",)
    skills: Sequence[str] = ("skills",)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


class Sources:
    """Reads paths relative to the root. A bad file is recorded as a problem and reads as None."""

    def __init__(self, root: str, door: Door | None = None) -> None:
        self.root = root
        self.door = door or Door(root)
        self.is_home = self.door.is_home
        # The stamp of every path that was looked at, and the digest of each file that was read.
        self.watched = self.door.watched
        self.digests: dict[str, str] = {}
        self.problems: dict[Problem, None] = {}
        # The files that were wanted, and that the door refused or that could not be read.
        self.refused: dict[str, Problem] = {}
        self.unreadable: dict[str, None] = {}
        # How the build came to each file that may be an ignored one.
        self.origins: dict[str, Origin] = {}
        self._facts: dict[tuple[str, str], Any] = {}
        self._characters = 0

    def warn(self, problem: Problem | IsdlcError) -> None:
        path = (problem.path or "").removeprefix(self.root + os.sep)
        self.problems[Problem(path, problem.cause, problem.remedy)] = None

    def full(self, path: str) -> str:
        return os.path.join(self.root, path)

    def watch(self, path: str) -> int:
        """Record the path's stamp, so that a change makes the index stale, and return its mode."""
        self.door.watch(path)
        try:
            return os.stat(self.full(path)).st_mode
        except (OSError, ValueError):
            # A dangling link counts as present, so that reading it gives a warning.
            return stat.S_IFLNK if os.path.islink(self.full(path)) else 0

    def first(self, *paths: str) -> str:
        """Return the first of these paths that exists, or ""."""
        return next(filter(self.watch, paths), "")

    def as_saved(self, path: str) -> str:
        """Return the path in the letter case that it has on disk, as Windows and macOS find it."""
        if os.path.isabs(path):
            return path
        # Watching the root for any new spelling would make each new file there cause a rebuild.
        self.watch(path)
        self.watch(path.capitalize())
        saved = files.name_as_saved(self.root, path)
        return saved if self.watch(saved) else path

    def names(self, folder: str) -> list[str]:
        """List a folder, without its hidden names."""
        return [entry.name for entry in self._entries(folder)]

    def locate(self, folders: Iterable[str], name: str) -> str | None:
        """Return the path of `name`, in any letter case, in the first folder that has it."""
        for written in folders:
            folder = written if written.startswith(".") else self.as_saved(written)
            if path := self._find(folder, name):
                return path
        return None

    def walk(self, top: str, endings: Names = (".md",), links: Names = ()) -> Iterator[str]:
        """Yield the files below `top` whose lower-case paths have one of these endings."""
        for name in self.names(top):
            if f"{top}/{name}".lower().endswith(endings):
                yield f"{top}/{name}"
        for folder, followed in self._subfolders(top, links):
            yield from self.walk(folder, endings, followed)

    def topmost(self, top: str, name: str, links: Names | None = None) -> Iterator[str]:
        """Yield the files called `name` below `top`, without looking below one in a subfolder."""
        if path := self._find(top, name):
            yield path
        if not path or links is None:
            for folder, followed in self._subfolders(top, links or ()):
                yield from self.topmost(folder, name, followed)

    def own(self, path: str) -> str:
        """Note that the file is a framework's or a client's own, and return its path."""
        self.origins[path] = Origin.OWN
        return path

    def why_refused(self, path: str) -> Problem | None:
        """Ask the door about a file, without reading or watching it."""
        return self.door.refusal(path, self.origins.get(path, Origin.OTHER))

    def text(self, path: str) -> str | None:
        text = self._read(path, self.origins.get(path, Origin.OTHER))
        if text is None and path not in self.refused:
            self.unreadable[path] = None
        self._characters += len(text or "")
        if self._characters > MAX_TOTAL_CHARACTERS:
            cause = f"the sources hold over {MAX_TOTAL_CHARACTERS:,} characters"
            raise SourceLimitError(cause, path=path, remedy="Narrow the globs in [[cache.extra]].")
        return text

    def json(self, path: str) -> Any:
        """Parse a framework's own JSON file."""
        text = self.text(self.own(path))
        try:
            return None if text is None else jsonfile.parse(text, path)
        except IsdlcError as error:
            self.warn(error)
            self.unreadable[path] = None
            return None

    def facts(self, path: str, parser: str, parse: Callable[[str], Any]) -> Any:
        """Return what `parse` finds in a framework's own file. Each `parser` runs once on it."""
        if (path, parser) not in self._facts:
            text = self._read(path, Origin.OWN)
            if text is None:
                return None
            try:
                self._facts[path, parser] = parse(text)
            except IsdlcError as error:
                self.warn(Problem(path, error.cause, error.remedy))
        return self._facts.get((path, parser))

    def peek(self, path: str, parser: str, parse: Callable[[str], Any]) -> Any:
        """Do as `facts` does, but report no problems, for a file that we do not send."""
        reported = self.problems, self.refused
        self.problems, self.refused = {}, {}
        found = self.facts(path, parser, parse) if self.watch(path) else None
        self.problems, self.refused = reported
        return found

    def is_file(self, path: str) -> bool:
        """Look at a file without watching it, so that its edits cause no rebuild."""
        return os.path.isfile(self.full(path))

    def size(self, path: str) -> int:
        return os.path.getsize(self.full(path)) if self.is_file(path) else 0

    def _read(self, path: str, origin: Origin) -> str | None:
        name = self.full(path) if self.is_home else path
        self.digests.setdefault(name, "unread")
        if len(self.digests) > MAX_SOURCES:
            remedy = "Remove skills or narrow [[cache.extra]]."
            raise SourceLimitError(f"over {MAX_SOURCES:,} source files", path=path, remedy=remedy)
        try:
            text = self.door.read(path, origin)
            files.refuse_conflict(text, path)
        except Refused as error:
            self._refuse(Problem(path, error.cause, error.remedy), origin)
            return None
        except IsdlcError as error:
            self.warn(error)
            return None
        self.digests[name] = digest(text)
        return text

    def _refuse(self, problem: Problem, origin: Origin) -> None:
        self.refused[problem.path] = problem
        # A folder often holds a private file. The report lists it, and no start warns of it.
        if origin is not Origin.OTHER:
            # A problem with a path would tell an agent to read that file by itself.
            self.warn(Problem("", f"{problem.path} is not sent: {problem.cause}", problem.remedy))

    def _find(self, folder: str, name: str) -> str:
        if self.watch(f"{folder}/{name}"):
            return f"{folder}/{name}"
        # `.isdlc` changes with every build, so it cannot be watched.
        if folder != ".isdlc":
            for saved in self.names(folder):
                if saved.lower() == name.lower():
                    return f"{folder}/{saved}"
        return ""

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        if not stat.S_ISDIR(self.watch(folder)):
            return []
        try:
            entries = [entry for entry in os.scandir(self.full(folder)) if entry.name[0] != "."]
        except OSError as error:
            self.warn(from_os_error(error, folder))
            return []
        return sorted(entries, key=lambda entry: entry.name)

    def _subfolders(self, folder: str, links: Names) -> Iterator[tuple[str, Names]]:
        """Yield each folder that a walk may enter, with the links to it, which show a loop."""
        if folder.count("/") >= MAX_DEPTH:
            cause = f"folders nested over {MAX_DEPTH} deep"
            self.warn(Problem(f"{folder[:80]}…", cause, "Flatten them."))
            return
        for entry in self._entries(folder):
            path = f"{folder}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                yield path, links
            elif entry.is_symlink() and stat.S_ISDIR(self.watch(path)):
                real = os.path.realpath(entry.path)
                if problem := self.door.bounds_refusal(path):
                    self._refuse(problem, Origin.OWN)
                elif real not in links and not files.is_inside(self.full(folder), real):
                    yield path, (*links, real)
