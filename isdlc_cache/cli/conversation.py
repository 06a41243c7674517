"""What differs when a model runs a command: what it may run, which program it uses, and pages."""

import re
import shlex
from itertools import pairwise

import click

from isdlc_cache.base import program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import table
from isdlc_cache.clients.codex import sandbox_advice
from isdlc_cache.context import packing
from isdlc_cache.work.goals.reminders import UNNAMED, conversation_key


def require_allowed(ctx: click.Context, argv: list[str], folder: str, *, by_launcher: bool) -> None:
    """Refuse a command for which the client may not have asked the user, and say how to ask.

    Codex's rules miss a command with a redirection or a variable, but it always asks before one
    leaves the sandbox. Claude Code's rules know the program by its name, and need the subcommand
    right after the command.
    """
    _, command, subcommand, *_ = [*ctx.command_path.split(), "", ""]
    # `context` takes its subcommands as plain words.
    given = [subcommand, *ctx.params.get("words", ())[:1]]
    given += [f"--{flag}" for flag, value in ctx.params.items() if value is True]
    decisions = sorted(set(given).intersection(program.DECISIONS.get(command, ())))
    as_person = f"{program.PERSON} {shlex.join(argv)}"
    if program.is_agent():
        is_routine = not command or subcommand in program.ROUTINE.get(command, ())
        # `--live` starts a client, and `-C` would run another project's tests.
        if decisions or not is_routine or "--live" in given or folder != ".":
            cause = f"{program.AGENT} runs only routine commands, in the current project"
            raise IsdlcError(cause, remedy=f"If the user agrees, run `{as_person}`.")
    if not decisions or ctx.params.get("dry_run"):
        return
    cause = f"`{command} {decisions[0]}` is the user's decision, and needs their approval"
    for tool in table.shell_tools():
        if tool.escalation:
            raise IsdlcError(cause, remedy=f"Run it again {tool.escalation}.")
        if tool.asks_by_text and subcommand and (command, subcommand) not in pairwise(argv):
            raise IsdlcError(cause, remedy="Run it again with -C first, so that they are asked.")
        if tool.asks_by_text and by_launcher:
            raise IsdlcError(cause, remedy=f"Run `{as_person}`, so that they are asked.")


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
    for tool in table.shell_tools():
        if tool.escalation:
            text += f"\n\n{sandbox_advice(tool.escalation)}"
    return text


def paged(text: str, page: int | None, argv: list[str], *, is_json: bool) -> str:
    """Return a page of `text` if one is asked for or the shell tool would cut it, or else all."""
    # Each page ends with this command and the next page's number.
    command = f"{routine_program()} {re.sub(' --page[ =][0-9]+', '', shlex.join(argv))}"
    tools = table.shell_tools()
    if page:
        most_bytes = min((tool.page_bytes for tool in tools if tool.page_bytes), default=0)
        return packing.page(text, page, command, most_bytes)
    if not is_json and any(tool.needs_pages for tool in tools):
        return packing.page(text, 1, command)
    return text
