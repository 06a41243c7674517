"""The tree of commands, and what they all share: `-C`, `--json`, an example and completion."""

import io
import json
import os
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import click
from click.shell_completion import shell_complete

from isdlc_cache import __version__
from isdlc_cache.base import paths, program
from isdlc_cache.base.errors import suggest
from isdlc_cache.base.paths import Layout, find_project, find_workspace
from isdlc_cache.cli import conversation, output

# Each command's module, which is imported only when the command is chosen.
COMMANDS = {
    **dict.fromkeys(("init", "doctor", "update", "uninstall"), "install"),
    **{name: name for name in ("config", "context", "stats", "cache")},
    **dict.fromkeys(("discover", "skill"), "skills"),
    **dict.fromkeys(("session", "hook-activate", "hook-deactivate"), "session"),
    **{name: name for name in ("workflow", "delegate")},
    **dict.fromkeys(("stage", "run"), "pipelines"),
}
# A far larger number would overflow the system's timers.
POSITIVE = click.IntRange(1, 10**9)


@dataclass
class Invocation:
    """One run of the program. Every command gets it as its first argument."""

    argv: list[str]
    by_launcher: bool = False
    folder: str = "."
    json: bool = False
    # What `--json` prints in place of the command's text.
    fields: object = None

    @property
    def root(self) -> str:
        """Return the nearest project or repository, or else the folder. No install is needed."""
        return find_workspace(self.folder)

    def workspace(self) -> Layout:
        return paths.select(self.root, self.folder)

    def project(self) -> Layout:
        """Return the installed project. Raise if there is none, or a monorepo selects none."""
        selected = paths.select(find_project(self.folder), self.folder)
        if selected.problem:
            raise selected.problem
        return selected

    def report(self, fields: object, text: str, *, verbatim: bool = False) -> None:
        """Set the fields and print the text. A document, diff or prompt is `verbatim`."""
        self.fields = fields
        print(text if verbatim else output.wrap(text))


def _remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    if value and param.name:
        setattr(ctx.obj, param.name, value)


class CliCommand(click.Command):
    """A command with `-C`, `--json` and an example, which checks who may run it."""

    # We refuse them ourselves, with a remedy.
    allow_extra_args = True

    def __init__(self, *args: Any, example: str = "", json: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.example = example
        shared: dict[str, Any] = {"expose_value": False, "callback": _remember}
        text = "Look for the project from DIR."
        folder = click.Path(file_okay=False, readable=False)
        self.params.append(
            click.Option(["-C", "folder"], type=folder, metavar="DIR", help=text, **shared)
        )
        if json:
            self.params.append(click.Option(["--json"], is_flag=True, help="Print JSON.", **shared))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Take a word such as "- item" for the command's text, since no flag has a space."""
        valued = {flag for p in self.params if not getattr(p, "is_flag", True) for flag in p.opts}
        for index, word in enumerate(args):
            is_text = re.match(r"-(?!C)[^=]* ", word) and ["", *args][index] not in valued
            if is_text and self.allow_interspersed_args and "--" not in args:
                return super().parse_args(ctx, [*args[:index], *args[index + 1 :], "--", word])
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            formatter.write(f"  {ctx.command_path} {self.example}".rstrip() + "\n")

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.invoked_subcommand or not self.callback:
            return None
        if ctx.args:
            ctx.fail(f"Unexpected '{ctx.args[0]}'. Put quotes around a text of several words.")
        call: Invocation = ctx.obj
        conversation.require_allowed(ctx, call.argv, call.folder, by_launcher=call.by_launcher)
        try:
            with redirect_stdout(io.StringIO() if call.json else sys.stdout):
                return ctx.invoke(self.callback, call, **ctx.params)
        finally:
            # A command may fail after it has done part of its work.
            if call.json and call.fields is not None:
                print(json.dumps(call.fields, indent=2, ensure_ascii=False))


class CliGroup(click.Group, CliCommand):
    """A command with subcommands. Its own function runs only if none is given."""

    command_class = CliCommand
    group_class = type

    def __init__(self, *args: Any, json: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, json=json, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, list(args))
        if "--" in args[: len(args) - len(rest)] and not ctx.resilient_parsing:
            # `workflow -- approve` would slip past a client's rule for `workflow approve`.
            ctx.fail("-- goes after the whole command, before its text.")
        return rest


class _Program(CliGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(program.ROUTINE if program.is_agent() else COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS and not ctx.resilient_parsing:
            ctx.fail(f"No such command '{cmd_name}'. {suggest(cmd_name, COMMANDS)}")
        return load(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if program.is_agent():
            rows = [(name, " ".join(words).strip()) for name, words in program.ROUTINE.items()]
            with formatter.section(f"Routine commands ({program.PERSON} has the others)"):
                formatter.write_dl(rows)
        else:
            super().format_commands(ctx, formatter)


@click.group(cls=_Program, invoke_without_command=True, example="context")
@click.version_option(__version__, message="isdlc %(version)s")
def isdlc(call: Invocation) -> None:
    """Gives coding agents a project's static knowledge once.

    With no command, it shows the project's state. Each command has --help.
    """
    import_module("isdlc_cache.cli.first_screen").show(call.folder)


def run(call: Invocation) -> int:
    """Run a command line, or answer a shell that asks for completions. Return the exit status."""
    name = os.path.basename(sys.argv[0])
    if name not in (program.AGENT, program.PERSON):
        name = "isdlc"
    variable = f"_{name.upper().replace('-', '_')}_COMPLETE"
    if instruction := os.environ.get(variable):
        return shell_complete(isdlc, {"obj": call}, name, variable, instruction)
    # `click.Command.main` would exit 1 for Ctrl-C and for a closed pipe.
    settings: dict[str, Any] = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
    try:
        with isdlc.make_context(name, list(call.argv), obj=call, **settings) as ctx:
            return int(isdlc.invoke(ctx) or 0)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code


def load(name: str) -> click.Command:
    module = import_module(f"isdlc_cache.cli.{COMMANDS[name]}")
    found: click.Command = getattr(module, name.replace("-", "_"))
    return found


def pairs_option(flag: str, name: str, text: str) -> Callable[[Any], Any]:
    """Declare an option that takes `K=V` any number of times, and gives a dictionary."""

    def split(ctx: click.Context, param: click.Parameter, pairs: list[str]) -> dict[str, str]:
        values = {}
        for pair in pairs:
            key, equals, value = pair.partition("=")
            if not (key and equals):
                raise click.BadParameter(f"expected K=V, not '{pair}'")
            values[key] = value
        return values

    return click.option(flag, name, multiple=True, callback=split, metavar="K=V", help=text)


page_option = click.option(
    "--page", type=POSITIVE, metavar="N", help="Print one page, short enough for an agent's shell."
)
