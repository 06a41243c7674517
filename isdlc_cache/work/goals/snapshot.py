"""Caches what the hooks need of a goal, so that they parse nothing until its files change.

The cache is in the home folder, so a project that is read-only or has no install stays untouched.
"""

import contextlib
import hashlib
import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from isdlc_cache.base import files, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.signing import Memo
from isdlc_cache.context import denials
from isdlc_cache.work.goals import storage

FORMAT = 3
RECENT = 3

_KEPT_SECONDS = 30 * 24 * 3_600


class Snapshot(NamedTuple):
    # Empty when no goal is open.
    purpose: str = ""
    is_paused: bool = False
    open_tasks: Sequence[str] = ()
    done_tasks: Sequence[str] = ()
    # Oldest first.
    recent_notes: Sequence[str] = ()
    recent_decisions: Sequence[str] = ()
    # Empty unless the reminder is on.
    reminded_purpose: str = ""
    reminded_conversations: Sequence[str] = ()
    # The conversation whose current reply turned the reminder on.
    opened_in: str = ""
    # That conversation, once the reply has ended.
    set_by: str = ""


def current(root: str) -> Snapshot:
    """Return the goal as its files have it now. Damaged files raise `IsdlcError`."""
    if not any(
        os.path.lexists(os.path.join(root, name)) for name in (storage.FOLDER, storage.STATE)
    ):
        return Snapshot()
    if stored := _memo(root).load():
        return Snapshot(**stored)
    return refresh(root)


def refresh(root: str) -> Snapshot:
    """Read the goal files, and store the result where the home folder allows it."""
    sources = _stamp_sources(os.path.realpath(root))
    snapshot = _read(root)
    _memo(root).save(snapshot._asdict(), sources)
    with contextlib.suppress(IsdlcError, OSError):
        _drop_old_copies()
    return snapshot


def _read(root: str) -> Snapshot:
    # This brings in the Markdown and YAML parsers, which a warm hook must not pay for.
    from isdlc_cache.work.goals.goal import Goal

    goal = Goal(root)
    snapshot = Snapshot(
        purpose=goal.purpose,
        is_paused=goal.is_paused,
        open_tasks=goal.open_tasks,
        done_tasks=goal.done_tasks,
        recent_notes=goal.notes[-RECENT:],
        recent_decisions=goal.decisions()[-RECENT:],
    )
    if not goal.state or goal.reminder_status != "on":
        return snapshot
    return snapshot._replace(
        reminded_purpose=goal.reminded_purpose,
        reminded_conversations=goal.state.reminded,
        opened_in=goal.state.opened_in,
        set_by=goal.state.set_by,
    )


def _stamp_sources(root: str) -> dict[str, str]:
    # The folder comes first: it changes when a file appears under another letter case.
    recorded = {}
    for name in (storage.FOLDER, storage.STATE):
        recorded[name] = files.record_stamp(os.path.join(root, name))
    for path in denials.sources(root):
        recorded[path] = files.record_stamp(path)
    shared = (storage.PURPOSE, storage.ACTIVE, storage.DECISIONS, storage.FEATURES)
    archived = storage.list_archive(root, storage.CLOSED_DECISIONS)[-RECENT:]
    for name in (*shared, storage.CLOSED_DECISIONS, *archived):
        path = storage.goal_file(root, name)
        recorded[path] = files.record_stamp(path)
    return recorded


def _folder() -> str:
    return os.path.join(os.path.expanduser("~"), os.path.dirname(signing.KEY_FILE), "goals")


def _memo(root: str) -> Memo:
    root = os.path.realpath(root)
    name = hashlib.blake2b(os.fsencode(root), digest_size=16).hexdigest()
    # The version is in the name, as several releases of isdlc may share the home folder.
    return Memo(os.path.join(_folder(), f"{name}.v{FORMAT}"), root, inside=_folder())


def _drop_old_copies() -> None:
    """Delete old snapshots, since their projects may be gone."""
    for entry in list(os.scandir(_folder())):
        if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
            files.remove(entry.path)
