"""Finds the conversation whose model is running the current command, and how it runs isdlc."""

from isdlc_cache.base import program
from isdlc_cache.clients import table
from isdlc_cache.clients.codex_install import sandbox_advice
from isdlc_cache.work.goals.reminders import UNNAMED, conversation_key


def running_conversation() -> str:
    """Return the conversation's key, or "" if a person runs the command in a terminal."""
    tools = table.shell_tools()
    sessions = [tool.session for tool in tools if tool.session]
    # One client may run inside another, and nothing says which is the inner one.
    if len(sessions) > 1 or any(tool.hides_session for tool in tools):
        return UNNAMED
    return conversation_key("".join(sessions))


def routine_program() -> str:
    """Return the program with which the reader, a model or a person, runs a routine command."""
    if program.is_agent() or running_conversation():
        return program.AGENT
    return program.name()


def with_sandbox_advice(text: str) -> str:
    """Add which commands must leave the sandbox, if this one runs in such a sandbox."""
    advice = [sandbox_advice(tool.escalation) for tool in table.shell_tools() if tool.escalation]
    return "\n\n".join([text, *advice])
