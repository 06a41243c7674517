"""One pass from the sources to the catalog. Nothing is written or packed here."""

import time
from collections.abc import Iterable, Mapping
from typing import Protocol

from isdlc_cache import config
from isdlc_cache.context import required_files
from isdlc_cache.context.catalog import Catalog, Framework, Options
from isdlc_cache.context.draft import Draft
from isdlc_cache.context.items import Item
from isdlc_cache.context.sources import Sources, digest
from isdlc_cache.errors import Problem
from isdlc_cache.formats import sections


class FrameworkModule(Protocol):
    """One framework's files. A module with these names is a profile."""

    # How `init` announces it, with what it gains. An empty title is no framework.
    TITLE: str
    NOTE: str

    def detect(self, sources: Sources) -> str:
        """A file that shows the framework is here, if there is one."""

    def collect(self, draft: Draft) -> Iterable[Item]:
        """Its items. It may also tell the draft of agents, phases and ways to name files."""


def compile_catalog(
    draft: Draft, profiles: Iterable[FrameworkModule], native: Mapping[str, Iterable[str]]
) -> Catalog:
    """`native` has the files that each client loads by itself."""
    sources = draft.sources
    frameworks = []
    for profile in profiles:
        marker = profile.detect(sources)
        if marker:
            draft.items += profile.collect(draft)
        if marker and profile.TITLE:
            frameworks.append(Framework(profile.TITLE, marker, profile.NOTE))
    nameable = required_files.apply(draft)
    _check_priority(draft)
    return Catalog(
        built_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        source_count=len(sources.digests),
        content_hash=_content_hash(sources.digests),
        options=Options(*(draft.settings[f"cache.{name}"] for name in Options._fields)),
        cli=draft.cli,
        items=sorted(draft.items, key=_rank),
        agents=draft.agents,
        commands=draft.commands,
        phases=draft.phases,
        workflows=draft.workflows,
        frameworks=frameworks,
        advice=draft.advice,
        rules=draft.rules,
        nameable=nameable,
        native={client: _with_copies(sources, paths) for client, paths in native.items()},
        unreadable=list(sources.unreadable),
        problems=list(sources.problems),
        remarks={topic: list(dict.fromkeys(found)) for topic, found in draft.remarks.items()},
        lists=draft.lists,
    )


def _content_hash(digests: dict[str, str]) -> str:
    return digest("".join(f"{path}\0{known}" for path, known in sorted(digests.items())))[:8]


def _rank(item: Item) -> int:
    if item.section.name in sections.BUILT_IN:
        return sections.BUILT_IN.index(item.section.name)
    return len(sections.BUILT_IN)


def _with_copies(sources: Sources, paths: Iterable[str]) -> list[str]:
    """Teams often link or copy one file of rules to each tool's place for it."""
    found = set(paths)
    contents = {sources.digests.get(path) for path in found} - {None, "unread"}
    found.update(path for path, content in sources.digests.items() if content in contents)
    return sorted(found)


def _check_priority(draft: Draft) -> None:
    known = {*sections.BUILT_IN, *(item.section.name for item in draft.items)}
    known.update(extra["name"] for extra in draft.settings["cache.extra"])
    for name in draft.settings["cache.priority"]:
        if name.upper() not in known:
            cause = f"cache.priority: there is no section '{name}'"
            draft.sources.warn(Problem(config.PROJECT_FILE, cause, "Correct the name."))
