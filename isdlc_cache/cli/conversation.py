"""Finds the conversation whose model is running the current command, and how it runs isdlc."""

from isdlc_cache.clients import table
from isdlc_cache.goals.reminders import UNNAMED, conversation_key
from isdlc_cache.project import program


def running_conversation() -> str:
    """Return the conversation's key, or "" if a person runs the command in a terminal."""
    tools = table.shell_tools()
    sessions = [tool.session for tool in tools if tool.session]
    # One client may run inside another, and nothing says which is the inner one.
    if len(sessions) > 1 or any(tool.hides_session for tool in tools):
        return UNNAMED
    return conversation_key("".join(sessions))


def spelling(launcher: str) -> str:
    """Return how this conversation's model should run isdlc, given the install's launcher."""
    prefers_name = any(tool.prefers_name for tool in table.shell_tools())
    return program.for_model(launcher, prefers_name=prefers_name)
