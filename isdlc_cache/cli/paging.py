"""Prints text that the model asked for, in pages where its shell tool would cut it."""

import argparse

from isdlc_cache.cli import parsing
from isdlc_cache.clients import table
from isdlc_cache.context import packing


def add_flag(parser: argparse.ArgumentParser) -> None:
    text = "print one page, short enough for an agent's shell tool"
    parser.add_argument("--page", type=parsing.at_least(1), metavar="N", help=text)


def shown(arguments: argparse.Namespace, text: str, command: str) -> str:
    """Return the page to print, or all of the text. `command` is how to ask for the next page."""
    tools = table.shell_tools()
    if arguments.page:
        most_bytes = min((tool.page_bytes for tool in tools if tool.page_bytes), default=0)
        return packing.page(text, arguments.page, command, most_bytes)
    if not arguments.json and any(tool.needs_pages for tool in tools):
        return packing.page(text, 1, command)
    return text
