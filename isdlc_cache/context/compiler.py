"""One pass from the sources to the cache's text and its index. Nothing is written here."""

from __future__ import annotations

import os
import time

from isdlc_cache import config, launchers
from isdlc_cache.context import budget, catalog, guide, parts, sections
from isdlc_cache.context.delivery import Delivery
from isdlc_cache.context.sections import Item, Section
from isdlc_cache.context.sources import Sources, digest
from isdlc_cache.layout import CACHE, MONOREPO, Layout
from isdlc_cache.text import some

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isdlc_cache.context.model import Index, LeftOut, Report, SectionReport

CHARACTERS_PER_TOKEN = 4


class Compiled:
    def __init__(self, text: str, index: Index, whole: list[Section]) -> None:
        self.text = text
        self.index = index
        # Every section as the sources give it, before the budget.
        self.whole = whole


def compile_context(
    layout: Layout, previous: Index | None = None, hooks: dict[str, str] | None = None
) -> Compiled:
    """`hooks` stands in for the hooks that the project has registered."""
    sources = Sources(layout.root, previous)
    settings = _settings(layout, sources)
    hooks = launchers.registered(layout.root) if hooks is None else hooks
    cli = launchers.cli_command(hooks["part 1"]) if "part 1" in hooks else "isdlc"
    limit = launchers.count_parts(hooks)

    found = catalog.collect(layout, sources)
    whole = sections.build(found, catalog.collect_extras(sources, settings["cache.extra"]), cli)
    content_hash = digest("".join(f"{p}\0{d}" for p, d in sorted(sources.digests.items())))[:8]
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    count = len(sources.digests)
    header = f"<!-- SESSION CACHE: Generated {now} | Sources: {count} | Hash: {content_hash} -->"
    priority = settings["cache.priority"]
    fitted, over_budget = budget.fit(whole, settings["cache.budget"] - len(header) - 1, priority)
    text = f"{header}{budget.render(fitted)}\n".encode(errors="replace").decode()
    delivery = Delivery(fitted, priority, cli, limit, settings["cache.delivery"] == "lean")

    report: Report = {
        "path": CACHE,
        "characters": len(text),
        "budget": settings["cache.budget"],
        "hash": content_hash,
        "sources": count,
        "delivery": settings["cache.delivery"],
        "parts": len(delivery.parts),
        "parts_needed": delivery.needed,
        "parts_registered": limit,
        "sections": [_measure(section, delivery) for section in fitted if section.items],
        "left_out": [
            *_left_out(over_budget, "budget"),
            *_left_out(delivery.no_room, "hooks"),
            *_left_out(delivery.indivisible, "indivisible"),
        ],
        "unowned_skills": found["unowned"],
        "unresolved_skills": found["unresolved"],
        "warnings": sources.warnings,
    }
    cache_settings = {key: value for key, value in settings.items() if key.startswith("cache.")}
    resent = settings["cache.after_compact"] and limit
    index: Index = {
        "watched": sources.watched,
        "digests": sources.digests,
        "parsed": sources.parsed,
        "inputs": {
            config.PROJECT_FILE: digest(repr(cache_settings)),
            launchers.SETTINGS_FILES["project"]: f"{cli} {limit}",
        },
        "cache_signature": "",
        "cache_digest": digest(text),
        "catalog": found,
        "parts": parts.render(delivery.parts),
        "notice": _notice(report),
        "compact_guide": "" if resent or not whole else guide.after_compaction(whole, cli),
        "held": [item.path for section in fitted for item in section.items if item.path],
        "report": report,
    }
    return Compiled(text, index, whole)


def lacks_hooks(report: Report) -> bool:
    return any(entry["reason"] == "hooks" for entry in report["left_out"])


def explain_left_out(report: Report, most: int = 8) -> list[str]:
    """One sentence for each reason that something was replaced by a pointer."""
    sentences = {
        "budget": f"Over the budget of {report['budget']:,} characters, so only pointers are sent"
        " for: {}. Raise cache.budget or reorder cache.priority.",
        "hooks": f"{report['parts_needed']} parts are needed and {report['parts_registered']} are"
        " registered, so only pointers are sent for: {}. Run `isdlc update`.",
        "indivisible": "One list element is longer than a part, so only a pointer is sent for: {}."
        " Shorten that element.",
    }
    lines = []
    for reason, sentence in sentences.items():
        if items := [entry["item"] for entry in report["left_out"] if entry["reason"] == reason]:
            lines.append(sentence.format(some(items, most)))
    return lines


def _settings(layout: Layout, sources: Sources) -> dict[str, Any]:
    deciding = (config.user_file(), config.PROJECT_FILE, MONOREPO)
    for path in (*deciding, *launchers.SETTINGS_FILES.values()):
        sources.watch(path)
    if layout.problem:
        sources.warn(layout.problem)
    settings = config.load(layout.root, sources.warn, strict=False)
    sources.trusted += map(os.path.expanduser, settings["cache.trusted_folders"])
    known = {*config.SECTIONS, *(extra["name"] for extra in settings["cache.extra"])}
    for name in settings["cache.priority"]:
        if name.upper() not in known:
            sources.warn(f"cache.priority: there is no section '{name}'. Correct the name.")
    return settings


def _measure(section: Section, delivery: Delivery) -> SectionReport:
    characters = len(section.render())
    return {
        "name": section.name,
        "characters": characters,
        "tokens": characters // CHARACTERS_PER_TOKEN,
        "parts": [
            number
            for number, part in enumerate(delivery.parts, 1)
            if any(piece.section.name == section.name for piece in part.pieces)
        ],
    }


def _left_out(pairs: list[tuple[Section, Item]], reason: str) -> list[LeftOut]:
    return [
        {"section": section.name, "item": item.label, "path": item.path, "reason": reason}
        for section, item in pairs
    ]


def _notice(report: Report) -> str:
    """What the user is told at each start, since they may never run a command."""
    problems = [*explain_left_out(report, most=3), *report["warnings"]]
    more = f" ({len(problems) - 2} more in `isdlc cache status`.)" if len(problems) > 2 else ""
    return f"isdlc: {' '.join(problems[:2])[:800]}{more}" if problems else ""
