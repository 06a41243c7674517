"""The catalog: all that a project's sources say, before any reader, budget or client."""

from typing import NamedTuple

from isdlc_cache.context.items import Item
from isdlc_cache.context.references import Rules
from isdlc_cache.errors import Problem


class Agent(NamedTuple):
    name: str
    # The phase that it usually works in.
    phase: str
    # Whether the workflow in progress concerns it even when its prompt names no phase.
    follows_workflow: bool
    # The files that define it.
    paths: list[str]
    # Files that the client loads for it, and files that its definition names in passing.
    preloaded: list[str]
    pointers: list[str]


class Command(NamedTuple):
    name: str
    path: str
    # Files that the client inlines with it.
    inlined: list[str]
    # First arguments with an audience of their own. Any other counts as `NAME *`.
    verbs: list[str]


class Framework(NamedTuple):
    title: str
    marker: str
    note: str


class Options(NamedTuple):
    """The settings that shape a delivery."""

    budget: int
    priority: list[str]
    delivery: str
    after_compact: bool
    brief_budget: int


class Catalog(NamedTuple):
    built_at: str
    source_count: int
    content_hash: str
    options: Options
    # How the model runs our commands.
    cli: str
    items: list[Item]
    # By canonical name, and by lower-case name.
    agents: dict[str, Agent]
    commands: dict[str, Command]
    phases: list[str]
    workflows: list[str]
    frameworks: list[Framework]
    # What profiles add to the guide.
    advice: list[str]
    rules: Rules
    # The files that a prompt may name, each with those that it mandates in turn.
    nameable: dict[str, list[str]]
    # The files that each client loads by itself, and under another key those for its subagents.
    native: dict[str, list[str]]
    unreadable: list[str]
    # Problems cost an item, so every start reports them. Remarks are for `doctor`, by topic.
    problems: list[Problem]
    remarks: dict[str, list[Problem]]
    # What profiles add to the JSON of `cache status`.
    lists: dict[str, list[str]]
    # Once it is stored: tells this build from every other.
    identity: str = ""

    @property
    def header(self) -> str:
        facts = f"Generated {self.built_at} | Sources: {self.source_count}"
        return f"<!-- SESSION CACHE: {facts} | Hash: {self.content_hash} -->"
