"""Reads source files: refuses those outside the project, and records a stamp for each."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from isdlc_cache.context import prose
from isdlc_cache.context.ignored_files import IgnoredFiles
from isdlc_cache.context.store import Parsed
from isdlc_cache.errors import IsdlcError, Problem, from_os_error
from isdlc_cache.formats import jsonfile
from isdlc_cache.system import files, secret_files, stamps

MAX_SOURCES = 50_000
MAX_DEPTH = 100
MAX_TOTAL_CHARACTERS = 32_000_000
TRUSTED_FOLDERS = ("~/.claude/skills", "~/.agents/skills")


class SourceLimitError(IsdlcError):
    """The sources as a whole exceed a limit, so nothing is built."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def remedy_for(path: str, refusal: str) -> str:
    """Say what the user can do about a required file that was refused."""
    if "outside" in refusal and os.path.isabs(path):
        return "To allow it, add its folder to cache.trusted_folders in your own settings."
    if refusal.startswith("git could not"):
        return "Fix that, then run `isdlc cache rebuild`."
    if "UTF-8" in refusal:
        return "Save it as UTF-8, with no merge conflict."
    return "Remove the reference, or name a file that may be shared."


class Sources:
    """Reads paths relative to the root. A bad file is recorded as a problem and reads as None."""

    def __init__(self, root: str, parsed_before: Parsed | None = None) -> None:
        self.root = root
        # Whether the root is an installation in the user's home, and not a project.
        self.is_home = False
        self.trusted = [os.path.expanduser(folder) for folder in TRUSTED_FOLDERS]
        # Each takes a full path and says whether the user's permission rules forbid reading it.
        self.denials: list[Callable[[str], bool]] = []
        self.watched: dict[str, str] = {}
        self.digests: dict[str, str] = {}
        self.parsed: Parsed = {}
        self.problems: dict[Problem, None] = {}
        self.unreadable: dict[str, None] = {}
        self._parsed_before = parsed_before or {}
        self._prefix = root + os.sep
        self._ignores_case = os.path.exists(root.swapcase())
        self._modes: dict[str, int] = {}
        self._links: set[str] = set()
        self._plain_folders = {""}
        self._characters = 0
        self._ignored = IgnoredFiles(root)

    def warn(self, problem: Problem | IsdlcError) -> None:
        path = (problem.path or "").removeprefix(self._prefix)
        self.problems[Problem(path, problem.cause, problem.remedy)] = None

    def full(self, path: str) -> str:
        return path if os.path.isabs(path) else self._prefix + path

    def watch(self, path: str) -> int:
        """Record the path's stamp, so that a change makes the index stale, and return its mode."""
        if path not in self._modes:
            self.watched[path], self._modes[path] = self._inspect(path)
        return self._modes[path]

    def first(self, *paths: str) -> str:
        """Return the first of these paths that exists, or ""."""
        return next((path for path in paths if self.watch(path)), "")

    def as_saved(self, path: str) -> str:
        """Return the path in the letter case that it has on disk, as Windows and macOS find it."""
        if self.watch(path) or os.path.isabs(path):
            return self.spelling(path)
        # Watching the root for any new spelling would make each new file there cause a rebuild.
        self.watch(path.capitalize())
        saved = files.name_as_saved(self.root, path)
        return saved if saved != path and self.watch(saved) else path

    def spelling(self, path: str) -> str:
        """Return the true spelling of a path that exists, which a disk may open under any."""
        if os.path.isabs(path) or not self._ignores_case:
            return path
        return files.name_as_saved(self.root, path)

    def names(self, folder: str) -> list[str]:
        """List a folder, without its hidden names."""
        return list(self._entries(folder))

    def locate(self, folders: Iterable[str], name: str) -> str | None:
        """Return the path of `name`, in any letter case, in the first folder that has it."""
        for written in folders:
            folder = written if written.startswith(".") else self.as_saved(written)
            if self.watch(f"{folder}/{name}"):
                return f"{folder}/{name}"
            # `.isdlc` changes with every build, so it cannot be watched.
            for entry in self.names(folder) if folder != ".isdlc" else ():
                if entry.lower() == name.lower():
                    return f"{folder}/{entry}"
        return None

    def walk(self, top: str, endings: tuple[str, ...] = (".md",)) -> Iterator[str]:
        """Yield the files below `top` whose lower-case paths have one of these endings."""
        pending: list[tuple[str, tuple[str, ...]]] = [(top, ())]
        while pending:
            folder, followed = pending.pop()
            entries = self._entries(folder)
            paths = [f"{folder}/{name}" for name in entries]
            yield from (path for path in paths if path.lower().endswith(endings))
            pending += self._subfolders(folder, entries, followed)

    def topmost(self, top: str, name: str) -> Iterator[str]:
        """Yield the files called `name` below `top`, without looking below one that is found."""
        pending: list[tuple[str, tuple[str, ...]]] = [(top, ())]
        while pending:
            folder, followed = pending.pop()
            if folder != top and self.watch(f"{folder}/{name}"):
                yield f"{folder}/{name}"
                continue
            entries = self._entries(folder)
            found = [f"{folder}/{entry}" for entry in entries if entry.lower() == name.lower()]
            yield from found
            if folder == top or not found:
                pending += self._subfolders(folder, entries, followed)

    def text(self, path: str) -> str | None:
        text = self._read(path)
        if text is None:
            self.unreadable[path] = None
        self._characters += len(text or "")
        if self._characters > MAX_TOTAL_CHARACTERS:
            cause = f"the sources hold over {MAX_TOTAL_CHARACTERS:,} characters"
            raise SourceLimitError(cause, path=path, remedy="Narrow the globs in [[cache.extra]].")
        return text

    def json(self, path: str) -> Any:
        text = self.text(path)
        if text is None:
            return None
        try:
            if not text.strip():
                raise IsdlcError("the file is empty", path=path, remedy="Restore or delete it.")
            return jsonfile.parse(text, path)
        except IsdlcError as error:
            self.warn(error)
            self.unreadable[path] = None
            return None

    def facts(
        self, path: str, parser: str, parse: Callable[[str], Any], part: Callable[[str], str] = str
    ) -> Any:
        """Return what `parse` finds in a file, reusing the last result if it has not changed.

        The result is stored as JSON, under the name `parser`. If it depends only on a `part` of
        the text, such as the header, then an edit elsewhere does not run `parse` again.
        """
        self.watch(path)
        parsed = self.parsed.setdefault(parser, {})
        before = parsed.get(path) or self._parsed_before.get(parser, {}).get(path)
        if before and before[0] == self.watched[path] != stamps.UNSETTLED:
            if not self._admit(path):
                return None
            self.digests[path], parsed[path] = before[1], before
        elif (text := self._read(path)) is not None:
            seen = digest(part(text))
            try:
                found = before[3] if before and before[2] == seen else parse(text)
                parsed[path] = self.watched[path], self.digests[path], seen, found
            except IsdlcError as error:
                self.warn(Problem(path, error.cause, error.remedy))
        return parsed[path][3] if path in parsed else None

    def peek(self, path: str, parser: str, parse: Callable[[str], Any]) -> Any:
        """Do as `facts` does, but report no problems, for a file that we do not send."""
        reported = dict(self.problems)
        found = self.facts(path, parser, parse) if self.watch(path) else None
        self.problems = reported
        return found

    def refusal(self, path: str, *, is_watched: bool = True) -> str:
        """Return why this file must not be sent as a required file, or "" if it may be."""
        if is_watched:
            self.watch(path)
        names = [self.full(path)]
        if path not in self.watched or not self._is_plain_file(path):
            names.append(os.path.realpath(names[0]))
            if not self._is_within_bounds(path):
                return f"it lies outside {'its installation' if self.is_home else 'the project'}"
        if any(secret_files.is_secret(name.removeprefix(self._prefix)) for name in names):
            return "it is named like a secret"
        if any(is_denied(name) for is_denied in self.denials for name in names):
            return "a permissions.deny rule covers it"
        return ""

    def private_refusal(self, path: str) -> str:
        """Return why a file may be private, or "". Ask git about many at once with `ask_git`."""
        if self.is_home:
            return "" if prose.is_document(path) else "only documents are sent from your home"
        self.ask_git([path])
        self._ignored.watch(path, self.watch)
        return self._ignored.reasons[path]

    def ask_git(self, paths: Iterable[str]) -> None:
        if not self.is_home:
            self._ignored.check(paths)

    def is_file(self, path: str) -> bool:
        """Look at a file without watching it, so that its edits cause no rebuild."""
        return os.path.isfile(self.full(path))

    def size(self, path: str) -> int:
        return os.path.getsize(self.full(path)) if self.is_file(path) else 0

    def installation(self, folder: str) -> "Sources":
        """Return sources that read only within a folder of the user's home. See `absorb`."""
        before = self._parsed_before.items()
        parsed = {k.removeprefix(f"{folder}|"): v for k, v in before if k.startswith(f"{folder}|")}
        inner = Sources(folder, parsed)
        inner.is_home, inner.trusted, inner.denials = True, self.trusted, self.denials
        return inner

    def absorb(self, inner: "Sources") -> None:
        """Watch what an installation's sources read, and keep what they parsed."""
        self.watched |= {inner.full(path): stamp for path, stamp in inner.watched.items()}
        self.digests |= {inner.full(path): known for path, known in inner.digests.items()}
        self.parsed |= {f"{inner.root}|{parser}": rows for parser, rows in inner.parsed.items()}

    def _read(self, path: str) -> str | None:
        self.watch(path)
        if not self._admit(path):
            return None
        try:
            text = files.read_text(self.full(path))
            files.refuse_conflict(text, path)
        except IsdlcError as error:
            self.warn(error)
            return None
        self.digests[path] = digest(text)
        return text

    def _admit(self, path: str) -> bool:
        self.digests.setdefault(path, "unread")
        if len(self.digests) > MAX_SOURCES:
            cause = f"over {MAX_SOURCES:,} source files"
            raise SourceLimitError(
                cause, path=path, remedy="Remove skills or narrow [[cache.extra]]."
            )
        return self._is_allowed(path)

    def _is_allowed(self, path: str) -> bool:
        if self._is_plain_file(path) or self._is_within_bounds(path):
            return True
        remedy = "To allow it, add its folder with `isdlc config set --user cache.trusted_folders`."
        self.warn(Problem(path, "skipped, as it really lies outside the project", remedy))
        return False

    def _is_within_bounds(self, path: str) -> bool:
        return any(files.is_inside(self.full(path), home) for home in (self.root, *self.trusted))

    def _is_plain_file(self, path: str) -> bool:
        if path in self._links or os.path.isabs(path):
            return False
        return self._is_plain(path.rpartition("/")[0])

    def _is_plain(self, folder: str) -> bool:
        """Check that no link or `..` leads to `folder`, so that its files need no resolving."""
        if folder not in self._plain_folders:
            parent, _, name = folder.rpartition("/")
            if name == ".." or os.path.islink(self.full(folder)) or not self._is_plain(parent):
                return False
            self._plain_folders.add(folder)
        return True

    def _entries(self, folder: str) -> dict[str, os.DirEntry[str]]:
        if not stat.S_ISDIR(self.watch(folder)):
            return {}
        try:
            with os.scandir(self.full(folder)) as listing:
                entries = {entry.name: entry for entry in listing if entry.name[0] != "."}
        except OSError as error:
            self.warn(from_os_error(error, folder))
            return {}
        return {name: entries[name] for name in sorted(entries)}

    def _subfolders(
        self, folder: str, entries: dict[str, os.DirEntry[str]], followed: tuple[str, ...]
    ) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Yield each folder that a walk may enter, with the links followed to reach it."""
        for name, entry in reversed(entries.items()):
            path = f"{folder}/{name}"
            if path.count("/") > MAX_DEPTH:
                cause = f"folders nested over {MAX_DEPTH} deep"
                self.warn(Problem(f"{path[:80]}…", cause, "Flatten them."))
            elif entry.is_dir(follow_symlinks=False):
                if folder in self._plain_folders:
                    self._plain_folders.add(path)
                yield path, followed
            elif entry.is_symlink() and stat.S_ISDIR(self.watch(path)):
                real = os.path.realpath(self.full(path))
                parent = os.path.dirname(self.full(path))
                is_loop = real in followed or files.is_inside(parent, real)
                if not is_loop and self._is_allowed(path):
                    yield path, (*followed, real)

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
        return stamps.settled(status), status.st_mode
