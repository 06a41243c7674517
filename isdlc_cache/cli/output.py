"""Print reports on stdout and warnings on stderr."""

import json
import sys
from collections.abc import Iterable, Sequence

from isdlc_cache.project import program


def warn(message: object) -> None:
    print(f"warning: {program.in_remedies(str(message))}", file=sys.stderr)


def advise(message: str) -> None:
    """Print a line of our own that may tell the user what to run."""
    print(program.in_remedies(message))


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def report(as_json: bool, value: object, text: str) -> None:
    if as_json:
        print_json(value)
    else:
        print(text)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str | int]]) -> None:
    """Print a table with numbers grouped and aligned right. Text is never read as markup."""
    # Every command imports this module, few print a table, and rich is slow to load.
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=None, pad_edge=False)
    for column, header in enumerate(headers):
        is_numeric = any(isinstance(row[column], int) for row in rows)
        table.add_column(header, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else cell) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as capture:
        console.print(table)
    for line in capture.get().splitlines():
        print(line.rstrip())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(milliseconds: float) -> str:
    for unit, size in (("h", 3_600_000), ("min", 60_000), ("s", 1_000)):
        if milliseconds >= size:
            return f"{milliseconds / size:,.1f} {unit}"
    return f"{milliseconds:.0f} ms"
