"""Applies the `[[cache.drop]]` tables, which win over every rule that sends a file."""

from typing import Any

from isdlc_cache import config
from isdlc_cache.context.builder import CatalogBuilder
from isdlc_cache.context.explanation import MAIN, Suggestion
from isdlc_cache.context.items import ADDED, ALL, Item
from isdlc_cache.formats.text import canonical


def apply(builder: CatalogBuilder) -> None:
    for drop in builder.settings["cache.drop"]:
        names, patterns = _names(drop), drop["files"]
        known = {item.path for item in builder.items if item.path} | builder.nameable.keys()
        paths = {path for path in known if config.is_dropped(path, patterns)}
        if not names:
            _drop_for_everyone(builder, paths)
        for name in names:
            if name == MAIN:
                builder.items = [_not_for_main(i) if i.path in paths else i for i in builder.items]
            else:
                builder.dropped.setdefault(name, []).extend(sorted(paths))
        explanation = builder.explanation
        explanation.suggestions = _unsettled(explanation.suggestions, patterns, names)
        explanation.droppable = _unsettled(explanation.droppable, patterns, names)


def _names(drop: dict[str, Any]) -> list[str]:
    names = [*drop.get("agents", []), *(f"/{one.lstrip('/')}" for one in drop.get("commands", []))]
    if drop.get("main"):
        names.append(MAIN)
    return list(map(canonical, names))


def _drop_for_everyone(builder: CatalogBuilder, paths: set[str]) -> None:
    # `context drop` takes a file out of the added ones, so any that is there was added later.
    builder.items = [i for i in builder.items if i.path not in paths or i.section.name == ADDED]
    for path in paths:
        builder.nameable.pop(path, None)
    for path, required in builder.nameable.items():
        builder.nameable[path] = [one for one in required if one not in paths]


def _not_for_main(item: Item) -> Item:
    """Take an item from the startup context, and from the commands that only stand in for that."""
    commands = tuple(name for name in item.audience.commands if name != ALL)
    return item._replace(audience=item.audience._replace(main="", commands=commands))


def _unsettled(found: list[Suggestion], patterns: list[str], names: list[str]) -> list[Suggestion]:
    """Leave out the suggestions that a drop has answered."""
    kept = []
    for one in found:
        if not config.is_dropped(one.path, patterns):
            kept.append(one)
        elif names and (others := [n for n in one.recipients if canonical(n) not in names]):
            kept.append(one._replace(recipients=others))
    return kept
