"""Lists the project's own files: those that git does not ignore and that no tool installed."""

import os
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

from isdlc_cache.clients import table
from isdlc_cache.errors import IsdlcError
from isdlc_cache.frameworks.table import FRAMEWORKS
from isdlc_cache.system import files, git

MAX_FILES = 200_000

_INSTALLED = "node_modules/ vendor/ third_party/ .venv/ venv/ .tox/ .nox/ __pycache__/ .git/"
# Where coding agents keep files that no client adapter reads.
_OTHER_TOOLS = ".opencode/ .windsurf/ .clinerules/ .roo/ /.github/hooks/ /.github/skills/"

# A folder, and its .gitignore.
_Rules = tuple[str, GitIgnoreSpec]


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.warnings: list[str] = []
        self.in_git = git.in_repository(root)
        patterns = [*_INSTALLED.split(), *_OTHER_TOOLS.split(), *_client_folders()]
        foreign = GitIgnoreSpec.from_lines([*patterns, *_framework_folders(root)])
        self._is_foreign = cache(foreign.match_file)
        self.paths = sorted(set(islice(self._list(), MAX_FILES)))
        if len(self.paths) == MAX_FILES:
            self.warn(f"only the first {MAX_FILES:,} files were scanned.")
        self._known = set(self.paths)

    def __contains__(self, path: str) -> bool:
        return path in self._known

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def text(self, path: str) -> str:
        """Read a file, or return "" if it is ignored, missing or unreadable."""
        if path not in self or not files.is_inside(self.root / path, self.root):
            return ""
        return self._read(self.root / path)

    def _read(self, path: Path) -> str:
        try:
            return files.read_text(path)
        except IsdlcError as error:
            self.warn(str(error))
            return ""

    def _list(self) -> Iterator[str]:
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        # A folder that an outer repository ignores has nothing to list there.
        listed = self.in_git and git.ask(self.root, *listing)
        if not listed:
            return self._walk("", [])
        return filter(self._is_own_file, listed.split("\0"))

    def _is_own_file(self, path: str) -> bool:
        folder = path.rpartition("/")[0]
        return not self._is_foreign(f"{folder}/") and os.path.isfile(self.root / path)

    def _walk(self, prefix: str, rules: list[_Rules]) -> Iterator[str]:
        folder = self.root / prefix
        if (folder / ".gitignore").is_file():
            lines = self._read(folder / ".gitignore").splitlines()
            rules = [(prefix, GitIgnoreSpec.from_lines(lines)), *rules]
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            path = prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                is_skipped = self._is_foreign(f"{path}/") or _is_ignored(f"{path}/", rules)
                if not is_skipped and os.access(entry, os.R_OK):
                    yield from self._walk(f"{path}/", rules)
            elif entry.is_file() and not _is_ignored(path, rules):
                yield path


def _client_folders() -> Iterator[str]:
    for client in map(table.find, table.CLIENTS):
        for folder in (*client.agent_folders, *client.command_folders, *client.skill_folders):
            top = folder.partition("/")[0]
            # A client owns all of a folder such as `.claude`, but shares `.github` and `src`.
            is_own = top.startswith(".") and top != ".github"
            yield f"{top}/" if is_own else f"/{folder}/"


def _framework_folders(root: Path) -> Iterator[str]:
    for framework in FRAMEWORKS:
        yield from framework.FOLDERS.always
        for marker, pattern in framework.FOLDERS.if_marked.items():
            if (root / marker).exists():
                yield pattern


def _is_ignored(path: str, rules: list[_Rules]) -> bool:
    """The nearest .gitignore that says anything about the path decides."""
    for folder, spec in rules:
        verdict = spec.check_file(path.removeprefix(folder)).include
        if verdict is not None:
            return verdict
    return False
