"""What the hooks say about the open goal: at a start, before a compaction and after a reply.

Importing the Markdown and YAML parsers takes longer than a whole hook, so hooks read a snapshot of
the goal. It is in the home folder, which leaves a read-only project or one with no install alone.
"""

import hashlib
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from isdlc_cache.base import files, launchers, program
from isdlc_cache.base.signing import Memo
from isdlc_cache.base.text import clip, one_line, units
from isdlc_cache.clients.events import Stop
from isdlc_cache.work.goals import storage

# How many finished tasks, notes and decisions are shown.
RECENT = 3
# Claude Code limits a hook to 10,000 characters. This leaves a margin for the headings.
ROOM = 9_200
CLOSED = "The goal has been closed, and none is open."
# Stands for a conversation whose client does not tell its commands which one it is.
UNNAMED = "unnamed"

_SNAPSHOT_FORMAT = 3
_PURPOSE_ROOM = 4_000
_REMEMBERED_CONVERSATIONS = 100


class Snapshot(NamedTuple):
    # Empty when no goal is open.
    purpose: str = ""
    is_paused: bool = False
    open_tasks: Sequence[str] = ()
    done_tasks: Sequence[str] = ()
    # Oldest first.
    recent_notes: Sequence[str] = ()
    recent_decisions: Sequence[str] = ()
    # These are empty unless the reminder is on. `goal.State` explains them.
    reminded_purpose: str = ""
    reminded_conversations: Sequence[str] = ()
    opened_in: str = ""
    set_by: str = ""


def current(root: str) -> Snapshot:
    """Return the goal as its files have it now. Damaged files raise `IsdlcError`."""
    if not any(os.path.lexists(f"{root}/{name}") for name in (storage.FOLDER, storage.STATE)):
        return Snapshot()
    if stored := _memo(root).load():
        return Snapshot(**stored)
    return refresh(root)


def refresh(root: str) -> Snapshot:
    """Read the goal files, and store the snapshot where the home folder allows it."""
    from isdlc_cache.context.door import denial_sources
    from isdlc_cache.work.goals.goal import Goal

    real = os.path.realpath(root)
    sources = {path: files.record_stamp(path) for path in (*_sources(real), *denial_sources(real))}
    goal = Goal(root)
    snapshot = Snapshot(
        purpose=goal.purpose,
        is_paused=goal.is_paused,
        open_tasks=goal.open_tasks,
        done_tasks=goal.done_tasks,
        recent_notes=goal.notes[-RECENT:],
        recent_decisions=goal.decisions()[-RECENT:],
    )
    if goal.state and goal.reminder_status == "on":
        snapshot = snapshot._replace(
            reminded_purpose=goal.reminded_purpose,
            reminded_conversations=goal.state.reminded.split(),
            opened_in=goal.state.opened_in,
            set_by=goal.state.set_by,
        )
    _memo(root).save(snapshot._asdict(), sources)
    return snapshot


def _sources(root: str) -> list[str]:
    # The folder counts too: it changes when a file appears under another letter case.
    paths = [os.path.join(root, storage.FOLDER), os.path.join(root, storage.STATE)]
    names = [storage.PURPOSE, storage.ACTIVE, storage.DECISIONS, storage.FEATURES]
    names.append(storage.CLOSED_DECISIONS)
    names += storage.list_archive(root, storage.CLOSED_DECISIONS)[-RECENT:]
    return [*paths, *(storage.goal_file(root, name) for name in names)]


def _memo(root: str) -> Memo:
    root = os.path.realpath(root)
    folder = os.path.join(launchers.state_folder(), "goals")
    name = hashlib.blake2b(os.fsencode(root), digest_size=16).hexdigest()
    # The version is in the name, as several releases of isdlc may share the home folder.
    return Memo(os.path.join(folder, f"{name}.v{_SNAPSHOT_FORMAT}"), root, inside=folder)


