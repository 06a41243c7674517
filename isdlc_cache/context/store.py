"""Stores a build in two signed files.

The index is the catalog, with the stamps that show it is fresh. It is all that a hook loads. The
record says what was read, and is all that the next build loads.
"""

from typing import Any, NamedTuple

from isdlc_cache.context.catalog import Agent, Catalog, Command, Framework, Options
from isdlc_cache.context.items import Audience, Item, Section
from isdlc_cache.context.references import Rules
from isdlc_cache.errors import Problem
from isdlc_cache.project import memo, signing
from isdlc_cache.project.paths import Layout
from isdlc_cache.system import stamps

FORMAT = 6
# By parser and path: the file's stamp, its digest, the digest of the part that the parser looks at,
# and what the parser found.
Parsed = dict[str, dict[str, tuple[str, str, str, Any]]]


class Record(NamedTuple):
    # The digest of every file that was read.
    digests: dict[str, str]
    parsed: Parsed
    cache_digest: str = ""


def load_fresh(layout: Layout) -> Catalog | None:
    """Return the stored catalog, or None if it is missing or a source has changed since."""
    stored = _load(layout, "index")
    if stored and stamps.are_unchanged(layout.root, stored["catalog"]["watched"]):
        return _unpack(stored["catalog"])
    return None


def load_record(layout: Layout) -> Record | None:
    stored = _load(layout, "record")
    return Record(*stored["record"]) if stored else None


def save(layout: Layout, catalog: Catalog, record: Record) -> None:
    about = {"version": FORMAT, "root": layout.root}
    for name, fields in (("record", {"record": record}), ("index", {"catalog": _pack(catalog)})):
        signing.save(memo.local_path(layout, name), about | fields, inside=layout.root)


def _load(layout: Layout, name: str) -> dict[str, Any] | None:
    """Return None for a file that is missing, damaged, or from another user, folder or release."""
    stored = signing.load(memo.local_path(layout, name))
    is_ours = stored and stored["version"] == FORMAT and stored["root"] == layout.root
    return stored if is_ours else None


def _pack(catalog: Catalog) -> dict[str, Any]:
    """Turn the catalog into JSON, storing each pair of a section and an audience only once."""
    pairs: dict[tuple[Section, Audience], int] = {}
    rows = [(pairs.setdefault(item[:2], len(pairs)), *item[2:]) for item in catalog.items]
    return {**catalog._asdict(), "items": rows, "pairs": list(pairs)}


def _unpack(stored: dict[str, Any]) -> Catalog:
    pairs = []
    for section, (main, commands, agents, phases, *conditions) in stored.pop("pairs"):
        audience = Audience(main, tuple(commands), tuple(agents), tuple(phases), *conditions)
        pairs.append((Section(*section), audience))
    items = []
    for pair, *fields, proof, has_blanks in stored["items"]:
        items.append(Item._make((*pairs[pair], *fields, tuple(proof), has_blanks)))
    remarks = stored["remarks"].items()
    return Catalog(**stored)._replace(
        options=Options(*stored["options"]),
        items=items,
        agents={name: Agent(*row) for name, row in stored["agents"].items()},
        commands={name: Command(*row) for name, row in stored["commands"].items()},
        frameworks=[Framework(*row) for row in stored["frameworks"]],
        rules=Rules(*stored["rules"]),
        problems=[Problem(*row) for row in stored["problems"]],
        remarks={topic: [Problem(*row) for row in rows] for topic, rows in remarks},
    )
