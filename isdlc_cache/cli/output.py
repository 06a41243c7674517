"""Print reports on stdout and warnings on stderr, within the terminal's width."""

import io
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TextIO, TypeVar

from isdlc_cache.base import program
from isdlc_cache.base.text import visible

Entry = TypeVar("Entry")


class VisibleStream:
    """Keeps a goal, reason or file name from controlling the terminal, whoever prints it.

    Bytes that are written to its `buffer`, such as a program's output, pass as they are.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")

    def write(self, text: str) -> int:
        self._stream.write(visible(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def width() -> int:
    """Return the terminal's width, or 100 where there is none. `COLUMNS` overrides both."""
    return shutil.get_terminal_size((100, 0)).columns


def wrap(text: str, label: str = "") -> str:
    """Break each line between words. `label` goes first, and the rest is indented to match."""
    # A command in backticks stays on one line, so that it can be copied.
    text = re.sub(r"`[^`\n]*`", lambda command: command[0].replace(" ", "\0"), visible(text))
    wrapper = textwrap.TextWrapper(width(), break_long_words=False, break_on_hyphens=False)
    lines = []
    for paragraph in text.split("\n"):
        wrapper.initial_indent = label
        label = " " * len(label)
        wrapper.subsequent_indent = label + " " * (len(paragraph) - len(paragraph.lstrip(" ")))
        lines.append(wrapper.fill(paragraph) or wrapper.initial_indent.rstrip())
    return "\n".join(lines).replace("\0", " ")


def say(text: str, label: str = "") -> None:
    """Print text for a person. Use `print` for what a program reads, such as a file's text."""
    print(wrap(text, label))


def advise(message: str, label: str = "") -> None:
    """Print text of our own that may tell the user what to run."""
    say(program.in_remedies(message), label)


def warn(*messages: object) -> None:
    for message in messages:
        print(wrap(program.in_remedies(str(message)), "warning: "), file=sys.stderr)


def progress(label: str, message: str) -> None:
    """Say on stderr what a stage does. It is not wrapped, as it often goes into a log."""
    print(f"{label}: {program.in_remedies(message)}", file=sys.stderr)


def first_entries(title: str, entries: Sequence[Entry], most: int) -> Sequence[Entry]:
    """Print the title of a list that is not empty, and return the entries that are to be shown."""
    if len(entries) > most:
        title += f": {most} of {len(entries):,}; --json lists all"
    if entries:
        print(f"\n{title}")
    return entries[:most]


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Print any rows, with numbers grouped and aligned right. Text is never read as markup."""
    # Every command imports this module, few print a table, and rich is slow to load.
    from rich import console, table

    grid = table.Table(*headers, box=None, pad_edge=False)
    for row in rows:
        cells = []
        for column, cell in zip(grid.columns, row, strict=True):
            column.overflow = "fold"
            if isinstance(cell, int):
                column.justify, cell = "right", f"{cell:,}"
            cells.append(visible(str(cell)))
        grid.add_row(*cells)
    drawn = io.StringIO()
    plain: dict[str, Any] = {"color_system": None, "markup": False, "emoji": False}
    console.Console(file=drawn, width=width(), **plain).print(grid)
    if grid.rows:
        print(re.sub(r"(?m) +$", "", drawn.getvalue()), end="")
    elif empty:
        advise(empty)


def spinner(label: str) -> AbstractContextManager[object]:
    """Show in a terminal that work goes on."""
    from rich import console, text

    status = console.Console(file=sys.__stderr__).status(text.Text(visible(label)))
    return status if sys.stderr.isatty() else nullcontext()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(milliseconds: float) -> str:
    for unit, size in (("h", 3_600_000), ("min", 60_000), ("s", 1_000)):
        if milliseconds >= size:
            return f"{milliseconds / size:,.1f} {unit}"
    return f"{milliseconds:.0f} ms"
