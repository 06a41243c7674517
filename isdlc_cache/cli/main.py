"""The entry point, which picks the command and turns every error into one line."""

import argparse
import gc
import os
import signal
import sys
from importlib import import_module

from isdlc_cache import __version__
from isdlc_cache.base import launchers, program
from isdlc_cache.base.errors import IsdlcError, from_os_error, suggest
from isdlc_cache.cli import output, parsing

# Only the chosen command's module is imported. Its `register` is called, or the function named.
COMMANDS = {
    "init": ("init", "Install into a project"),
    "update": ("update", "Refresh and repair an install"),
    "uninstall": ("uninstall", "Undo an install and keep your own work"),
    "doctor": ("doctor", "Check that context reaches the model"),
    "context": ("context", "Show what each agent is sent and why, and change it"),
    "config": ("config", "Read or change a setting"),
    "cache": ("cache", "Rebuild, inspect or print the session cache and briefs"),
    "skill": ("skill", "Add, wire, remove or list external skills"),
    "discover": ("discover", "Scan the project and write its project skills"),
    "session": ("session", "Keep a goal alive, and close it with a pull request"),
    "workflow": ("workflow", "Take a change through its phases and gates"),
    "hook-activate": ("session:register_activate", "Turn on the reminder for a goal"),
    "hook-deactivate": ("session:register_deactivate", "Turn off the reminder"),
    "delegate": ("delegate", "Hand a task to a cheaper model"),
    "stage": ("stage", "Cache any command's output"),
    "run": ("run", "Run a pipeline of cached stages"),
    "stats": ("stats", "Count the reads and tokens of your real conversations"),
}
# What `--help` lists. The other commands are there for older scripts.
_GROUPS = {
    "give your agents context": ("context", "discover", "skill", "stats", "cache"),
    "take work to a pull request": ("session", "workflow", "delegate"),
    "skip repeated work": ("stage", "run"),
    "set up": ("init", "doctor", "config", "update", "uninstall"),
}
_NOT_COMMANDS = {"status": "`isdlc` alone shows the state.", "help": "Use `isdlc --help`."}


def agent() -> int:
    """Run as `isdlc-agent`, the model's program."""
    sys.argv[0] = program.AGENT
    return main()


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if sys.getfilesystemencoding() == "ascii":
        # Under an ASCII locale, Python could neither read nor pass on a name with an accent.
        python, *rest = launchers.python_command("--as", sys.argv[0], *argv)
        os.execv(python, [python, "-X", "utf8", *rest])
    # Short runs make many objects and few cycles.
    gc.set_threshold(50_000)
    if argv[:1] == ["hook"] and not program.is_agent():
        # PowerShell runs the hooks this way. No other command needs them.
        from isdlc_hooks.main import main as run_hook

        run_hook(argv[1:])
    with output.showing_escapes():
        return _run(argv)


def _run(argv: list[str]) -> int:
    """Run a command, and turn whatever goes wrong into one line and an exit status."""
    try:
        status = _dispatch(argv)
        sys.stdout.flush()
        # Skip the garbage collection at exit, which takes longer than a stage cache hit.
        gc.freeze()
        return status
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:
        # The pipe was closed, as `head` does. This keeps the last flush quiet.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except IsdlcError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(str(from_os_error(error)))
    except Exception as error:
        if os.environ.get("ISDLC_DEBUG"):
            raise
        return _fail(f"unexpected {error!r}. Set ISDLC_DEBUG=1 for a traceback, and report it.")


def register(name: str, parser: argparse.ArgumentParser) -> None:
    """Import a command's module and have it add its arguments to `parser`."""
    module, _, function = COMMANDS[name][0].partition(":")
    getattr(import_module(f"isdlc_cache.cli.{module}"), function or "register")(parser)


def _dispatch(argv: list[str]) -> int:
    parser = parsing.new_parser(_overview())
    parser.add_argument("--version", action="version", version=f"isdlc {__version__}")
    commands = parser.add_subparsers(prog="isdlc", metavar="COMMAND", help=argparse.SUPPRESS)
    parser.set_defaults(handler=_first_screen)
    chosen = _chosen(argv)
    if chosen in COMMANDS:
        register(chosen, parsing.add_command(commands, chosen, COMMANDS[chosen][1]))
    elif chosen and not chosen.startswith("-"):
        listed = [name for names in _GROUPS.values() for name in names]
        remedy = _NOT_COMMANDS.get(chosen) or suggest(chosen, listed)
        parser.error(f"invalid choice: '{chosen}'. {remedy}")
    arguments = parsing.parse(parser, argv, chosen)
    # The commands that this one starts have not come through the launcher.
    by_launcher = bool(os.environ.pop("ISDLC_LAUNCHER", ""))
    if program.is_agent() or chosen in program.DECISIONS:
        # Other commands, such as a stage cache hit, should not pay for loading the clients.
        from isdlc_cache.cli import decisions

        if program.is_agent():
            decisions.require_routine(arguments, argv)
        decisions.require_asked(arguments, argv, by_launcher=by_launcher)
    _stop_cleanly_on_signals()
    return int(arguments.handler(arguments) or 0)


def _first_screen(arguments: argparse.Namespace) -> None:
    from isdlc_cache.cli import first_screen

    first_screen.show(arguments.folder)


def _overview() -> str:
    if program.is_agent():
        routine = [f"  {name:11}{' '.join(words)}" for name, words in program.ROUTINE.items()]
        about = f"The routine commands of isdlc, for a model. `{program.PERSON}` has the others."
        return "\n".join([about, "", *routine])
    lines = ["Gives coding agents a project's static knowledge once."]
    lines.append("With no command, it shows the project's state.")
    for job, names in _GROUPS.items():
        lines += ["", f"{job}:", *(f"  {name:11}{COMMANDS[name][1]}" for name in names)]
    return "\n".join(lines)


def _chosen(argv: list[str]) -> str:
    words = iter(argv)
    for word in words:
        if word == "-C":
            next(words, None)
        elif not word.startswith("-C"):
            return word
    return ""


def _stop_cleanly_on_signals() -> None:
    """Make `kill` and a closed terminal unwind like Ctrl-C, so that no child is left behind."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, frame: sys.exit(128 + received))


def _fail(message: str, status: int = 1) -> int:
    line = program.in_remedies(" ".join(message.splitlines()))
    # A script or a log gets the error as one line.
    said = output.wrap(line, "isdlc: ") if sys.stderr.isatty() else f"isdlc: {line}"
    print(said, file=sys.stderr)
    return status
