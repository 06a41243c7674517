"""Printing text that the model asked for, in pages where its shell tool would cut it."""

import argparse
import os
import stat
import sys

from isdlc_cache.cli import parsing
from isdlc_cache.context import splitting


def add_flag(parser: argparse.ArgumentParser) -> None:
    text = "print one page, short enough for an agent's shell tool"
    parser.add_argument("--page", type=parsing.at_least(1), metavar="N", help=text)


def shown(arguments: argparse.Namespace, text: str, command: str) -> str:
    """`command` gives this text again. Without `--page`, a script or a person gets it whole."""
    if arguments.page:
        return splitting.page(text, arguments.page, command, _most_bytes())
    if not arguments.json and _goes_to_claudes_model():
        return splitting.page(text, 1, command)
    return text


def _most_bytes() -> int:
    """Copilot CLI replaces output of over 20 KiB with a short preview."""
    return 19_500 if os.environ.get("COPILOT_CLI") else 0


def _goes_to_claudes_model() -> bool:
    """Its shell tool collects both streams in one file. A pipe or a redirection parts them."""
    if not os.environ.get("CLAUDECODE"):
        return False
    printed, warned = os.fstat(sys.stdout.fileno()), os.fstat(sys.stderr.fileno())
    return stat.S_ISREG(printed.st_mode) and os.path.samestat(printed, warned)
