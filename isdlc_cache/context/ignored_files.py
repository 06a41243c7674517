"""Finds which files git ignores. Outside a repository, the `.gitignore` files still count."""

import contextlib
import functools
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from isdlc_cache.base import files, git
from isdlc_cache.base.errors import IsdlcError


class _Rule(NamedTuple):
    expression: re.Pattern[str]
    is_for_folders: bool
    ignores: bool


class Patterns:
    """The lines of an ignore file. Unlike pathspec, `!folder` does not undo the rules within it."""

    def __init__(self, lines: Iterable[str]) -> None:
        # The import takes 20 ms, and most builds have git and no denials.
        from wcmatch import glob

        self._rules = []
        self._covers_folder = functools.cache(functools.partial(self.cover, is_folder=True))
        for line in map(str.rstrip, lines):
            pattern = line.removeprefix("!").rstrip("/")
            if not pattern or line.startswith("#"):
                continue
            pattern = pattern.lstrip("/") if "/" in pattern else f"**/{pattern}"
            flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
            for expression in glob.translate(pattern, flags=flags)[0]:
                self._rules.append(_Rule(re.compile(expression), line[-1] == "/", line[0] != "!"))
        # Most paths match no line, and one expression says so much sooner than many.
        self._any = re.compile("|".join(rule.expression.pattern for rule in self._rules))

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Say whether the last line that matches this relative path ignores it, if any does."""
        if not self._any.match(path):
            return None
        for rule in reversed(self._rules):
            if (is_folder or not rule.is_for_folders) and rule.expression.match(path):
                return rule.ignores
        return None

    def cover(self, path: str, *, is_folder: bool = False) -> bool:
        """Check whether the path is ignored, or a folder above it is."""
        folder = path.rpartition("/")[0]
        if folder and self._covers_folder(folder):
            return True
        return bool(self.verdict(path, is_folder=is_folder))


def read_patterns(path: str) -> Patterns | None:
    with contextlib.suppress(IsdlcError):
        return Patterns(files.read_bytes(path).decode("utf-8-sig", "replace").splitlines())
    return None


class IgnoredFiles:
    """Answers for real, full paths below `root`. `watch` is told of each file that decides."""

    def __init__(
        self, root: str, watch: Callable[[str], object] = bool, *, asks_git: bool = True
    ) -> None:
        self._root = root
        self._asks_git = asks_git
        self._watch = watch
        self._answers: dict[str, bool | IsdlcError] = {}
        # Files share folders and repositories, so each is looked at once.
        self._top_of = functools.cache(self._find_top)
        self._patterns_in = functools.cache(self._read_patterns)
        self._ignores_root = functools.cache(self._ask_about_root)
        self._is_ignored_without_git = functools.cache(self._apply_patterns)
        self._watch_repository = functools.cache(self._watch_settings)

    def has(self, path: str) -> bool:
        """Check whether the file is ignored. If git fails, this raises."""
        self.ask([path])
        answer = self._answers[path]
        if isinstance(answer, IsdlcError):
            raise answer
        return answer

    def ask(self, paths: Iterable[str]) -> None:
        """Find the answers for many paths, with one process for each repository."""
        # For each repository: the name to ask it about, and the paths that depend on the answer.
        questions: dict[str, dict[str, list[str]]] = {}
        for path in paths:
            if path in self._answers:
                continue
            # A nested repository is itself a name in the one around it.
            inner = path
            while len(inner) > len(self._root) and (top := self._top_of(os.path.dirname(inner))):
                questions.setdefault(top, {}).setdefault(_relative(inner, top), []).append(path)
                inner = top
            self._answers[path] = self._is_ignored_without_git(inner)
        for top, asked in questions.items():
            answer: bool | IsdlcError = True
            try:
                names = self._ask_git(top, list(asked))
            except IsdlcError as error:
                names, answer = set(asked), error
            for name in names:
                self._answers |= dict.fromkeys(asked.get(name, ()), answer)

    def walk(self, is_skipped: Callable[[str], bool]) -> Iterator[str]:
        """Yield the files and links outside ignored folders. A folder's name ends in a slash."""
        level = [""]
        while level:
            names = []
            for folder in level:
                with contextlib.suppress(PermissionError):
                    for entry in list(os.scandir(self._full(folder))):
                        ending = "/" if entry.is_dir(follow_symlinks=False) else ""
                        if entry.name != ".git" and not is_skipped(folder + entry.name + ending):
                            names.append(folder + entry.name + ending)
            yield from sorted(name for name in names if not name.endswith("/"))
            folders = sorted(name for name in names if name.endswith("/"))
            self.ask(map(self._full, folders))
            level = [name for name in folders if not self.has(self._full(name))]

    def _full(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._root, name))

    def _ask_about_root(self, top: str) -> bool:
        with contextlib.suppress(IsdlcError):
            return bool(self._ask_git(top, [_relative(self._root, top)]))
        return False

    def _ask_git(self, top: str, names: list[str]) -> set[str]:
        self._watch_repository(top)
        # The index changes often, and matters only to a tracked file that a pattern matches.
        matched = git.ignored(top, names, "--no-index")
        if not matched:
            return matched
        self._watch(os.path.join(git.git_folder_of(top), "index"))
        return git.ignored(top, list(matched))

    def _watch_settings(self, top: str) -> None:
        """Watch the repository's and the user's lists of patterns, and the files that name them."""
        user = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        paths = [f"{user}/git/ignore", f"{user}/git/config", "~/.gitconfig"]
        paths.append(os.path.join(git.common_folder_of(top), "info", "exclude"))
        fields = (git.ask(top, "config", "--list", "--show-origin", "-z") or "").split("\0")
        for origin, setting in zip(fields[::2], fields[1::2], strict=False):
            key, _, value = setting.partition("\n")
            if origin.startswith("file:"):
                paths.append(origin.removeprefix("file:"))
            if key == "core.excludesfile":
                paths.append(value)
        for path in paths:
            self._watch(os.path.join(top, os.path.expanduser(path)))

    def _find_top(self, folder: str) -> str:
        """Return the top of the folder's repository, or "" if git cannot be asked about one."""
        if not self._asks_git:
            return ""
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        top = git.top_of_checkout(folder)
        if not top:
            # `git init` brings the user's own patterns into play.
            self._watch(os.path.join(self._root, ".git", "config"))
        if not top or not shutil.which("git"):
            return ""
        while len(folder) > len(top):
            self._watch(os.path.join(folder, ".gitignore"))
            folder = os.path.dirname(folder)
        self._watch(os.path.join(top, ".gitignore"))
        # A repository of dotfiles may ignore the whole project, and then says nothing about it.
        return "" if len(top) < len(self._root) and self._ignores_root(top) else top

    def _apply_patterns(self, path: str) -> bool:
        """Apply the `.gitignore` files from the root down. The deepest one that matches wins."""
        if len(path) <= len(self._root):
            return False
        folder = os.path.dirname(path)
        if self._is_ignored_without_git(folder):
            return True
        is_folder = os.path.isdir(path)
        while len(folder) >= len(self._root):
            if patterns := self._patterns_in(folder):
                is_ignored = patterns.verdict(_relative(path, folder), is_folder=is_folder)
                if is_ignored is not None:
                    return is_ignored
            if folder == self._root:
                break
            folder = os.path.dirname(folder)
        return False

    def _read_patterns(self, folder: str) -> Patterns | None:
        path = os.path.join(folder, ".gitignore")
        self._watch(path)
        return read_patterns(path)


def files_without_git(root: files.StrPath, is_skipped: Callable[[str], bool]) -> Iterator[str]:
    """Yield the readable files that the `.gitignore` files leave, by their paths from the root."""
    root = os.path.realpath(root)
    ignored = IgnoredFiles(root, asks_git=False)
    for name in ignored.walk(is_skipped):
        path = os.path.normpath(os.path.join(root, name))
        if os.path.isfile(path) and os.access(path, os.R_OK) and not ignored.has(path):
            yield name


def _relative(path: str, folder: str) -> str:
    return path[len(folder) :].replace(os.sep, "/").lstrip("/")
