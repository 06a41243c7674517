"""Applies the user's choices of files: `[[cache.extra]]` adds them, `[[cache.drop]]` drops them."""

import posixpath
from collections.abc import Collection, Iterable
from typing import Any

from isdlc_cache.base import config, globs, jsonfile
from isdlc_cache.base.errors import IsdlcError, Problem, suggest
from isdlc_cache.base.text import canonical
from isdlc_cache.clients import table
from isdlc_cache.context.catalog import MAIN
from isdlc_cache.context.door import Origin
from isdlc_cache.context.items import ADDED, ALL, IN_FULL, Audience, Section
from isdlc_cache.sources.builder import CatalogBuilder


def add(builder: CatalogBuilder) -> None:
    for extra in builder.settings["cache.extra"]:
        found: list[str] = []
        for pattern in extra["files"]:
            matches = builder.expand(pattern)
            if not matches:
                cause = f"[[cache.extra]]: '{pattern}' matches no file"
                builder.sources.warn(Problem("", cause, "Correct the glob."))
            elif matches[0].lower() == posixpath.normpath(pattern.replace("\\", "/")).lower():
                builder.sources.origins.setdefault(matches[0], Origin.NAMED)
            found += matches
        builder.sources.door.prepare(found)
        section, audience = Section(extra["name"]), _audience(builder, extra)
        builder.explanation.note_section(section.name, "listed in [[cache.extra]]")
        builder.items += builder.whole_files(section, audience, found)


def _audience(builder: CatalogBuilder, extra: dict[str, Any]) -> Audience:
    commands, agents, phases = [], extra.get("agents", []), extra.get("phases", [])
    for name in extra.get("commands", []):
        commands.append(" ".join(name.lower().split()).lstrip("/"))
        _check(builder, "command", commands[-1].partition(" ")[0], builder.commands)
    for name in phases:
        _check(builder, "phase", name, builder.phases)
    known = [agent.name for agent in builder.agents.values()]
    for client in map(table.find, table.CLIENTS):
        known += client.built_in_agents
    for name in agents:
        # A name with a colon is that of a plugin's agent.
        if ":" not in name:
            _check(builder, "agent", name, known)
        if canonical(name) != ALL:
            builder.agent(name)
    main = ""
    if extra.get("main", True):
        # Every command sends it if it is missing, as with lean delivery or after compaction.
        main, commands = IN_FULL, commands or [ALL]
    return Audience(
        main, tuple(commands), tuple(map(canonical, agents)), tuple(map(str.lower, phases))
    )


def _check(builder: CatalogBuilder, kind: str, name: str, known: Collection[str]) -> None:
    """Remark on an unknown name. It may be a teammate's own, so this is no warning."""
    if canonical(name) not in map(canonical, [ALL, *known]):
        cause = f"[[cache.extra]]: this project has no {kind} '{name}'"
        builder.remark(Problem(config.PROJECT_FILE, cause, suggest(name, known)))


def check_priority(builder: CatalogBuilder) -> None:
    known = {*config.BUILT_IN, *(item.section.name for item in builder.items)}
    known.update(extra["name"] for extra in builder.settings["cache.extra"])
    for name in builder.settings["cache.priority"]:
        if name.upper() not in known:
            cause = f"cache.priority: there is no section '{name}'"
            builder.sources.warn(Problem(config.PROJECT_FILE, cause, "Correct the name."))


def drop(builder: CatalogBuilder) -> None:
    """Apply the drops, which win over every rule that sends or suggests a file."""
    for dropped in builder.settings["cache.drop"]:
        try:
            _drop(builder, dropped["files"], named_in(dropped))
        except IsdlcError as error:
            builder.sources.warn(error)


def _drop(builder: CatalogBuilder, patterns: list[str], names: list[str]) -> None:
    sources, suggestions = builder.sources, builder.explanation.suggestions

    def covered(by: Iterable[str], candidates: Iterable[str]) -> set[str]:
        return {path for path in candidates if globs.covers(sources.root, by, path, sources.watch)}

    dropped = covered(patterns, builder.known_paths())
    # `context drop` removes the added entries that it covers, so one that is there came later.
    added: dict[str, set[str]] = {}
    for extra in builder.settings["cache.extra"]:
        if extra["name"] == ADDED:
            later = covered(covered(patterns, extra["files"]), dropped)
            for name in named_in(extra):
                added.setdefault(name, set()).update(later)
    if not names:
        _drop_for_everyone(builder, dropped, added)
    for name in names:
        _drop_for(builder, name, dropped - added.get(name, set()))
    builder.explanation.suggestions = []
    for one in suggestions:
        # Until the catalog is finished, a suggestion has one recipient.
        is_for_another = names and canonical(one.recipients[0]) not in names
        if is_for_another or not covered(patterns, [one.path]):
            builder.explanation.suggestions.append(one)


def _drop_for(builder: CatalogBuilder, name: str, dropped: set[str]) -> None:
    if name != MAIN:
        builder.dropped.setdefault(name, []).extend(sorted(dropped))
        return
    for position, item in enumerate(builder.items):
        if item.path in dropped:
            # `all` commands only stand in for the startup context.
            commands = tuple(one for one in item.audience.commands if one != ALL)
            audience = item.audience._replace(main="", commands=commands)
            builder.items[position] = item._replace(audience=audience)


def _drop_for_everyone(
    builder: CatalogBuilder, dropped: set[str], added: dict[str, set[str]]
) -> None:
    items, builder.items = builder.items, []
    for item in items:
        names = named_in(item.audience._asdict()) if item.section.name == ADDED else []
        if item.path not in dropped or any(item.path in added.get(name, ()) for name in names):
            builder.items.append(item)
    nameable, builder.nameable = builder.nameable, {}
    for path in sorted(nameable.keys() - dropped):
        builder.nameable[path] = [one for one in nameable[path] if one not in dropped]


def named_in(fields: dict[str, Any]) -> list[str]:
    """List the recipients that a table names: agents, `/commands` and `main`."""
    names = [*jsonfile.strings(fields.get("agents"))]
    names += [f"/{command.lstrip('/')}" for command in jsonfile.strings(fields.get("commands"))]
    # A table with a name is an extra, which is for `main` unless it says otherwise.
    if fields.get("main", "name" in fields):
        names.append(MAIN)
    return list(map(canonical, names))
