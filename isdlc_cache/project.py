"""Finding the project, and the folders in it that are ours."""

import os

from isdlc_cache import files
from isdlc_cache.errors import IsdlcError

_LOOSE_MARKERS = (".git", "session-context", ".ai/cache/stages")


def find_project(start: files.StrPath = ".") -> str:
    """The nearest folder at or above `start` that has `.isdlc/`."""
    for folder in _upwards(start):
        if _is_project(folder):
            return folder
    raise IsdlcError(
        "no .isdlc folder here or above",
        path=os.path.abspath(start),
        remedy="Run `isdlc init`, or name the project with -C DIR.",
    )


def find_workspace(start: files.StrPath = ".") -> str:
    """For commands that need no install: the nearest project or repository, else `start`."""
    folders = _upwards(start)
    home = os.path.realpath(os.path.expanduser("~"))
    for folder in folders:
        marked = any(os.path.exists(os.path.join(folder, name)) for name in _LOOSE_MARKERS)
        # Dotfiles kept in git must not make one project of everything under the home folder.
        if _is_project(folder) or (marked and folder != home):
            return folder
    return folders[0]


def local_dir(root: files.StrPath, *names: str) -> str:
    """A folder under `.isdlc/local/`, which holds this machine's files and hides from git."""
    base = os.path.join(root, ".isdlc", "local")
    ignore = os.path.join(base, ".gitignore")
    folder = os.path.join(base, *names)
    os.makedirs(folder, exist_ok=True)
    if not os.path.exists(ignore):
        files.write_atomic(ignore, b"*\n")
    return folder


def _upwards(start: files.StrPath) -> list[str]:
    folders = [os.path.realpath(start)]
    if not os.path.isdir(folders[0]):
        raise IsdlcError("no such folder", path=start, remedy="Check the path.")
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def _is_project(folder: str) -> bool:
    # Upstream keeps the user's profiles in ~/.isdlc, which makes no project of the home folder.
    if folder == os.path.realpath(os.path.expanduser("~")):
        return os.path.isfile(os.path.join(folder, ".isdlc", "isdlc.toml"))
    return os.path.isdir(os.path.join(folder, ".isdlc"))
