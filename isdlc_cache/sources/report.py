"""The sizes and problems of a cache in one client, as `cache status` and `doctor` show them."""

from typing import Any, NamedTuple

from isdlc_cache.base.errors import Problem
from isdlc_cache.base.paths import CACHE
from isdlc_cache.base.text import tokens
from isdlc_cache.clients.base import Client, SizeLimited
from isdlc_cache.context import audience, startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.packing import Limits, Packed
from isdlc_cache.sources import deliveries

# From this many tokens on, the user is told about lean delivery.
_LARGE_START = 10_000


class SectionSize(NamedTuple):
    name: str
    characters: int
    tokens: int
    parts: list[int]


class LeftOut(NamedTuple):
    section: str
    item: str
    path: str
    reason: str


class CacheReport(NamedTuple):
    catalog: Catalog
    characters: int
    packed: Packed
    parts_registered: int
    sections: list[SectionSize]
    left_out: list[LeftOut]
    # Every warning about the build.
    problems: list[Problem]

    def as_json(self) -> dict[str, Any]:
        catalog = self.catalog
        return {
            "path": CACHE,
            "characters": self.characters,
            "budget": catalog.options.budget,
            "hash": catalog.content_hash,
            "sources": catalog.source_count,
            "delivery": catalog.options.delivery,
            "parts": len(self.packed.parts),
            "parts_needed": self.packed.needed,
            "parts_registered": self.parts_registered,
            "sections": [section._asdict() for section in self.sections],
            "left_out": [entry._asdict() for entry in self.left_out],
            **catalog.lists,
            "warnings": list(map(str, catalog.problems)),
        }


def describe(root: str, catalog: Catalog, client: Client) -> CacheReport:
    """Measure the cache, and the client's startup context with the hooks that are registered."""
    registered = client.registered(root).start if isinstance(client, SizeLimited) else 0
    start = startup.plan(catalog, client.name, Limits(client.capacity, registered or None))
    groups, over_budget = startup.within_budget(catalog)
    sizes = []
    for group in groups:
        if group.items:
            name, characters = group.section.name, len(group.render())
            parts = [n for n, names in enumerate(start.packed.contents, 1) if name in names]
            sizes.append(SectionSize(name, characters, tokens(characters), parts))
    left_out = []
    for reason, items in (("budget", over_budget), ("hooks", start.packed.no_room)):
        for item in items:
            left_out.append(LeftOut(item.section.name, item.label, item.path, reason))
    problems = catalog.problems + startup.shortfalls(catalog, start)
    problems += catalog.remarks.get("sources", [])
    size = len(startup.cache_file(catalog))
    return CacheReport(catalog, size, start.packed, registered, sizes, left_out, problems)


def contents(catalog: Catalog, recipients: dict[str, audience.Recipient]) -> list[dict[str, Any]]:
    """Describe as JSON what each recipient gets, leaving out those that get nothing."""
    rows = []
    for name, recipient in recipients.items():
        if items := audience.select(catalog.items, recipient):
            paths = list(dict.fromkeys(item.path for item in items if item.path))
            sections = list(dict.fromkeys(item.section.name for item in items))
            size = sum(len(item.text) for item in items)
            rows.append({"name": name, "characters": size, "files": paths, "sections": sections})
    return rows


def delivery_advice(catalog: Catalog, client: Client) -> str:
    """Say what each delivery mode costs and how to switch, or "" for a small cache."""
    full, lean = (deliveries.main(catalog, client, mode).tokens for mode in ("full", "lean"))
    if full < _LARGE_START or full == lean:
        return ""
    current = catalog.options.delivery
    other = "lean" if current == "full" else "full"
    return (
        f"A conversation starts with {full:,} tokens with full delivery and"
        f" {lean:,} with lean, which sends the rest with the commands that need it. This"
        f" project uses {current}; `isdlc config set cache.delivery {other}` switches."
    )
