"""Telling whether two names mean one agent."""

import re


def canonical(name: str) -> str:
    """What all spellings of a name share: clients ignore case, spaces, `-` and `_`."""
    return re.sub(r"[\s_-]", "", name.lower())
