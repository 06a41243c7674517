"""The catalog of all that a project's sources hold, and the index in which it is stored."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from isdlc_cache.base import files, signing
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import canonical
from isdlc_cache.context.items import ADDED, Audience, Item, Section
from isdlc_cache.context.references import Rules

MAIN = "main"
_FORMAT = 8


class Agent(NamedTuple):
    name: str
    # The phase that it usually works in.
    phase: str
    # Whether it gets the running workflow's context even if its prompt names no phase.
    follows_workflow: bool
    # The files that define it.
    paths: list[str]
    # Files that the client loads for it, and files that it refers to but does not require.
    preloaded: list[str]
    pointers: list[str]
    # Whether the client leaves the project's instruction files out for it.
    omits_instructions: bool = False


class SlashCommand(NamedTuple):
    name: str
    path: str
    # Files that the client inlines with it.
    inlined: list[str]
    # First arguments that get their own items. Any other gets those for `NAME *`.
    verbs: list[str]
    # Whether its client expands the `@path` references in it.
    expands: bool = True


class Framework(NamedTuple):
    title: str
    marker: str
    note: str


class CacheSettings(NamedTuple):
    """The `cache.*` settings that decide how much is sent, and when."""

    budget: int
    priority: list[str]
    delivery: str
    after_compact: bool
    brief_budget: int


class Catalog(NamedTuple):
    """The items, agents and commands that one pass over the sources found."""

    built_at: str
    source_count: int
    content_hash: str
    options: CacheSettings
    items: list[Item]
    # Agents are keyed by canonical name, and commands by lower-case name.
    agents: dict[str, Agent]
    commands: dict[str, SlashCommand]
    phases: list[str]
    workflows: list[str]
    frameworks: list[Framework]
    # Lines that frameworks add to the guide at the top of the startup context.
    advice: list[str]
    rules: Rules
    # The files that a prompt may require, each with the files that it requires in turn.
    nameable: dict[str, list[str]]
    # The files that each client loads by itself. See also `audience.subagents_of`.
    native: dict[str, list[str]]
    # The files that the user dropped, by canonical agent name or by `/command`.
    dropped: dict[str, list[str]]
    unreadable: list[str]
    # A problem loses an item, so every session start reports it. Remarks are for `doctor`.
    problems: list[Problem]
    remarks: dict[str, list[Problem]]
    # Lists that frameworks add to the JSON of `cache status`.
    lists: dict[str, list[str]]
    # The stamp of every path that was looked at, and of the cache file once that is written.
    watched: dict[str, str]

    @property
    def header(self) -> str:
        facts = f"Generated {self.built_at} | Sources: {self.source_count}"
        return f"<!-- SESSION CACHE: {facts} | Hash: {self.content_hash} -->"


class Suggestion(NamedTuple):
    """A file that the user may want to add or drop, for these recipients."""

    path: str
    recipients: list[str]
    characters: int
    reason: str
    # The first line that names the file, as `FILE:NUMBER: TEXT`.
    line: str = ""


class Refusal(NamedTuple):
    """A file that `source` requires, and that is missing, secret, outside or unreadable."""

    path: str
    source: str
    recipients: list[str]
    reason: str
    remedy: str


_Row = TypeVar("_Row", Suggestion, Refusal)


class Explanation:
    def __init__(self) -> None:
        # Files that are not sent, and that `isdlc context add` would send.
        self.suggestions: list[Suggestion] = []
        self.refused: list[Refusal] = []
        self._reasons: dict[tuple[str, str], str] = {}
        self._section_reasons: dict[str, str] = {}

    def why(self, recipient: str, item: Item) -> str:
        """Return a phrase that says why the recipient gets the item."""
        if item.section.name == ADDED:
            return "added with `isdlc context add`"
        # A command may be named with its first argument.
        name = recipient.split()[0] if recipient.startswith("/") else recipient
        reason = self._reasons.get((canonical(name), item.path))
        return reason or self._section_reasons.get(item.section.name, "the project's own")

    def note(self, recipient: str, path: str, reason: str) -> None:
        self._reasons.setdefault((canonical(recipient), path), reason)

    def note_section(self, section: str, reason: str) -> None:
        self._section_reasons.setdefault(section, reason)


def merged(rows: Iterable[_Row]) -> list[_Row]:
    """Join the rows that have the same file and reason."""
    joined: dict[tuple[str, str], _Row] = {}
    for row in rows:
        first = joined.setdefault((row.path, row.reason), row._replace(recipients=[]))
        first.recipients.extend(row.recipients)
    return [row._replace(recipients=list(dict.fromkeys(row.recipients))) for row in joined.values()]


def load_index(layout: Layout) -> Catalog | None:
    """Return the stored catalog, or None if it is missing or a source has changed since."""
    stored = load_stored(layout).get("catalog")
    if stored and files.are_unchanged(layout.root, stored["watched"]):
        return _unpack(stored)
    return None


def save_index(layout: Layout, catalog: Catalog, digests: dict[str, str]) -> None:
    stored = {"key": [_FORMAT, layout.root], "catalog": catalog._asdict(), "digests": digests}
    signing.save(signing.local_path(layout, "index"), stored, inside=layout.root)


def load_stored(layout: Layout) -> dict[str, Any]:
    """Return the index, unless it is damaged, or from another user, folder or release."""
    stored = signing.load(signing.local_path(layout, "index")) or {}
    return stored if stored.get("key") == [_FORMAT, layout.root] else {}


def _unpack(stored: Any) -> Catalog:
    items = []
    for section, audience, *fields in stored["items"]:
        items.append(Item(Section(*section), Audience(*_hashable(audience)), *_hashable(fields)))
    remarks = {}
    for topic, rows in stored["remarks"].items():
        remarks[topic] = list(map(Problem._make, rows))
    return Catalog(**stored)._replace(
        options=CacheSettings(*stored["options"]),
        items=items,
        agents={name: Agent(*row) for name, row in stored["agents"].items()},
        commands={name: SlashCommand(*row) for name, row in stored["commands"].items()},
        frameworks=list(map(Framework._make, stored["frameworks"])),
        rules=Rules(*stored["rules"]),
        problems=list(map(Problem._make, stored["problems"])),
        remarks=remarks,
    )


def _hashable(fields: list[Any]) -> list[Any]:
    return [tuple(field) if isinstance(field, list) else field for field in fields]
