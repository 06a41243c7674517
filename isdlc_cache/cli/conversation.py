"""Knowing that a model, and not a person at a terminal, runs the command."""

import os

from isdlc_cache.goals.reminders import UNNAMED, conversation_key

_SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID", "COPILOT_AGENT_SESSION_ID")


def running_conversation() -> str:
    """The conversation whose reply is running this command; empty in a terminal."""
    sessions = [os.environ[name] for name in _SESSION_VARIABLES if os.environ.get(name)]
    # One client may run inside another, and nothing says which is the inner one.
    if len(sessions) > 1 or os.environ.get("GEMINI_CLI"):
        return UNNAMED
    return conversation_key("".join(sessions))
