"""Stores the index: the catalog of the last build, with the stamps that show it is fresh."""

from typing import Any

from isdlc_cache.base import signing, stamps
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.paths import Layout
from isdlc_cache.context.catalog import Agent, Catalog, Command, Framework, Options
from isdlc_cache.context.items import Audience, Item, Section
from isdlc_cache.context.references import Rules

FORMAT = 7


def load_fresh(layout: Layout) -> Catalog | None:
    """Return the stored catalog, or None if it is missing or a source has changed since."""
    stored = _load(layout)
    if stored and stamps.are_unchanged(layout.root, stored["catalog"]["watched"]):
        return _unpack(stored["catalog"])
    return None


def load_digests(layout: Layout) -> dict[str, str] | None:
    """Return the digest of each file that the last build read, to tell the user what changed."""
    stored = _load(layout)
    return stored["digests"] if stored else None


def save(layout: Layout, catalog: Catalog, digests: dict[str, str]) -> None:
    stored = {"version": FORMAT, "root": layout.root, "catalog": _pack(catalog), "digests": digests}
    signing.save(signing.local_path(layout, "index"), stored, inside=layout.root)


def _load(layout: Layout) -> dict[str, Any] | None:
    """Return None for a file that is missing, damaged, or from another user, folder or release."""
    stored = signing.load(signing.local_path(layout, "index"))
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
