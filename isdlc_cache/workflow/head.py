"""The branch that is checked out, read from git's files: a hook has no time to start git."""

import os

from isdlc_cache import files
from isdlc_cache.errors import IsdlcError

_BRANCH = "ref: refs/heads/"


def branch(folder: str) -> str:
    """Empty outside a repository and on a detached HEAD."""
    while not os.path.exists(store := os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return ""
        folder = os.path.dirname(folder)
    try:
        if os.path.isfile(store):
            store = os.path.join(folder, files.read_text(store).removeprefix("gitdir:").strip())
        pointer = files.read_text(os.path.join(store, "HEAD")).strip()
    except IsdlcError:
        return ""
    if pointer == f"{_BRANCH}.invalid":
        # Only git can read a reftable, and other repositories are spared this import.
        from isdlc_cache import git

        return git.ask(folder, "branch", "--show-current") or ""
    return pointer.removeprefix(_BRANCH) if pointer.startswith(_BRANCH) else ""
