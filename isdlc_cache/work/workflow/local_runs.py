"""Keeps a run's documents out of git, with a copy in the user's state folder.

Git deletes ignored files along with a worktree, and without asking. The copy outlives that.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from isdlc_cache.base import files, git, jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.launchers import STATE_FOLDER
from isdlc_cache.sources.frameworks.isdlc_files import WORK_HOME
from isdlc_cache.work.workflow.definition import RECORD

_IGNORE = b"# The pull request's body has these documents. To commit them, delete this file.\n*\n"


def make_local(root: str, folder: str) -> None:
    path = os.path.join(root, folder, ".gitignore")
    files.write_atomic(path, _IGNORE, inside=root, follow_link=False)


def is_local(root: str, folder: str) -> bool:
    return folder.startswith(WORK_HOME) and Path(root, folder, ".gitignore").is_file()


def back_up(root: str, folder: str) -> None:
    """Copy a local run's folder to the state folder, if that can be written."""
    if not is_local(root, folder) or not git.top_of_checkout(root):
        return
    with suppress(OSError):
        copy = _copies(root) / folder.removeprefix(WORK_HOME)
        shutil.copytree(Path(root, folder), copy, ignore=_links, dirs_exist_ok=True)


def restore(root: str) -> None:
    """Bring back the folders of this branch's runs, where they are missing."""
    branch = git.current_branch(root)
    if not branch:
        return
    for record in _copies(root).glob(f"*/{RECORD}"):
        folder = Path(root, WORK_HOME, record.parent.name)
        with suppress(IsdlcError):
            if not folder.exists() and jsonfile.read_object(record).get("branch") == branch:
                files.require_inside(folder, root)
                shutil.copytree(record.parent, folder)


def _copies(root: str) -> Path:
    """Return the project's folder of copies, which is the same for all its worktrees."""
    top = git.top_of_checkout(root)
    project = os.path.join(git.common_folder_of(top), os.path.relpath(root, top))
    name = hashlib.sha256(os.fsencode(project)).hexdigest()[:16]
    return Path.home() / STATE_FOLDER / "runs" / name


def _links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if os.path.islink(os.path.join(folder, name))]
