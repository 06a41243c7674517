"""Stop, at the end of every reply: one reminder a conversation while a goal is open."""

import json
import os

from isdlc_cache import config
from isdlc_cache.goals import completion, messages, state
from isdlc_cache.goals.goal import Goal
from isdlc_hooks.event import Event


def handle(event: Event) -> str:
    if not os.path.lexists(state.path(event.root)):
        return ""
    with state.lock(event.root, timeout=2):
        reason = _remind(event, Goal(event.root))
    return json.dumps({"decision": "block", "reason": reason}) if reason else ""


def _remind(event: Event, goal: Goal) -> str:
    current, purpose = goal.state, goal.reminded_purpose
    if not current or completion.reminder_status(goal) != "on":
        return ""
    message = event.text("last_assistant_message")
    if "last_assistant_message" not in event.fields:
        message = completion.last_message(event.text("transcript_path"))
    if completion.is_claimed(message, purpose):
        state.update(goal.root, completed=completion.fingerprint(purpose))
        return ""
    if event.fields.get("stop_hook_active"):
        return ""
    remind = config.load(goal.root, strict=False)["session.remind"]
    conversation = "".join(event.text("session_id").split())[:64] or "unknown"
    if remind == "never" or (remind == "once" and conversation in current.reminded):
        return ""
    if remind == "once":
        # Where the marker cannot be written this raises: no reminder beats an endless one.
        state.note_reminder(goal.root, current, conversation)
    return messages.reminder(goal, purpose)
