"""Find the project's root folder, and create our local folders in it."""

import os

from isdlc_cache.base import files, git
from isdlc_cache.base.errors import IsdlcError

_LOOSE_MARKERS = (".git", "session-context", ".ai/cache/stages")


def find_project(start: files.StrPath = ".") -> str:
    """Return the nearest folder at or above `start` that has `.isdlc/`."""
    for folder in files.folders_upwards(start):
        if _is_project(folder):
            return folder
    raise IsdlcError(
        "no .isdlc folder here or above",
        path=os.path.abspath(start),
        remedy="Run `isdlc init`, or name the project with -C DIR.",
    )


def find_workspace(start: files.StrPath = ".") -> str:
    """Return the nearest project or repository, or else `start`. No install is needed."""
    folders = files.folders_upwards(start)
    home = os.path.realpath(os.path.expanduser("~"))
    for folder in folders:
        marked = any(os.path.exists(os.path.join(folder, name)) for name in _LOOSE_MARKERS)
        # Dotfiles kept in git must not make one project of everything under the home folder.
        if _is_project(folder) or (marked and folder != home):
            return folder
    return folders[0]


def checkout_of(root: str, cwd: str) -> str:
    """Return the project's folder in the worktree that `cwd` is in, or else `root`."""
    if cwd == root or not os.path.isdir(cwd):
        return root
    own, other = git.top_of_checkout(root), git.top_of_checkout(cwd)
    if (
        not own
        or not other
        or own == other
        or git.common_folder_of(own) != git.common_folder_of(other)
    ):
        return root
    moved = os.path.normpath(os.path.join(other, os.path.relpath(root, own)))
    return moved if os.path.isdir(moved) else root


def local_dir(root: files.StrPath, *names: str) -> str:
    """Create and return a folder under `.isdlc/local/`, which git ignores."""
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


def _is_project(folder: str) -> bool:
    # iSDLC keeps user data in ~/.isdlc, which does not make the home folder a project.
    if folder == os.path.realpath(os.path.expanduser("~")):
        return os.path.isfile(os.path.join(folder, ".isdlc", "isdlc.toml"))
    return os.path.isdir(os.path.join(folder, ".isdlc"))
