"""Our two programs: the person's, which can do everything, and the model's, which cannot decide."""

import os
import re
import shlex
import sys

from isdlc_cache.base.files import locate_program

AGENT = "isdlc-agent"
# The person's program is also `isdlc`, but iSDLC has a command of that name too.
PERSON = "isdlc-cache"

# All that the model's program runs. None of these pushes, deletes, spends, or runs a command
# that the model names.
ROUTINE = {
    "cache": ("show", "brief", "status", "rebuild"),
    "context": ("",),
    "discover": ("", "save"),
    "session": ("status", "start", "task", "note", "pause", "resume"),
    "skill": ("list",),
    "workflow": ("start", "status", "next", "check", "advance"),
}
# The subcommands and flags that make a person's decision. A model must ask before it uses one.
DECISIONS = {
    "workflow": ("approve", "skip", "cancel", "switch", "submit"),
    "session": ("close", "--replace"),
    "config": ("set",),
    "context": ("add", "drop", "--apply"),
}


def is_agent() -> bool:
    """Check whether this process is the model's program."""
    return sys.argv[0] == AGENT


def name() -> str:
    """Return how to call the person's program."""
    if is_agent() or (os.path.basename(sys.argv[0]) == PERSON and locate_program(PERSON)):
        return PERSON
    first = locate_program("isdlc")
    if not first or _is_ours(first):
        return "isdlc"
    return PERSON if locate_program(PERSON) else f"{shlex.quote(sys.executable)} -m isdlc_cache"


def in_remedies(message: str) -> str:
    """Rewrite each `isdlc …` command in `message` so that its reader can run it."""
    if "`isdlc " not in message:
        return message
    if not is_agent():
        return message.replace("`isdlc ", f"`{name()} ")
    return re.sub(r"`isdlc ([^`]+)", lambda found: f"`{_program_for(found[1])} {found[1]}", message)


def _program_for(line: str) -> str:
    command, *words = line.split() or [""]
    if any(word in DECISIONS.get(command, ()) for word in words):
        return PERSON
    subcommands = ROUTINE.get(command, ())
    return AGENT if "" in subcommands or (words and words[0] in subcommands) else PERSON


def _is_ours(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return b"isdlc_cache" in file.read(4_096)
    except OSError:
        return False
