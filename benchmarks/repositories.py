"""`python -m benchmarks.repositories [--files] CLONE…`: what any repositories would be sent.

It needs no install, runs none of a clone's code, and writes nothing.
"""

import argparse
import os

from benchmarks.bench import print_table
from isdlc_cache.base.paths import Layout
from isdlc_cache.clients import table
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.sources import build, deliveries
from isdlc_cache.sources.deliveries import Delivery

_HEADER = (
    *("Repository", "Agents, commands", "Served", "Reads saved"),
    *("Tokens at the start", "Most for one", "Files only suggested", "Refused"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", action="store_true", help="list each file, for labelling")
    parser.add_argument("clones", nargs="+", metavar="CLONE")
    arguments = parser.parse_args()
    for clone in arguments.clones:
        if not os.path.isdir(clone):
            parser.error(f"{clone} is not a folder")
    roots = map(os.path.realpath, arguments.clones)
    print_table(_HEADER, [_measure(root, lists_files=arguments.files) for root in roots])


def _measure(root: str, *, lists_files: bool) -> list[str | float]:
    """Count one read for each file that a recipient is told to read and is sent instead."""
    index = build.compile_index(Layout(root), personal=False)
    explanation = index.explanation
    start, *others = _deliveries(index.catalog)
    saved = []
    for one in others:
        for item in one.items:
            # A required file has a reason of its own for this recipient.
            if explanation.why(one.name, item) != explanation.why("", item):
                saved.append((one.name, item.path))
    name = os.path.basename(root)
    if lists_files:
        for recipient, path in saved:
            print(f"{name}: sent {path} to {recipient}")
        for kind, rows in (
            ("suggested", explanation.suggestions),
            ("refused", explanation.refused),
        ):
            for row in rows:
                print(f"{name}: {kind} {row.path} for {', '.join(row.recipients)}: {row.reason}")
    return [
        name,
        len(others),
        len({recipient for recipient, _ in saved}),
        len(saved),
        start.tokens,
        max((one.tokens for one in others), default=0),
        len({one.path for one in explanation.suggestions}),
        len({one.path for one in explanation.refused}),
    ]


def _deliveries(catalog: Catalog) -> list[Delivery]:
    """Describe each recipient under the first client that can start it, with `main` first."""
    found: dict[str, Delivery] = {}
    for client in map(table.find, table.CLIENTS):
        for one in deliveries.everyone(catalog, client):
            found.setdefault(one.name, one)
    return list(found.values())


if __name__ == "__main__":
    main()
