"""Knowing that a model, and not a person at a terminal, runs the command."""

import os

from isdlc_cache.goals.reminders import conversation_key


def running_conversation() -> str:
    """The conversation whose reply is running this command; empty in a terminal."""
    return conversation_key(os.environ.get("CLAUDE_CODE_SESSION_ID", ""))
