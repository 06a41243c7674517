"""Extra files: those that `[[cache.extra]]` lists, for the recipients that it names."""

import posixpath
from collections.abc import Iterator
from typing import Any

from isdlc_cache.base import config, globs, paths
from isdlc_cache.base.errors import IsdlcError, Problem, from_os_error, suggest
from isdlc_cache.base.text import canonical
from isdlc_cache.clients import table
from isdlc_cache.context.door import Origin
from isdlc_cache.context.items import ALL, IN_FULL, Audience, Item, Section
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Folders

TITLE = NOTE = ""
FOLDERS = Folders()


def detect(sources: Sources) -> str:
    return "."


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    for extra in builder.settings["cache.extra"]:
        paths = [path for glob in extra["files"] for path in _expand(builder.sources, glob)]
        builder.sources.door.prepare(paths)
        section = Section(extra["name"])
        builder.explanation.note_section(section.name, "listed in [[cache.extra]]")
        yield from builder.whole_files(section, _audience(builder, extra), dict.fromkeys(paths))


def _audience(builder: CatalogBuilder, extra: dict[str, Any]) -> Audience:
    is_for_main = extra.get("main", True)
    commands = [" ".join(name.lower().split()).lstrip("/") for name in extra.get("commands", [])]
    agents, phases = extra.get("agents", []), extra.get("phases", [])
    _check(
        builder, "command", [name.partition(" ")[0] for name in commands], list(builder.commands)
    )
    _check(builder, "phase", phases, builder.phases)
    known = set(builder.agents)
    for client in map(table.find, table.CLIENTS):
        known.update(map(canonical, client.built_in_agents))
    # A name with a colon is a plugin's agent.
    unknown = [name for name in agents if ":" not in name and canonical(name) not in known]
    _check(builder, "agent", unknown, [one.name for one in builder.agents.values()])
    for agent in agents:
        if canonical(agent) != ALL:
            builder.agent(agent)
    if is_for_main and not commands:
        # Every command sends it if it is missing, as with lean delivery or after compaction.
        commands = [ALL]
    return Audience(
        main=IN_FULL if is_for_main else "",
        commands=tuple(commands),
        agents=tuple(map(canonical, agents)),
        phases=tuple(map(str.lower, phases)),
    )


def _check(builder: CatalogBuilder, kind: str, names: list[str], known: list[str]) -> None:
    """Remark on unknown names. They may be the user's own or a plugin's, so this is no warning."""
    for name in names:
        if name.lower() not in (ALL, *map(str.lower, known)):
            cause = f"[[cache.extra]]: this project has no {kind} '{name}'"
            builder.remark("sources", Problem(config.PROJECT_FILE, cause, suggest(name, known)))


def _expand(sources: Sources, glob: str) -> list[str]:
    try:
        paths = globs.expand(sources.root, glob, lambda p: _is_generated(p) or sources.watch(p))
    except OSError as error:
        sources.warn(from_os_error(error))
        return []
    except IsdlcError as error:
        sources.warn(error)
        return []
    if not paths:
        sources.warn(Problem("", f"[[cache.extra]]: '{glob}' matches no file", "Correct the glob."))
    for path in paths:
        if path.lower() == posixpath.normpath(glob.replace("\\", "/")).lower():
            sources.origins.setdefault(path, Origin.NAMED)
    return [path for path in paths if not _is_generated(path)]


def _is_generated(path: str) -> bool:
    return path.startswith((".isdlc/local", paths.CACHE)) or path == ".isdlc"
