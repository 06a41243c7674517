"""Finds the conversation whose model is running the current command, and how it runs isdlc."""

import os

from isdlc_cache.clients import table
from isdlc_cache.clients.shared.decisions import sandbox_advice
from isdlc_cache.goals.reminders import UNNAMED, conversation_key
from isdlc_cache.project import launchers, paths, program


def running_conversation() -> str:
    """Return the conversation's key, or "" if a person runs the command in a terminal."""
    tools = table.shell_tools()
    sessions = [tool.session for tool in tools if tool.session]
    # One client may run inside another, and nothing says which is the inner one.
    if len(sessions) > 1 or any(tool.hides_session for tool in tools):
        return UNNAMED
    return conversation_key("".join(sessions))


def spelling(root: str) -> str:
    """Return how this conversation's model should run isdlc in the project."""
    client = next((tool.client for tool in table.shell_tools() if tool.client), "")
    launcher = launchers.installed_cli(os.path.join(root, paths.RECEIPT), client=client)
    return program.for_model(launcher, prefers_name=bool(client))


def with_sandbox_advice(text: str) -> str:
    """Add which commands must leave the sandbox, if this one runs in such a sandbox."""
    advice = [sandbox_advice(tool.escalation) for tool in table.shell_tools() if tool.escalation]
    return "\n\n".join([text, *advice])
