"""Applies the `[[cache.drop]]` tables, which win over every rule that sends a file.

Only a later `context add` wins over a drop. `context drop` removes the added entries that it
covers, so any such entry that is there came later, as with `drop docs` and then `add docs/a.md`.
"""

from collections.abc import Iterable
from typing import Any

from isdlc_cache.base import globs
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import canonical
from isdlc_cache.context.catalog import MAIN, Suggestion
from isdlc_cache.context.items import ADDED, ALL, Item
from isdlc_cache.sources.builder import CatalogBuilder


def apply(builder: CatalogBuilder) -> None:
    for drop in builder.settings["cache.drop"]:
        try:
            _apply(builder, drop["files"], _names(drop))
        except IsdlcError as error:
            builder.sources.warn(error)


def _apply(builder: CatalogBuilder, patterns: list[str], names: list[str]) -> None:
    explanation = builder.explanation
    known = {item.path for item in builder.items if item.path} | builder.nameable.keys()
    paths = _covered(builder, patterns, known)
    added = _added_since(builder, patterns, paths)
    if not names:
        _drop_for_everyone(builder, paths, added)
    for name in names:
        dropped = paths - added.get(name, set())
        if name == MAIN:
            builder.items = [_not_for_main(i) if i.path in dropped else i for i in builder.items]
        else:
            builder.dropped.setdefault(name, []).extend(sorted(dropped))
    settled = _covered(builder, patterns, [one.path for one in explanation.suggestions])
    explanation.suggestions = _unsettled(explanation.suggestions, settled, names)


def _covered(builder: CatalogBuilder, patterns: list[str], paths: Iterable[str]) -> set[str]:
    sources = builder.sources
    return {path for path in paths if globs.covers(sources.root, patterns, path, sources.watch)}


def _added_since(
    builder: CatalogBuilder, patterns: list[str], dropped: set[str]
) -> dict[str, set[str]]:
    """Return, by recipient, the dropped files that were added after the drop."""
    added: dict[str, set[str]] = {}
    for extra in builder.settings["cache.extra"]:
        if extra["name"] == ADDED:
            later = sorted(_covered(builder, patterns, extra["files"]))
            for name in _names({"main": True, **extra}):
                added.setdefault(name, set()).update(_covered(builder, later, dropped))
    return added


def _names(table: dict[str, Any]) -> list[str]:
    names = [*table.get("agents", [])]
    names += [f"/{one.lstrip('/')}" for one in table.get("commands", [])]
    if table.get("main"):
        names.append(MAIN)
    return list(map(canonical, names))


def _drop_for_everyone(
    builder: CatalogBuilder, paths: set[str], added: dict[str, set[str]]
) -> None:
    def is_added_since(item: Item) -> bool:
        names = _names(item.audience._asdict())
        return item.section.name == ADDED and any(item.path in added.get(n, ()) for n in names)

    builder.items = [i for i in builder.items if i.path not in paths or is_added_since(i)]
    for path in paths:
        builder.nameable.pop(path, None)
    for path, required in builder.nameable.items():
        builder.nameable[path] = [one for one in required if one not in paths]


def _not_for_main(item: Item) -> Item:
    """Take an item from the startup context, and from the commands that only stand in for that."""
    commands = tuple(name for name in item.audience.commands if name != ALL)
    return item._replace(audience=item.audience._replace(main="", commands=commands))


def _unsettled(found: list[Suggestion], paths: set[str], names: list[str]) -> list[Suggestion]:
    """Leave out the suggestions that a drop has answered."""
    kept = []
    for one in found:
        if one.path not in paths:
            kept.append(one)
        elif names and (others := [n for n in one.recipients if canonical(n) not in names]):
            kept.append(one._replace(recipients=others))
    return kept
