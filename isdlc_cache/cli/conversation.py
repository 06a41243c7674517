"""Finds the conversation whose model is running the current command."""

from isdlc_cache.clients import table
from isdlc_cache.goals.reminders import UNNAMED, conversation_key


def running_conversation() -> str:
    """Return the conversation's key, or "" if a person runs the command in a terminal."""
    tools = table.shell_tools()
    sessions = [tool.session for tool in tools if tool.session]
    # One client may run inside another, and nothing says which is the inner one.
    if len(sessions) > 1 or any(tool.hides_session for tool in tools):
        return UNNAMED
    return conversation_key("".join(sessions))
