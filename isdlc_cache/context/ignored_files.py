"""Finds which files git ignores. Outside a repository, the `.gitignore` files still count."""

import contextlib
import fnmatch
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator

from isdlc_cache.base import files, git
from isdlc_cache.base.errors import IsdlcError

# Markdown in one of these is part of a skill or of a dependency.
_FOREIGN_FOLDERS = {".agents", ".claude", ".codex", ".gemini", ".git", ".isdlc", "node_modules"}


class Patterns:
    """The lines of an ignore file. Unlike pathspec, `!folder` does not undo the rules within it."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._covers_folder = functools.cache(functools.partial(self.cover, is_folder=True))
        self._lines: list[tuple[str, re.Pattern[str]]] = []
        for line in map(str.rstrip, lines):
            pattern = line.removeprefix("!").rstrip("/")
            if pattern and not line.startswith("#"):
                # The import takes over 20 ms, and most builds have git and no denials.
                from wcmatch import glob

                pattern = pattern.lstrip("/") if "/" in pattern else f"**/{pattern}"
                flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
                for expression in glob.translate(pattern, flags=flags)[0]:
                    self._lines.append((line, re.compile(expression)))

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Say whether the last line that matches this relative path ignores it, if any does."""
        for line, expression in reversed(self._lines):
            if (is_folder or not line.endswith("/")) and expression.match(path):
                return not line.startswith("!")
        return None

    def cover(self, path: str, *, is_folder: bool = False) -> bool:
        """Check whether the path is ignored, or a folder above it is."""
        folder = path.rpartition("/")[0]
        if folder and self._covers_folder(folder):
            return True
        return bool(self.verdict(path, is_folder=is_folder))


class IgnoredFiles:
    """Answers for real, full paths below `root`. `watch` is told of each file that decides."""

    def __init__(
        self, root: str, watch: Callable[[str], object] = bool, *, asks_git: bool = True
    ) -> None:
        self._root = root
        self._watch = watch
        self._asks_git = asks_git
        self._answers = {root: False}
        # Files share folders and repositories, so each is looked at once.
        self._top_of = functools.cache(self._find_top)
        self.patterns_in = functools.cache(self._read_patterns)

    def has(self, path: str) -> bool:
        """Check whether the file is ignored. If git fails, this raises."""
        self.ask([path])
        return self._answers[path]

    def ask(self, paths: Iterable[str]) -> None:
        """Find the answers for many paths, with one process for each repository."""
        by_top: dict[str, list[str]] = {}
        for path in paths:
            if path not in self._answers:
                by_top.setdefault(self._top_of(os.path.dirname(path)), []).append(path)
        for path in by_top.pop("", ()):
            self._answers[path] = self.has(os.path.dirname(path)) or self._is_matched(path)
        for top, group in by_top.items():
            # A nested repository is itself a name in the one around it.
            is_hidden = len(top) > len(self._root) and (self.has(top) or self._is_worktree(top))
            ignored = self._ask_git(top, group)
            for path in group:
                self._answers[path] = is_hidden or _relative(path, top) in ignored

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
            folders = sorted(name for name in names if name.endswith("/"))
            yield from sorted(set(names).difference(folders))
            self.ask(map(self._full, folders))
            level = [name for name in folders if not self.has(self._full(name))]

    def _full(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._root, name))

    def _find_top(self, folder: str) -> str:
        """Return the top of the folder's repository, or "" if git cannot be asked about one."""
        self._watch(os.path.join(folder, ".gitignore"))
        if os.path.exists(os.path.join(folder, ".git")):
            return folder if self._can_ask(folder) else ""
        if folder == self._root and not git.top_of_checkout(folder):
            # `git init` brings the user's own patterns into play.
            self._watch(os.path.join(folder, ".git", "config"))
            return ""
        return self._top_of(os.path.dirname(folder))

    def _is_worktree(self, top: str) -> bool:
        """Recognise another checkout of the project, where a denied file has another path."""
        own = git.top_of_checkout(self._root)
        return bool(own) and git.common_folder_of(top) == git.common_folder_of(own)

    def _can_ask(self, top: str) -> bool:
        """Check that git can answer for this repository, and watch its lists of patterns."""
        if not self._asks_git or not files.locate_program("git"):
            return False
        user = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        paths = [f"{user}/git/ignore", f"{user}/git/config", "~/.gitconfig"]
        paths.append(os.path.join(git.common_folder_of(top), "info", "exclude"))
        settings = git.ask(top, "config", "--list", "--show-origin", "-z") or ""
        paths += re.findall(r"(?:^|\0)(?:file:|core\.excludesfile\n)([^\0]+)", settings)
        for path in paths:
            self._watch(os.path.join(top, os.path.expanduser(path)))
        # A repository of dotfiles may ignore the whole project, and then says nothing about it.
        return len(top) >= len(self._root) or not self._ask_git(top, [self._root])

    def _ask_git(self, top: str, paths: list[str]) -> set[str]:
        # The index changes often, and matters only to a tracked file that a pattern matches.
        matched = git.ignored(top, [_relative(path, top) for path in paths], "--no-index")
        if not matched:
            return matched
        self._watch(os.path.join(git.git_folder_of(top), "index"))
        return git.ignored(top, list(matched))

    def _is_matched(self, path: str) -> bool:
        """Apply the `.gitignore` files above a path. The deepest one that matches wins."""
        folder, is_folder = path, os.path.isdir(path)
        while folder != self._root:
            folder = os.path.dirname(folder)
            patterns = self.patterns_in(os.path.join(folder, ".gitignore"))
            is_ignored = patterns.verdict(_relative(path, folder), is_folder=is_folder)
            if is_ignored is not None:
                return is_ignored
        return False

    def _read_patterns(self, path: str) -> Patterns:
        self._watch(path)
        try:
            return Patterns(files.read_bytes(path).decode("utf-8-sig", "replace").splitlines())
        except IsdlcError:
            return Patterns(())


def files_without_git(root: files.StrPath, is_skipped: Callable[[str], bool]) -> Iterator[str]:
    """Yield the readable files that the `.gitignore` files leave, by their paths from the root."""
    root = os.path.realpath(root)
    ignored = IgnoredFiles(root, asks_git=False)
    for name in ignored.walk(is_skipped):
        path = os.path.normpath(os.path.join(root, name))
        if os.path.isfile(path) and os.access(path, os.R_OK) and not ignored.has(path):
            yield name


def nested_markdown(root: str) -> list[str]:
    """List the project's own Markdown files in subfolders, without those that git ignores."""
    listing = ("-c", "core.fsmonitor=false", "ls-files", "-zco", "--exclude-standard", "*/*.md")
    try:
        paths = git.run(root, *listing).split("\0")
    except IsdlcError:
        # There is no git or no repository. The door still keeps ignored files out.
        paths = []
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = set(subfolders) - _FOREIGN_FOLDERS
            paths += [_relative(f"{folder}/{name}", root) for name in fnmatch.filter(names, "*.md")]
    return sorted({p for p in paths if "/" in p and _FOREIGN_FOLDERS.isdisjoint(p.split("/"))})


def _relative(path: str, folder: str) -> str:
    return path[len(folder) :].replace(os.sep, "/").lstrip("/")
