"""The index: a signed file that stores the catalog, with the stamps that show it is fresh.

Unlike a `Memo`, a stale index is still read: the next build reuses what it parsed.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

from isdlc_cache.context.catalog import Agent, Catalog, Command, Framework, Options
from isdlc_cache.context.items import Audience, Item, Section
from isdlc_cache.context.references import Rules
from isdlc_cache.errors import Problem
from isdlc_cache.project import memo, signing
from isdlc_cache.project.paths import Layout
from isdlc_cache.system import stamps

if TYPE_CHECKING:
    from isdlc_cache.context.explanation import Explanation

FORMAT = 5


class Index(NamedTuple):
    catalog: Catalog
    root: str
    # The digest of every file that was read.
    digests: dict[str, str]
    # What the parsers found in each file, so that the next build can skip unchanged files.
    # It stays JSON text, because a hook that finds the index fresh has no use for it.
    parsed: str
    cache_digest: str = ""
    # This is not stored, so only an index from `compile_index` has it.
    explanation: "Explanation | None" = None


def load(layout: Layout) -> Index | None:
    """Return the index, or None if it is missing, damaged, or from another user or release."""
    stored = signing.load(memo.local_path(layout, "index"))
    if not stored or stored.pop("version") != FORMAT or stored["root"] != layout.root:
        return None
    return Index(**stored | {"catalog": _unpack(stored["catalog"])})


def save(layout: Layout, index: Index) -> None:
    stored = {**index._asdict(), "version": FORMAT, "catalog": _pack(index.catalog)}
    del stored["explanation"]
    signing.save(memo.local_path(layout, "index"), stored, inside=layout.root)


def is_fresh(index: Index) -> bool:
    return stamps.are_unchanged(index.root, index.catalog.watched)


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
