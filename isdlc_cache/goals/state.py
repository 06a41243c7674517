"""The reminder's state file, which stays on this machine."""

import os
import time

from isdlc_cache import files, frontmatter
from isdlc_cache.errors import IsdlcError
from isdlc_cache.locks import Lock

FORMAT = 1
STEM = ".claude/session-lifecycle.local"

_REMEMBERED_CONVERSATIONS = 100


class State:
    def __init__(self, fields: dict[str, str]) -> None:
        self.active = frontmatter.FLAGS[fields["active"].lower()]
        self.started_at = frontmatter.text_of(fields, "started_at")
        # `session start` leaves the purpose to the goal file, where a teammate may close it.
        self.own_purpose = (
            "" if fields.get("goal_file") == "true" else frontmatter.text_of(fields, "soul_purpose")
        )
        self.reminded = frontmatter.text_of(fields, "reminded").split()
        self.completed = frontmatter.text_of(fields, "completed")


def path(root: str, suffix: str = "md") -> str:
    return os.path.join(root, f"{STEM}.{suffix}")


def lock(root: str, timeout: float = 60) -> Lock:
    """Held for every change to the goal files and to this one."""
    return Lock(path(root, "lock"), timeout)


def load(root: str) -> State | None:
    if not os.path.lexists(path(root)):
        return None
    fields = frontmatter.split(files.read_text(path(root)))[0]
    if fields.get("version", str(FORMAT)) != str(FORMAT):
        raise IsdlcError("written by a newer isdlc", path=path(root), remedy="Upgrade isdlc.")
    if frontmatter.text_of(fields, "active").lower() not in frontmatter.FLAGS:
        cause = "its frontmatter is damaged: no `active: true` or `active: false`"
        remedy = "Correct it, or remove it with `isdlc hook-deactivate`."
        raise IsdlcError(cause, path=path(root), remedy=remedy)
    return State(fields)


def activate(root: str, purpose: str, *, goal_file: bool) -> None:
    fields: dict[str, str | bool] = {
        "version": str(FORMAT),
        "active": True,
        "soul_purpose": purpose,
        "started_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "goal_file": goal_file,
    }
    deactivate(root)
    files.write_atomic(path(root), frontmatter.update("", fields).encode(), locked=True)


def deactivate(root: str) -> None:
    files.remove(path(root))


def update(root: str, **fields: str | bool) -> None:
    text = frontmatter.update(files.read_text(path(root)), fields)
    data = text.encode(errors="replace")
    files.write_atomic(path(root), data, durable=False, locked=True, follow_link=False)


def note_reminder(root: str, current: State, conversation: str) -> None:
    update(root, reminded=" ".join([*current.reminded, conversation][-_REMEMBERED_CONVERSATIONS:]))
