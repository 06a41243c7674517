"""Asks git which files it ignores, with one process for each repository and not each file."""

import functools
import os
import posixpath
from collections.abc import Callable, Iterable

from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import git


class IgnoredFiles:
    def __init__(self, root: str) -> None:
        self._root = root
        # For each path that was checked: why it must not be sent, or "".
        self.reasons: dict[str, str] = {}
        # Files share folders, and each of these looks at every folder above.
        self._top_of = functools.cache(git.top_of_checkout)
        self._real_folder = functools.cache(os.path.realpath)

    def check(self, paths: Iterable[str]) -> None:
        """Find the reason for each path. If git fails, its files count as ignored."""
        # For each repository: the name to ask it about, and the paths that depend on the answer.
        questions: dict[str, dict[str, list[str]]] = {}
        for path in paths:
            if path not in self.reasons:
                self.reasons[path] = ""
                for top, name in self._repositories(path):
                    questions.setdefault(top, {}).setdefault(name, []).append(path)
        for top, asked in questions.items():
            try:
                names, reason = (
                    git.ignored(top, list(asked)),
                    "git ignores it, so it may be a secret",
                )
            except IsdlcError as error:
                names, reason = set(asked), f"git could not say if it is ignored ({error.cause})"
            for name in names:
                self.reasons |= dict.fromkeys(asked.get(name, ()), reason)

    def watch(self, path: str, watch: Callable[[str], object]) -> None:
        """Watch the `.gitignore` files that decide about a path."""
        folder = self._real(path).removeprefix(self._root + os.sep).replace(os.sep, "/")
        while folder and not os.path.isabs(folder):
            folder = posixpath.dirname(folder)
            watch(posixpath.join(folder, ".gitignore"))

    def _repositories(self, path: str) -> list[tuple[str, str]]:
        """Pair the file with its repository, and a nested repository with the one around it."""
        found = []
        inner = self._real(path)
        while inner.startswith(self._root + os.sep) and os.path.exists(inner):
            if not (top := self._top_of(os.path.dirname(inner))):
                break
            found.append((top, os.path.relpath(inner, top).replace(os.sep, "/")))
            inner = top
        return found

    def _real(self, path: str) -> str:
        full = os.path.join(self._root, path)
        if os.path.islink(full):
            return os.path.realpath(full)
        folder, name = os.path.split(full)
        return os.path.join(self._real_folder(folder), name)
