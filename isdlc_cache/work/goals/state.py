"""Reads and writes the reminder's state file, which stays on this machine."""

import os
import time
import zlib
from typing import NamedTuple

from isdlc_cache.base import files, frontmatter, git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.work.goals import storage

FORMAT = 1


class State(NamedTuple):
    active: bool
    started_at: str
    # Set by `hook-activate` only. Otherwise the goal file decides, as a teammate may close it.
    own_purpose: str
    # The conversations that have had their reminder.
    reminded: list[str]
    # The fingerprint of the purpose that the model has declared complete.
    completed: str
    # The conversation whose current reply turned the reminder on.
    opened_in: str
    # That conversation, once the reply has ended.
    set_by: str
    # Fingerprints of the decisions that were there before this goal; None if not recorded.
    earlier_decisions: list[str] | None
    # The goal files that were there before this goal, which closing it therefore leaves.
    earlier_files: list[str]
    # The name of the archive, while the goal is being moved there.
    closing: str


def load(root: str) -> State | None:
    path = os.path.join(root, storage.STATE)
    if not storage.exists(root, path):
        return None
    # A tracked file may have come with a clone, so it counts only if this user signed it.
    if not _is_signed(root, path) and git.is_tracked(path):
        return None
    fields, _ = frontmatter.split(files.read_text(path))
    if fields.get("version", str(FORMAT)) != str(FORMAT):
        raise IsdlcError("written by a newer isdlc", path=path, remedy="Upgrade isdlc.")
    active = frontmatter.flag_of(fields, "active")
    if active is None:
        cause = "its frontmatter is damaged: no `active: true` or `active: false`"
        remedy = "Correct it, or remove it with `isdlc hook-deactivate`."
        raise IsdlcError(cause, path=path, remedy=remedy)
    is_in_goal_file = fields.get("goal_file") == "true"
    earlier_decisions = None
    if "earlier_decisions" in fields:
        earlier_decisions = frontmatter.text_of(fields, "earlier_decisions").split()
    return State(
        active=active,
        started_at=frontmatter.text_of(fields, "started_at"),
        own_purpose="" if is_in_goal_file else frontmatter.text_of(fields, "soul_purpose"),
        reminded=frontmatter.text_of(fields, "reminded").split(),
        completed=frontmatter.text_of(fields, "completed"),
        opened_in=frontmatter.text_of(fields, "opened_in"),
        set_by=frontmatter.text_of(fields, "set_by"),
        earlier_decisions=earlier_decisions,
        earlier_files=frontmatter.text_of(fields, "earlier_files").split(),
        closing=frontmatter.text_of(fields, "closing"),
    )


def activate(
    root: str,
    purpose: str,
    *,
    goal_file: bool,
    conversation: str = "",
    earlier_decisions: list[str] | None = None,
) -> None:
    fields: dict[str, str | bool] = {
        "version": str(FORMAT),
        "active": True,
        "soul_purpose": purpose,
        "started_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "goal_file": goal_file,
        "opened_in": conversation,
    }
    if earlier_decisions is not None:
        fields["earlier_decisions"] = " ".join(earlier_decisions)
    _save(root, frontmatter.update("", fields))


def deactivate(root: str) -> None:
    storage.remove(root, os.path.join(root, storage.STATE))


def update(root: str, **fields: str | bool) -> None:
    _save(root, frontmatter.update(files.read_text(os.path.join(root, storage.STATE)), fields))


def fingerprint(text: str) -> str:
    """Return the short hash, ignoring whitespace, that the file keeps of a goal or decision."""
    return f"{zlib.crc32(''.join(text.split()).encode(errors='replace')):08x}"


def _save(root: str, text: str) -> None:
    path = os.path.join(root, storage.STATE)
    data = _signed(root, text).encode(errors="replace")
    files.write_atomic(path, data, inside=root, locked=True, follow_link=False)


def _signed(root: str, text: str) -> str:
    signature = storage.sign(root, frontmatter.update(text, {"seal": ""}))
    return frontmatter.update(text, {"seal": signature})


def _is_signed(root: str, path: str) -> bool:
    try:
        text = files.read_text(path)
    except IsdlcError:
        return False
    return text == _signed(root, text)
