"""Lists the project's own files: those that git does not ignore and that no tool installed."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from isdlc_cache.clients import table
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.context.ignored_files import Patterns, files_without_git
from isdlc_cache.errors import IsdlcError
from isdlc_cache.frameworks.table import FRAMEWORKS
from isdlc_cache.system import git

MAX_FILES = 200_000

_INSTALLED = "node_modules/ vendor/ third_party/ .venv/ venv/ .tox/ .nox/ __pycache__/ .git/"
# Where coding agents keep files that no client adapter reads.
_OTHER_TOOLS = ".opencode/ .windsurf/ .clinerules/ .roo/ /.github/hooks/ /.github/skills/"


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.warnings: list[str] = []
        self.in_git = git.in_repository(root)
        patterns = [*_INSTALLED.split(), *_OTHER_TOOLS.split(), *_client_folders()]
        self._foreign = Patterns([*patterns, *_framework_folders(root)])
        self._door = Door(root)
        self.paths = sorted(set(islice(self._list(), MAX_FILES)))
        if len(self.paths) == MAX_FILES:
            self.warnings.append(f"only the first {MAX_FILES:,} files were scanned.")

    def text(self, path: str) -> str:
        """Read a file, or return "" if it is ignored, missing or unreadable."""
        if path not in self.paths:
            return ""
        try:
            return self._door.read(path, Origin.OWN)
        except IsdlcError as error:
            self.warnings.append(str(error))
            return ""

    def _list(self) -> Iterator[str]:
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        # A folder that an outer repository ignores has nothing to list there.
        listed = self.in_git and git.ask(self.root, *listing)
        if not listed:
            return files_without_git(self.root, self._is_foreign)
        return filter(self._is_own_file, listed.split("\0"))

    def _is_own_file(self, path: str) -> bool:
        return not self._is_foreign(path) and os.path.isfile(self.root / path)

    def _is_foreign(self, path: str) -> bool:
        return self._foreign.cover(path.rstrip("/"), is_folder=path.endswith("/"))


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
