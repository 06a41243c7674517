"""Stop, at the end of every reply: one reminder a conversation while a goal is open."""

import json

from isdlc_cache import program
from isdlc_cache.goals import completion, reminders
from isdlc_hooks.event import Event


def handle(event: Event) -> str:
    message = event.text("last_assistant_message")
    if "last_assistant_message" not in event.fields:
        message = completion.last_message(event.text("transcript_path"))
    reminder = reminders.due(
        event.root,
        event.text("session_id"),
        message,
        is_continuing=bool(event.fields.get("stop_hook_active")),
        is_waiting=bool(event.fields.get("background_tasks")),
        cli=program.name(),
    )
    if not reminder:
        return ""
    specific = {"hookEventName": "Stop", "additionalContext": reminder}
    return json.dumps({"hookSpecificOutput": specific})
