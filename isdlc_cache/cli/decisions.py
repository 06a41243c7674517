"""Refuses a command for which the client may not have asked the user, and says how to ask."""

import argparse
import shlex

from isdlc_cache.base import program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import table


def require_routine(arguments: argparse.Namespace, argv: list[str]) -> None:
    """Keep the model's program to commands that need nobody's approval."""
    command, subcommand = _command_of(arguments)
    is_routine = not command or subcommand in program.ROUTINE.get(command, ())
    # `--live` starts a client, and `-C` would run another project's tests.
    goes_further = getattr(arguments, "live", False) or arguments.folder != "."
    if goes_further or not is_routine or _decision_in(arguments):
        cause = f"{program.AGENT} runs only routine commands, in the current project"
        raise IsdlcError(cause, remedy=f"If the user agrees, run `{_as_person(argv)}`.")


def require_asked(arguments: argparse.Namespace, argv: list[str], *, by_launcher: bool) -> None:
    """Refuse a decision that the client's rules may have missed.

    Codex's rules miss a command with a redirection or a variable, but it always asks before one
    leaves the sandbox. Claude Code's rules know the program by its name, with `-C` before the
    command or after the subcommand.
    """
    decision = _decision_in(arguments)
    if not decision or getattr(arguments, "dry_run", False):
        return
    command, subcommand = _command_of(arguments)
    cause = f"`{command} {decision}` is the user's decision, and needs their approval"
    is_split = bool(subcommand) and argv[argv.index(command) + 1] != subcommand
    for tool in table.shell_tools():
        if tool.escalation:
            raise IsdlcError(cause, remedy=f"Run it again {tool.escalation}.")
        if tool.asks_by_text and is_split:
            raise IsdlcError(cause, remedy="Run it again with -C first, so that they are asked.")
        if tool.asks_by_text and by_launcher:
            raise IsdlcError(cause, remedy=f"Run `{_as_person(argv)}`, so that they are asked.")


def _command_of(arguments: argparse.Namespace) -> tuple[str, str]:
    typed: str = getattr(arguments, "typed", "")
    command, _, rest = typed.removeprefix("isdlc ").partition(" ")
    subcommand = rest.partition(" ")[0]
    return command, subcommand


def _decision_in(arguments: argparse.Namespace) -> str:
    """Return the subcommand or flag that makes this command a decision, or ""."""
    command, subcommand = _command_of(arguments)
    # `context` takes its subcommands as plain words.
    given = [subcommand, *getattr(arguments, "words", [])[:1]]
    given += [f"--{flag}" for flag, value in vars(arguments).items() if value is True]
    return next((word for word in program.DECISIONS.get(command, ()) if word in given), "")


def _as_person(argv: list[str]) -> str:
    return f"{program.PERSON} {shlex.join(argv)}"
