"""Build the parts that every command's parser has: `-C`, `--json` and an example."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, TypeAlias

from isdlc_cache.cli import output

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


class _Parser(argparse.ArgumentParser):
    """Fits its help and errors to the terminal. It measures that only when it prints them."""

    def format_help(self) -> str:
        self._fit()
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        self._fit()
        self.exit(2, f"{self.format_usage()}{output.wrap(f'{self.prog}: error: {message}')}\n")

    def _fit(self) -> None:
        # From Python 3.14 on, help has colours, whose escapes we would print as text.
        self.color = False
        self.formatter_class = partial(argparse.RawDescriptionHelpFormatter, width=output.width())
        self.description = output.wrap(self.description or "")


def new_parser(description: str) -> argparse.ArgumentParser:
    epilog = "example:\n  isdlc context\n\nEach command has --help."
    usage = "isdlc [-C DIR] [COMMAND]"
    parser = _Parser("isdlc", usage=usage, epilog=epilog, **_style(description))
    _add_folder(parser, default=".")
    parser.set_defaults(refuse=parser.error)
    return parser


def subcommands(parser: argparse.ArgumentParser, example: str = "") -> Commands:
    if example:
        parser.epilog = f"example:\n  {example}"
    return parser.add_subparsers(
        prog=parser.prog, title="commands", metavar="COMMAND", required=True
    )


def add_command(commands: Commands, name: str, summary: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, **_style(f"{summary}."))
    _add_folder(parser, default=argparse.SUPPRESS)
    return parser


def handle(
    parser: argparse.ArgumentParser,
    handler: Callable[[argparse.Namespace], int | None],
    example: str,
    *,
    json: bool = True,
) -> None:
    """Make `handler` the command's action. It finds the `-C` folder in `arguments.folder`."""
    parser.epilog = f"example:\n  {example}"
    parser.set_defaults(handler=handler, refuse=parser.error, typed=parser.prog)
    if json:
        parser.add_argument("--json", action="store_true", help="report as JSON")


def add_pairs(parser: argparse.ArgumentParser, flag: str, text: str) -> None:
    def split(pair: str) -> tuple[str, str]:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise argparse.ArgumentTypeError(f"expected K=V, not '{pair}'")
        return name, value

    parser.add_argument(flag, action="append", default=[], type=split, metavar="K=V", help=text)


def parse(parser: argparse.ArgumentParser, argv: list[str], chosen: str) -> argparse.Namespace:
    """Parse `argv`. Keep what follows `stage run --` as it is: argparse drops a second `--`."""
    end = len(argv)
    takes_command = chosen == "stage" and "run" in argv
    if takes_command and "--" in argv:
        end = argv.index("--")
    arguments, surplus = parser.parse_known_args(argv[:end])
    if surplus:
        said = f"unrecognized arguments: {' '.join(surplus)}"
        if takes_command and "--" not in argv:
            said += ". Give the command after --"
        elif not surplus[0].startswith("-"):
            said += ". Put quotes around a text of several words"
        arguments.refuse(said)
    arguments.command = argv[end + 1 :]
    return arguments


def at_least(minimum: int) -> Callable[[str], int]:
    """Return an argument type for whole numbers."""

    def convert(text: str) -> int:
        if not text.isdecimal() or not minimum <= int(text) < 2**53:
            raise argparse.ArgumentTypeError(f"expected a whole number of at least {minimum}")
        return int(text)

    return convert


def _add_folder(parser: argparse.ArgumentParser, default: str) -> None:
    text = "look for the project from DIR"
    parser.add_argument("-C", dest="folder", metavar="DIR", default=default, help=text)


def _style(description: str) -> dict[str, Any]:
    # With no width, argparse loads shutil on every run to measure the terminal.
    formatter = partial(argparse.RawDescriptionHelpFormatter, width=96)
    # Abbreviated flags would become promises that any new flag could break.
    return {"description": description, "formatter_class": formatter, "allow_abbrev": False}
