"""The files that define agents, commands and skills: where they are, and their instructions."""

import re
import tomllib
from collections.abc import Sequence
from typing import Any, NamedTuple

from isdlc_cache.base.errors import IsdlcError


class Installation(NamedTuple):
    """A folder in the user's home with definitions: a client's own folder, or a plugin."""

    folder: str
    # A plugin's name, which comes before the names of its agents and commands.
    plugin: str = ""
    # Folders or single files, from `folder`.
    agents: Sequence[str] = ("agents",)
    commands: Sequence[str] = ("commands",)
    skills: Sequence[str] = ("skills",)


def body(path: str, text: str) -> str:
    """Return the instructions in a definition, or "" if no hook can reach their reader."""
    if path.lower().endswith(".toml"):
        fields = parse_toml(text)
        return str(fields.get("developer_instructions") or fields.get("prompt") or "")
    # Such a skill runs in a subagent, and its context would go to the main conversation.
    header = text.partition("\n---")[0] if text.startswith("---") else ""
    return "" if re.search(r"(?m)^context: *['\"]?fork\b", header) else text


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise IsdlcError(f"invalid TOML: {error}", remedy="Correct it.") from None
