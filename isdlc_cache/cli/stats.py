"""`isdlc stats`."""

import argparse
import json
from dataclasses import asdict

from isdlc_cache import config, layout
from isdlc_cache.cli import output, parsing
from isdlc_cache.clients.claude import home
from isdlc_cache.project import find_workspace
from isdlc_cache.usage.tally import Tally

_HEADERS = ["Conversation", "Started (UTC)", "Static reads", "All reads", "Parts", "Subagents"]
_MOST_SHOWN = 20


def register(parser: argparse.ArgumentParser) -> None:
    parsing.handle(parser, _stats, "isdlc stats")


def _stats(arguments: argparse.Namespace) -> None:
    tally = Tally(layout.select(find_workspace(arguments.folder), arguments.folder))
    conversations, suggestions = tally.conversations, tally.suggestions()
    if arguments.json:
        suggested = [{"path": path, "reads": reads} for path, reads in suggestions]
        output.print_json(
            {"conversations": [*map(asdict, conversations)], "suggestions": suggested}
        )
        return
    if not conversations:
        print(f"No conversation of this project is in {home.folder() / 'projects'}.")
        return
    rows: list[list[str | int]] = [
        [
            *(c.id[:8], c.started_at[:16].replace("T", " "), c.static_reads, c.reads),
            *(c.parts, c.subagents, c.briefs, c.delegation_characters),
        ]
        for c in conversations[:_MOST_SHOWN]
    ]
    output.print_table([*_HEADERS, "Briefs", "Prompt characters"], rows)
    if older := len(conversations[_MOST_SHOWN:]):
        print(f"and {older:,} older; --json lists all.")
    print("Static reads are reads of files that the cache holds now.")
    if suggestions:
        print(f"\nRead often and never edited. To cache them, add to {config.PROJECT_FILE}:\n")
        print('[[cache.extra]]\nname = "OFTEN_READ"\nfiles = [')
        for path, reads in suggestions:
            print(f"  {json.dumps(path, ensure_ascii=False)},  # {reads:,} reads")
        print("]")
