"""What happened in a conversation, in no client's format."""

from datetime import datetime
from typing import NamedTuple


class Tokens(NamedTuple):
    # Input that was neither written to the prompt cache nor read from it.
    input: int = 0
    cache_writes: int = 0
    cache_reads: int = 0
    output: int = 0

    def plus(self, more: "Tokens") -> "Tokens":
        return Tokens(*map(sum, zip(self, more, strict=True)))


class Request(NamedTuple):
    """One call to the model, as its provider counted it."""

    tokens: Tokens


class Context(NamedTuple):
    """Text that a hook, ours or another's, added."""

    text: str


class Task(NamedTuple):
    """The prompt that a subagent received."""

    text: str


class Compaction(NamedTuple):
    """All earlier text gave way to a summary."""


class Command(NamedTuple):
    """A command or skill that the user typed or the model invoked."""

    name: str
    arguments: str


class Delegation(NamedTuple):
    agent: str
    # As the model wrote it.
    prompt: str


class Read(NamedTuple):
    path: str


class Edit(NamedTuple):
    path: str


class Script(NamedTuple):
    """A shell command, and the folder that it started in."""

    text: str
    folder: str


Event = Request | Context | Task | Compaction | Command | Delegation | Read | Edit | Script


class Record(NamedTuple):
    # The same in every transcript that holds a copy.
    id: str
    at: datetime
    event: Event
