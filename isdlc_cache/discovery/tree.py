"""The project's own files, as git sees them."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

from isdlc_cache import files, git
from isdlc_cache.errors import IsdlcError

MAX_FILES = 200_000

_NOT_CODE = {".git", ".claude", ".isdlc", ".agents", ".ai", "session-context"}
_NOT_THEIRS = {"node_modules", "vendor", "third_party", ".venv", "venv", "__pycache__"}


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.warnings: list[str] = []
        self.in_git = git.in_repository(root)
        wanted = (path for path in self._list() if _is_wanted(path))
        self.paths = sorted(set(islice(wanted, MAX_FILES)))
        if len(self.paths) == MAX_FILES:
            self.warnings.append(f"only the first {MAX_FILES:,} files were scanned.")
        self._known = set(self.paths)

    def __contains__(self, path: str) -> bool:
        return path in self._known

    def text(self, path: str) -> str:
        """Empty if the file is ignored, missing or unreadable."""
        if path not in self or not files.is_inside(self.root / path, self.root):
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
            return self._walk("", [])
        return (path for path in listed.split("\0") if os.path.isfile(self.root / path))

    def _walk(self, prefix: str, rules: list[tuple[str, GitIgnoreSpec]]) -> Iterator[str]:
        folder = self.root / prefix
        if (folder / ".gitignore").is_file():
            lines = files.read_text(folder / ".gitignore").splitlines()
            rules = [(prefix, GitIgnoreSpec.from_lines(lines)), *rules]
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            is_folder = entry.is_dir(follow_symlinks=False)
            path = f"{prefix}{entry.name}{'/' * is_folder}"
            verdicts = (spec.check_file(path.removeprefix(base)).include for base, spec in rules)
            if next((v for v in verdicts if v is not None), False) or not _is_wanted(path):
                continue
            if is_folder and os.access(entry, os.R_OK):
                yield from self._walk(path, rules)
            elif entry.is_file():
                yield path


def _is_wanted(path: str) -> bool:
    folders = path.split("/")[:-1]
    is_ours = path.startswith("docs/isdlc/") or not _NOT_CODE.isdisjoint(folders)
    return not is_ours and _NOT_THEIRS.isdisjoint(folders)
