"""Committing a closed goal's files and nothing else, so that the pushed branch has it closed."""

import os

from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals import places
from isdlc_cache.system import git

SUBJECT = "chore: archive the closed goal"

_WRITTEN_BY_COMMANDS = (places.PURPOSE, places.ACTIVE, places.DECISIONS)


def is_wanted(root: str) -> bool:
    return git.is_tracked(os.path.join(root, places.FOLDER))


def make(root: str) -> bool:
    """False if there was nothing to commit. Whatever else is staged stays staged."""
    paths = [os.path.realpath(places.goal_file(root, name)) for name in _WRITTEN_BY_COMMANDS]
    pathspecs = [f":(literal){path}" for path in paths]
    changed = [spec for spec in pathspecs if git.changed(root, spec)]
    if not changed:
        return False
    try:
        new = [spec for spec in changed if not git.run(root, "ls-files", "--", spec)]
        if new:
            git.run(root, "add", "--intent-to-add", "--", *new)
        git.run(root, "commit", "--quiet", "--only", "--message", SUBJECT, "--", *changed)
    except IsdlcError as error:
        cause = f"the archive in {places.FOLDER}/ is not committed: {error.cause}"
        raise IsdlcError(cause, remedy="Mend that, or pass --no-commit.") from error
    return True
