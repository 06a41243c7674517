"""Decides whether a reply is followed by a reminder of the open goal."""

import os
from collections.abc import Callable

from isdlc_cache.base import config
from isdlc_cache.work.goals import messages, snapshot, state, storage

# Stands for a conversation whose client does not tell its commands which one it is.
UNNAMED = "unnamed"

_REMEMBERED_CONVERSATIONS = 100
_LOCK_SECONDS = 2


def due(
    root: str,
    conversation: str,
    last_message: str,
    *,
    is_continuing: bool,
    is_waiting: bool,
    cli: str,
    is_headless: Callable[[], bool] = bool,
    is_in_workflow: Callable[[], bool] = bool,
) -> str:
    """Return the reminder that is due at the end of this reply, or "".

    `is_continuing` means that a hook has already prolonged this reply. `is_waiting` means that the
    reply has only paused, for work in the background. The two functions are called only if a
    reminder would otherwise be due.
    """
    if not os.path.lexists(os.path.join(root, storage.STATE)):
        return ""
    goal = snapshot.current(root)
    if not goal.reminded_purpose:
        return ""
    if _claims_completion(last_message, goal.reminded_purpose):
        _record(root, goal, completed=state.fingerprint(goal.reminded_purpose))
        return ""
    if is_continuing or is_waiting:
        return ""
    conversation = conversation_key(conversation) or "unknown"
    if goal.opened_in in (conversation, UNNAMED):
        _record(root, goal, opened_in="", set_by=conversation)
        return ""
    remind = config.load(root, strict=False)["session.remind"]
    if remind == "never" or (remind == "once" and conversation in goal.reminded_conversations):
        return ""
    if is_in_workflow():
        return ""
    if remind == "always":
        return messages.reminder(goal, cli)
    # A script would get the reply to the reminder in place of its answer.
    if conversation != goal.set_by and is_headless():
        return ""
    return messages.reminder(goal, cli) if _mark_reminded(root, goal, conversation) else ""


def conversation_key(conversation: str) -> str:
    """Shorten a client's ID for a conversation to one word for the state file."""
    return "".join(conversation.split())[:64]


def _claims_completion(message: str, purpose: str) -> bool:
    tag = f"<soul-complete>{purpose}</soul-complete>"
    return "".join(tag.split()) in "".join(message.split())


def _mark_reminded(root: str, goal: snapshot.Snapshot, conversation: str) -> bool:
    """Record that this conversation gets its one reminder. Return False if it has had it."""
    while conversation not in goal.reminded_conversations:
        reminded = [*goal.reminded_conversations, conversation][-_REMEMBERED_CONVERSATIONS:]
        # Where the mark cannot be written this raises: no reminder beats an endless one.
        if _record(root, goal, reminded=" ".join(reminded)):
            return True
        goal = snapshot.current(root)
        if not goal.reminded_purpose:
            break
    return False


def _record(root: str, seen: snapshot.Snapshot, **fields: str) -> bool:
    """Update the state file. Return False if another process changed the goal since `seen`."""
    with storage.lock(root, _LOCK_SECONDS):
        if snapshot.current(root) != seen:
            return False
        state.update(root, **fields)
        # Parsed now, so that the next start need not.
        snapshot.refresh(root)
    return True
