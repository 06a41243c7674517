"""Lists the project's own files: those that git does not ignore and that no tool installed."""

import os
from collections.abc import Callable, Iterator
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
            self.warnings.append(f"only the first {MAX_FILES:,} files were scanned.")

    def text(self, path: str) -> str:
        """Read a file, or return "" if it is ignored, missing or unreadable."""
        if path not in self.paths or not files.is_inside(self.root / path, self.root):
            return ""
        try:
            return files.read_text(self.root / path)
        except IsdlcError as error:
            self.warnings.append(str(error))
            return ""

    def _list(self) -> Iterator[str]:
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        # A folder that an outer repository ignores has nothing to list there.
        listed = self.in_git and git.ask(self.root, *listing)
        if not listed:
            return walk(self.root, self._is_foreign)
        return filter(self._is_own_file, listed.split("\0"))

    def _is_own_file(self, path: str) -> bool:
        folder = path.rpartition("/")[0]
        return not self._is_foreign(f"{folder}/") and os.path.isfile(self.root / path)


def walk(
    root: Path, is_skipped: Callable[[str], bool], prefix: str = "", rules: tuple[_Rules, ...] = ()
) -> Iterator[str]:
    """List the files that `.gitignore` leaves, without git. A folder's path ends in a slash."""
    folder = root / prefix
    if (folder / ".gitignore").is_file():
        lines = files.read_text(folder / ".gitignore").splitlines()
        rules = ((prefix, GitIgnoreSpec.from_lines(lines)), *rules)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        is_folder = entry.is_dir(follow_symlinks=False)
        path = f"{prefix}{entry.name}/" if is_folder else prefix + entry.name
        if is_skipped(path) or _is_ignored(path, rules) or not os.access(entry, os.R_OK):
            continue
        if is_folder:
            yield from walk(root, is_skipped, path, rules)
        elif entry.is_file():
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


def _is_ignored(path: str, rules: tuple[_Rules, ...]) -> bool:
    """The nearest .gitignore that says anything about the path decides."""
    for folder, spec in rules:
        verdict = spec.check_file(path.removeprefix(folder)).include
        if verdict is not None:
            return verdict
    return False
