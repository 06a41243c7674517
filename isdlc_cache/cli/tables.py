"""Tables, drawn by rich."""

import sys
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text


def draw(headers: Sequence[str], rows: Sequence[Sequence[str | int]]) -> str:
    """Numbers are grouped and set right. Text is never read as markup."""
    table = Table(box=None, pad_edge=False)
    for column, header in enumerate(headers):
        is_numeric = any(isinstance(row[column], int) for row in rows)
        table.add_column(header, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else cell) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as capture:
        console.print(table)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())
