"""Splits one of a client's requests by where its text came from."""

import json
import re
from collections import Counter

from isdlc_cache.formats.text import tokens
from isdlc_cache.livecheck.driver import Driver
from isdlc_cache.livecheck.replica import Replica
from isdlc_cache.livecheck.server import Request

SOURCES = ("client", "tools", "memory", "agent_listing", "skill_listing", "definition")

# How Claude Code opens its listings. Another client's entries are known by their descriptions.
_HEADINGS = {
    "Available agent types for the Agent tool": "agent_listing",
    "The following skills are available": "skill_listing",
}
# A client may shorten a description, so only its start is compared.
_START = 30
# Clients number the lines of a file that they inline, and fill in a command's arguments.
_REWRITTEN = re.compile(r"^ *\d+\t|\$ARGUMENTS")


def split(request: Request, driver: Driver, replica: Replica, name: str) -> dict[str, int]:
    """Return the estimated tokens from each source, in the request of the recipient `name`."""
    sizes = dict.fromkeys(SOURCES, 0)
    sizes["tools"] = len(json.dumps(driver.tools_of(request.body), ensure_ascii=False))
    known = {"memory": _lines(replica.memory), "definition": _lines(replica.texts.get(name, ""))}
    described = _described(replica)
    lines = request.text.split("\n")
    for line, listing in zip(lines, _listings(lines, replica), strict=True):
        plain = _plain(line)
        source = listing or next((key for key in known if known[key][plain] > 0), "")
        if source in known:
            known[source][plain] -= 1
        source = source or next((key for start, key in described if start in line), "client")
        sizes[source] += len(line) + 1
    return {source: tokens(characters) for source, characters in sizes.items()}


def _listings(lines: list[str], replica: Replica) -> list[str]:
    """Name the listing that each line is in. One ends at a paragraph that is part of no entry."""
    starts = {line[:_START] for line in _lines("\n".join(replica.descriptions.values()))}
    found, current, is_new_paragraph = [], "", False
    for line in lines:
        is_entry = line.startswith("- ") or "(Tools: " in line or _plain(line)[:_START] in starts
        if line and is_new_paragraph and not is_entry:
            current = ""
        current = next((key for text, key in _HEADINGS.items() if line.startswith(text)), current)
        found.append(current)
        is_new_paragraph = not line
    return found


def _described(replica: Replica) -> list[tuple[str, str]]:
    if replica.original.client.name == "claude":
        return []
    return [
        (text[:_START], "skill_listing" if name.startswith("/") else "agent_listing")
        for name, text in replica.descriptions.items()
        if len(text) > 10
    ]


def _lines(text: str) -> Counter[str]:
    return Counter(map(_plain, text.split("\n")))


def _plain(line: str) -> str:
    return _REWRITTEN.sub("", line).strip()
