"""The `Read` rules in Claude Code's `permissions.deny`, as tests of a full path."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from isdlc_cache.base import git, jsonfile, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.context.ignored_files import Patterns


class Denial(NamedTuple):
    rule: str
    settings_file: str
    # The folder that the patterns start from, as `_portable` spells it, with a closing slash.
    folder: str
    patterns: Patterns

    def covers(self, path: str) -> bool:
        path = _portable(path)
        return path.startswith(self.folder) and self.patterns.cover(path[len(self.folder) :])


def sources(root: str) -> list[str]:
    """List the paths that `read` depends on."""
    return [os.path.join(paths.CLAUDE_MANAGED_FOLDER, paths.CLAUDE_DROP_INS), *_settings(root)]


def read(root: str) -> Iterator[Denial]:
    """Yield the rules that hold in this project."""
    for path, folders in _settings(root).items():
        # The client has no rules from a damaged file either, and `doctor` reports it.
        with contextlib.suppress(IsdlcError):
            denied = jsonfile.lookup(jsonfile.read_object(path), "permissions", "deny")
            for rule in jsonfile.strings(denied):
                for folder in folders:
                    yield from parse(rule.strip(), path, folder)


def parse(rule: str, settings_file: str, folder: str) -> Iterator[Denial]:
    """Yield what a rule covers, as a `.gitignore` pattern and also as a literal path."""
    match = re.fullmatch(r"Read(?:\((.*)\))?", rule)
    if not match:
        return
    pattern = (match[1] or "**").lower()
    if pattern.startswith("//"):
        folder, pattern = "/", pattern[1:]
    elif pattern[1:3] in (":/", ":\\"):
        folder, pattern = "/", _portable(pattern)
    elif pattern.startswith(("~/", "~\\")):
        folder, pattern = os.path.realpath(os.path.expanduser("~")), pattern[1:]
    # A name such as `[user-id]` would not match itself as a pattern.
    literal = re.sub(r"[][]", r"\\\g<0>", pattern.replace("\\", "/"))
    # No rule may undo another, so a leading `!` is part of the name.
    lines = {re.sub(r"^[!#]", r"\\\g<0>", one.removeprefix("./")) for one in (pattern, literal)}
    yield Denial(rule, settings_file, _portable(folder).rstrip("/") + "/", Patterns(lines))


def _settings(root: str) -> dict[str, list[str]]:
    """Map each settings file to the folders that its relative patterns may start from."""
    found = {}
    for scope in ("user", "project", "local", "managed"):
        for path in paths.claude_settings_files(scope):
            found[os.path.normpath(os.path.join(root, path))] = [root]
    [personal] = paths.claude_settings_files("user")
    found[personal] = [root, os.path.realpath(paths.claude_folder())]
    # In a subfolder or a worktree, the client also obeys the main checkout's local settings.
    if main := paths.main_checkout(root):
        top, [local] = git.top_of_checkout(root), paths.claude_settings_files("local")
        for folder in (top, main, os.path.join(main, os.path.relpath(root, top))):
            found.setdefault(os.path.normpath(os.path.join(folder, local)), [root, top])
    return found


def _portable(path: str) -> str:
    """Spell a full path as the rules do, where `C:\\Work` is `/c/work`."""
    return re.sub(r"^([a-z]):/", r"/\1/", path.replace("\\", "/").lower())
