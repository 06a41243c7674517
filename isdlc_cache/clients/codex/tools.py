"""Finds the paths that a call of Codex's shell or patch tool names."""

import contextlib
import os
import re

from isdlc_cache.formats import shellwords

_PATCHED = re.compile(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$")


def paths_named(command: str, cwd: str) -> list[str]:
    """Take each word for a path, from the working folder and from each folder after a `cd`."""
    if command.startswith("*** Begin Patch"):
        return [os.path.join(cwd, path) for path in _PATCHED.findall(command)]
    # The plain words also cover a script in quotes, and one that is not for sh.
    words = re.findall(r"""[^\s"'`;|&<>()=:,]+""", command)
    with contextlib.suppress(ValueError):
        words += shellwords.split(command)
    folders, paths = [cwd], {cwd}
    for before, word in zip(["", *words], words, strict=False):
        paths.update(os.path.join(folder, word) for folder in folders)
        if before == "cd":
            folders += [os.path.join(cwd, word), os.path.join(folders[-1], word)]
    return sorted(paths)
