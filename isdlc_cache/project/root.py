"""Finding the project, and the folders in it that are ours."""

import os

from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import files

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


def checkout_of(root: str, cwd: str) -> str:
    """The project in the worktree that `cwd` has moved to, or `root` if it is in no other."""
    if cwd == root or not os.path.isdir(cwd):
        return root
    own, other = top_of_checkout(root), top_of_checkout(cwd)
    if not own or not other or own == other or _repository_of(own) != _repository_of(other):
        return root
    moved = os.path.normpath(os.path.join(other, os.path.relpath(root, own)))
    return moved if os.path.isdir(moved) else root


def local_dir(root: files.StrPath, *names: str) -> str:
    """A folder under `.isdlc/local/`, which holds this machine's files and hides from git."""
    folder = os.path.join(root, ".isdlc")
    files.require_inside(folder, root)
    for name in ("local", *names):
        folder = os.path.join(folder, name)
        # We make no links here, so this one came with a clone.
        if os.path.islink(folder):
            files.remove(folder)
    os.makedirs(folder, exist_ok=True)
    ignore = os.path.join(root, ".isdlc", "local", ".gitignore")
    if not os.path.isfile(ignore):
        files.write_atomic(ignore, b"*\n", inside=root, follow_link=False)
    return folder


def top_of_checkout(folder: str) -> str:
    return next((top for top in _upwards(folder) if os.path.exists(os.path.join(top, ".git"))), "")


def git_folder_of(top: str) -> str:
    """As `git rev-parse --git-dir`, which a hook has no time to start."""
    folder = os.path.join(top, ".git")
    if os.path.isfile(folder):
        return os.path.join(top, files.read_text(folder).removeprefix("gitdir:").strip())
    return folder


def _repository_of(top: str) -> str:
    folder = git_folder_of(top)
    if os.path.isfile(common := os.path.join(folder, "commondir")):
        folder = os.path.join(folder, files.read_text(common).strip())
    return os.path.realpath(folder)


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
