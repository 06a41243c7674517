"""Cursor's and Copilot's rules: always-on ones whole, and scoped ones as an index."""

from collections.abc import Iterable, Iterator

from isdlc_cache.context import audience, copies
from isdlc_cache.context.builder import CatalogBuilder, Folders
from isdlc_cache.context.explanation import MAIN, Suggestion
from isdlc_cache.context.items import ALL, ALWAYS, Audience, Item, Section, new_item
from isdlc_cache.context.sources import Sources
from isdlc_cache.formats import frontmatter, schema
from isdlc_cache.formats.frontmatter import Fields
from isdlc_cache.formats.text import one_line

TITLE = "Cursor or Copilot rules"
NOTE = "they go only to those who have no instructions from their own client"
FOLDERS = Folders(always=(".cursor/",))
EVERYONE = Audience(main=ALWAYS, agents=(ALL,))

_SECTION = Section("PROJECT_RULES")
_PLAIN_FILES = (".cursorrules", ".github/copilot-instructions.md")
_CURSOR, _COPILOT = ".cursor/rules", ".github/instructions"
_EVERY_FILE = {"*", "**", "**/*"}


def detect(sources: Sources) -> str:
    return sources.first(*_PLAIN_FILES, _CURSOR, _COPILOT)


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    return of_another_tool(builder, _all_rules(builder))


def of_another_tool(builder: CatalogBuilder, items: Iterable[Item]) -> Iterator[Item]:
    """Keep rules from anyone who has the project's own instructions, and suggest them instead."""
    items = list(items)
    instructed = [client for client in builder.clients if client in builder.instructed]
    loaded = [copies.loaded(builder.sources, builder.native[c], items) for c in instructed]
    recipients = [*builder.clients, *map(audience.subagents_of, builder.clients)]
    explanation = builder.explanation
    for item in items:
        if any(item.path not in paths for paths in loaded):
            reason = "it is another tool's rule, and the project has its own instructions"
            size = len(item.text) if builder.sends_all_rules else builder.sources.size(item.path)
            found = explanation.droppable if builder.sends_all_rules else explanation.suggestions
            found.append(Suggestion(item.path, [MAIN], size, reason))
        if builder.sends_all_rules:
            yield item
        elif any(key not in builder.instructed for key in recipients):
            yield item._replace(audience=item.audience._replace(only_uninstructed=True))
        elif item.is_whole:
            builder.library.append(item.path)


def _all_rules(builder: CatalogBuilder) -> Iterator[Item]:
    sources = builder.sources
    for path in filter(sources.watch, _PLAIN_FILES):
        yield from whole(builder, _SECTION, path)
    for path in sources.walk(_CURSOR, (".mdc", "/rule.md")):
        if (fields := header(builder, path)) is not None:
            is_always = schema.FLAGS.get(frontmatter.text_of(fields, "alwaysapply").lower())
            yield from _rule(builder, path, fields, "globs", is_always=bool(is_always))
    for path in sources.walk(_COPILOT, (".instructions.md",)):
        if (fields := header(builder, path)) is not None:
            is_always = not _EVERY_FILE.isdisjoint(frontmatter.list_of(fields, "applyto"))
            yield from _rule(builder, path, fields, "applyto", is_always=is_always)


def header(builder: CatalogBuilder, path: str) -> Fields | None:
    """Return the file's frontmatter, or warn and return None if it cannot be read."""
    fields: Fields | None = builder.sources.facts(
        path, "header", lambda text: frontmatter.parse(text, None)[0]
    )
    return fields


def whole(builder: CatalogBuilder, section: Section, path: str) -> list[Item]:
    """Make a rules file an item for everyone."""
    return builder.whole_files(section, EVERYONE, [builder.sources.own(path)])


def index_line(section: Section, path: str, fields: Fields, patterns_key: str) -> Item:
    """Make an item that tells the model when to read a scoped rule."""
    patterns = fields.get(patterns_key) or ""
    if isinstance(patterns, list):
        patterns = ", ".join(map(str, patterns))
    when = f"before you work on files that match {patterns}" if patterns else "when it applies"
    line = one_line(f"Read `{path}` {when}. {frontmatter.text_of(fields, 'description')}")
    heading = f"### Scoped rule: {path.rpartition('/')[2]}"
    remedy = f"Read `{path}`."
    return new_item(section, EVERYONE, path, line, path=path, heading=heading, remedy=remedy)


def _rule(
    builder: CatalogBuilder, path: str, fields: Fields, patterns_key: str, *, is_always: bool
) -> Iterator[Item]:
    if is_always:
        yield from whole(builder, _SECTION, path)
    # A rule with no patterns and no description applies only when the user names it.
    elif fields.get(patterns_key) or fields.get("description"):
        yield index_line(_SECTION, path, fields, patterns_key)