def for_model(goal: Snapshot, cli: str, room: int = ROOM) -> str:
    purpose = clip(goal.purpose, _PURPOSE_ROOM)
    room -= units(purpose)
    progress = [f"Done: {task}" for task in goal.done_tasks[-RECENT:]]
    progress += goal.recent_notes
    return _paragraphs(
        "# isdlc goal",
        "The user has paused this goal:" if goal.is_paused else "The goal of this work:",
        purpose,
        _listed("Open tasks", goal.open_tasks, room // 2),
        _listed("Recent progress, newest first", progress[::-1], room // 4),
        _listed("Recent decisions, newest first", goal.recent_decisions[::-1], room // 4),
        f"The full record is in {storage.FOLDER}/. Keep it current with `{cli} session task done"
        " 'TASK'` and `session note 'TEXT'`. Only the user closes a goal.",
    )


def for_user(goal: Snapshot) -> str:
    label = "Paused goal" if goal.is_paused else "Goal"
    line = f"{label}: {clip(one_line(goal.purpose), 400)}"
    if goal.open_tasks or goal.done_tasks:
        line += f" ({len(goal.open_tasks)} open, {len(goal.done_tasks)} done)"
    return line


def for_summariser(goal: Snapshot) -> str:
    purpose = clip(goal.purpose, _PURPOSE_ROOM)
    return _paragraphs(
        "Keep this goal and its open tasks in the summary, word for word, with any progress.",
        f"Goal: {purpose}",
        _listed(f"Open tasks ({len(goal.open_tasks)})", goal.open_tasks, ROOM - units(purpose)),
    )


def due(root: str, conversation: str, stop: Stop, is_in_workflow: Callable[[], bool] = bool) -> str:
    """Return the reminder that is due at the end of this reply, or "".

    `is_in_workflow` is slow, so it is called only if a reminder would otherwise be due.
    """
    if not os.path.lexists(os.path.join(root, storage.STATE)):
        return ""
    goal = current(root)
    if not goal.reminded_purpose:
        return ""
    claim = f"<soul-complete>{goal.reminded_purpose}</soul-complete>"
    if "".join(claim.split()) in "".join(stop.last_message.split()):
        _record(root, goal, completed=storage.fingerprint(goal.reminded_purpose))
        return ""
    if stop.is_continuing or stop.is_waiting:
        return ""
    conversation = conversation_key(conversation) or "unknown"
    if goal.opened_in in (conversation, UNNAMED):
        _record(root, goal, opened_in="", set_by=conversation)
        return ""
    # A start imports this module too, and has no time for the settings' libraries.
    from isdlc_cache.base import config

    remind = config.load(root, strict=False, only="session.")["session.remind"]
    has_had_it = remind == "once" and conversation in goal.reminded_conversations
    if remind == "never" or has_had_it or is_in_workflow():
        return ""
    # A script would get the reply to the reminder in place of its answer.
    if remind == "once" and conversation != goal.set_by and stop.is_headless():
        return ""
    # Where the mark cannot be written this raises: no reminder beats an endless one.
    if remind == "once" and not _record(root, goal, reminding=conversation):
        return ""
    purpose, cli = clip(goal.reminded_purpose, _PURPOSE_ROOM), program.name()
    return _paragraphs(
        f"This goal is still open: {purpose}",
        _listed("Open tasks", goal.open_tasks, 800),
        "Tell the user so in two lines, and start no new work. They can close it with"
        f" `{cli} session close`, pause it with `{cli} session pause`, or simply go on.",
        f"Only if it is fully met, end your reply with <soul-complete>{purpose}</soul-complete>",
    )


def conversation_key(conversation: str) -> str:
    """Shorten a client's ID for a conversation to one word for the state file."""
    return "".join(conversation.split())[:64]


def _record(root: str, seen: Snapshot, reminding: str = "", **fields: str) -> bool:
    """Update the state file, unless another process has changed the goal or sent this reminder."""
    from isdlc_cache.work.goals.goal import save_state

    with storage.lock(root, timeout=2):
        goal = current(root)
        reminded = goal.reminded_conversations
        if goal.reminded_purpose != seen.reminded_purpose or reminding in reminded:
            return False
        fields["reminded"] = " ".join([*reminded, reminding][-_REMEMBERED_CONVERSATIONS:]).strip()
        save_state(root, is_new=False, **fields)
        # Parsed now, so that the next start need not.
        refresh(root)
    return True


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _listed(title: str, entries: Sequence[str], room: int) -> str:
    if not entries:
        return ""
    lines = [f"{title}:"]
    for shown, entry in enumerate(entries):
        line = f"- {clip(entry, min(600, room // 2 + 100))}"
        room -= units(line) + 1
        if room < 0:
            lines.append(f"- and {len(entries) - shown:,} more")
            break
        lines.append(line)
    return "\n".join(lines)
