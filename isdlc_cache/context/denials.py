"""The `Read` rules in Claude Code's `permissions.deny`, as tests of a full path."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from isdlc_cache.base import git, jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import (
    CLAUDE_DROP_INS,
    CLAUDE_MANAGED_FOLDER,
    claude_folder,
    claude_settings_files,
)
from isdlc_cache.context.ignored_files import Patterns

_READ_RULE = re.compile(r"Read(?:\((.*)\))?")
_DRIVE = re.compile(r"^([a-z]):/")


class Denial(NamedTuple):
    rule: str
    settings_file: str
    # The folder that the pattern starts from, as `_portable` spells it, with a closing slash.
    folder: str
    patterns: list[str]


class Denials:
    def __init__(self, denials: Iterable[Denial]) -> None:
        self._by_folder: dict[str, list[Denial]] = {}
        for denial in denials:
            self._by_folder.setdefault(denial.folder, []).append(denial)
        self._patterns = {}
        for folder, group in self._by_folder.items():
            self._patterns[folder] = Patterns(line for one in group for line in one.patterns)

    def covering(self, path: str) -> Denial | None:
        """Return the first rule that covers a full path."""
        path = _portable(path)
        for folder, patterns in self._patterns.items():
            inner = path.removeprefix(folder)
            if inner != path and patterns.cover(inner):
                return next(d for d in self._by_folder[folder] if Patterns(d.patterns).cover(inner))
        return None


def sources(root: str) -> list[str]:
    """List the paths that `read` depends on."""
    return [
        os.path.join(CLAUDE_MANAGED_FOLDER, CLAUDE_DROP_INS),
        *_settings_files(root),
    ]


def read(root: str) -> Iterator[Denial]:
    """Yield the rules that hold in this project."""
    for path, folders in _settings_files(root).items():
        try:
            rules = jsonfile.lookup(jsonfile.read_object(path), "permissions", "deny")
        except IsdlcError:
            # The client has no rules from such a file either, and `doctor` reports it.
            continue
        for rule in rules if isinstance(rules, list) else ():
            for folder in folders:
                yield from parse(str(rule).strip(), path, folder)


def parse(rule: str, settings_file: str, folder: str) -> Iterator[Denial]:
    """Yield what a rule covers, as a `.gitignore` pattern and also as a literal path."""
    match = _READ_RULE.fullmatch(rule)
    if not match:
        return
    pattern = (match[1] or "**").lower()
    if pattern.startswith("//"):
        folder, pattern = "/", pattern[1:]
    elif pattern[1:3] in (":/", ":\\"):
        folder, pattern = "/", _portable(pattern)
    elif pattern.startswith(("~/", "~\\")):
        folder, pattern = os.path.realpath(os.path.expanduser("~")), pattern[1:]
    folder = _portable(folder).rstrip("/") + "/"
    # A name such as `[user-id]` would not match itself as a pattern.
    literal = re.sub(r"[][]", r"\\\g<0>", pattern.replace("\\", "/"))
    spellings = []
    for spelling in dict.fromkeys([pattern, literal]):
        # No rule may undo another, so a leading `!` is part of the name.
        spellings.append(re.sub(r"^[!#]", r"\\\g<0>", spelling.removeprefix("./")))
    yield Denial(rule, settings_file, folder, spellings)


def _settings_files(root: str) -> dict[str, list[str]]:
    """Map each settings file to the folders that its relative patterns may start from."""
    found = {}
    for scope in ("user", "project", "local", "managed"):
        for path in claude_settings_files(scope):
            found[os.path.join(root, path)] = [root]
    found[claude_settings_files("user")[0]].append(os.path.realpath(claude_folder()))
    # In a subfolder or a worktree, the client also obeys the main checkout's local settings.
    with contextlib.suppress(IsdlcError):
        if top := git.top_of_checkout(root):
            main = os.path.dirname(git.common_folder_of(top))
            for folder in (top, main, os.path.join(main, os.path.relpath(root, top))):
                path = os.path.normpath(os.path.join(folder, claude_settings_files("local")[0]))
                found.setdefault(path, list(dict.fromkeys([root, top])))
    return found


def _portable(path: str) -> str:
    """Spell a full path as the rules do, where `C:\\Work` is `/c/work`."""
    return _DRIVE.sub(r"/\1/", path.replace("\\", "/").lower())
