"""Cursor's and Copilot's always-on rules stand in where a project has no instructions."""

from collections.abc import Iterable, Iterator

from isdlc_cache.base import frontmatter
from isdlc_cache.base.frontmatter import Fields
from isdlc_cache.context import instruction_files
from isdlc_cache.context.catalog import MAIN, Suggestion
from isdlc_cache.context.items import ALL, ALWAYS, Audience, Item, Section
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Folders

TITLE = "Cursor or Copilot rules"
NOTE = "the always-on ones are sent if there is no AGENTS.md or CLAUDE.md"
FOLDERS = Folders(always=(".cursor/",))
EVERYONE = Audience(main=ALWAYS, agents=(ALL,))

_SECTION = Section("PROJECT_RULES")
_MAIN_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_PLAIN_FILES = (".cursorrules", ".github/copilot-instructions.md")
_CURSOR, _COPILOT = ".cursor/rules", ".github/instructions"
_EVERY_FILE = {"*", "**", "**/*"}


def detect(sources: Sources) -> str:
    return sources.first(*_PLAIN_FILES, _CURSOR, _COPILOT)


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    return of_another_tool(builder, _always_on(builder))


def of_another_tool(builder: CatalogBuilder, items: Iterable[Item]) -> Iterator[Item]:
    """Send these rules only if the project has no main instruction file. Else suggest them."""
    sources, items = builder.sources, list(items)
    main_files = list(filter(sources.watch, _MAIN_FILES))
    if not main_files:
        yield from items
        return
    repeated = instruction_files.loaded(sources, main_files, items)
    reason = "it is another tool's rule, and the project has its own instructions"
    for item in items:
        if item.path not in repeated:
            suggestion = Suggestion(item.path, [MAIN], sources.size(item.path), reason)
            builder.explanation.suggestions.append(suggestion)
        if item.is_whole:
            builder.library.append(item.path)


def _always_on(builder: CatalogBuilder) -> Iterator[Item]:
    sources = builder.sources
    for path in filter(sources.watch, _PLAIN_FILES):
        yield from whole(builder, _SECTION, path)
    for path in sources.walk(_CURSOR, (".mdc", "/rule.md")):
        if frontmatter.flag_of(header(builder, path) or {}, "alwaysapply"):
            yield from whole(builder, _SECTION, path)
    for path in sources.walk(_COPILOT, (".instructions.md",)):
        if _EVERY_FILE.intersection(frontmatter.list_of(header(builder, path) or {}, "applyto")):
            yield from whole(builder, _SECTION, path)


def header(builder: CatalogBuilder, path: str) -> Fields | None:
    """Return the file's frontmatter, or warn and return None if it cannot be read."""
    fields: Fields | None = builder.sources.facts(
        path, "header", lambda text: frontmatter.parse(text, None)[0]
    )
    return fields


def whole(builder: CatalogBuilder, section: Section, path: str) -> list[Item]:
    """Make a rules file an item for everyone."""
    return builder.whole_files(section, EVERYONE, [builder.sources.own(path)])
