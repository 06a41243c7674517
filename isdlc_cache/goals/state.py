"""The reminder's state file, which stays on this machine."""

import os
import time
from dataclasses import dataclass

from isdlc_cache import files, frontmatter, git
from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals import places
from isdlc_cache.locks import Lock

FORMAT = 1


@dataclass(frozen=True)
class State:
    active: bool
    started_at: str
    # Empty after `session start`, which leaves it to the goal file, where a teammate may close it.
    own_purpose: str
    reminded: list[str]
    completed: str
    opened_in: str


def lock(root: str, timeout: float = 60) -> Lock:
    """Held for every change to the goal files and to the local ones."""
    path = os.path.join(root, places.LOCK)
    files.require_inside(os.path.dirname(path), root)
    return Lock(path, timeout)


def is_own(root: str, name: str) -> bool:
    """Whether this local file is there and was made here. A link or a tracked file was cloned."""
    path = os.path.join(root, name)
    if not os.path.exists(path) or os.path.islink(path):
        return False
    return files.is_inside(path, root) and not git.is_tracked(path)


def load(root: str) -> State | None:
    if not is_own(root, places.STATE):
        return None
    path = os.path.join(root, places.STATE)
    fields, _ = frontmatter.split(files.read_text(path))
    if fields.get("version", str(FORMAT)) != str(FORMAT):
        raise IsdlcError("written by a newer isdlc", path=path, remedy="Upgrade isdlc.")
    active = frontmatter.FLAGS.get(frontmatter.text_of(fields, "active").lower())
    if active is None:
        cause = "its frontmatter is damaged: no `active: true` or `active: false`"
        remedy = "Correct it, or remove it with `isdlc hook-deactivate`."
        raise IsdlcError(cause, path=path, remedy=remedy)
    is_in_goal_file = fields.get("goal_file") == "true"
    return State(
        active=active,
        started_at=frontmatter.text_of(fields, "started_at"),
        own_purpose="" if is_in_goal_file else frontmatter.text_of(fields, "soul_purpose"),
        reminded=frontmatter.text_of(fields, "reminded").split(),
        completed=frontmatter.text_of(fields, "completed"),
        opened_in=frontmatter.text_of(fields, "opened_in"),
    )


def activate(root: str, purpose: str, *, goal_file: bool, conversation: str = "") -> None:
    """`conversation` is the one that is running this command, if any."""
    fields: dict[str, str | bool] = {
        "version": str(FORMAT),
        "active": True,
        "soul_purpose": purpose,
        "started_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "goal_file": goal_file,
    }
    if conversation:
        fields["opened_in"] = conversation
    _save(root, frontmatter.update("", fields))


def deactivate(root: str) -> None:
    remove(root, places.STATE)


def update(root: str, **fields: str | bool) -> None:
    _save(root, frontmatter.update(files.read_text(os.path.join(root, places.STATE)), fields))


def remove(root: str, name: str) -> None:
    path = os.path.join(root, name)
    files.require_inside(os.path.dirname(path), root)
    files.remove(path)


def _save(root: str, text: str) -> None:
    path = os.path.join(root, places.STATE)
    data = text.encode(errors="replace")
    files.write_atomic(path, data, inside=root, locked=True, follow_link=False)
