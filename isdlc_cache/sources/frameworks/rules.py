"""The rule files of other tools: Kiro's steering (also cc-sdd's), and Cursor's and Copilot's rules.

They stand in where a project has no main instruction file, and are otherwise only suggested.
"""

from collections.abc import Iterator

from isdlc_cache.base import frontmatter
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.text import one_line
from isdlc_cache.context import instruction_files
from isdlc_cache.context.catalog import MAIN, Suggestion
from isdlc_cache.context.items import ALL, ALWAYS, Audience, Item, Section, new_item
from isdlc_cache.sources.builder import CatalogBuilder, Profile

_EVERYONE = Audience(main=ALWAYS, agents=(ALL,))
_PLAIN_FILES = (".cursorrules", ".github/copilot-instructions.md")
_CURSOR, _COPILOT, _STEERING = ".cursor/rules", ".github/instructions", ".kiro/steering"
_CC_SDD = (".kiro/settings/rules", ".kiro/settings/templates")
_KIRO_CHANGING = (".kiro/specs", f"{_STEERING}/roadmap.md")
_KIRO_READING_LISTS = (
    r"`\.kiro/(?:steering|settings/(?:rules|templates))/[^`\n]*`",
    r"(?m)^[ \t]*File patterns to read:[ \t]*(?:\n[ \t]*[-*] .*)+",
)


def _cursor_and_copilot(builder: CatalogBuilder) -> list[Item]:
    sources = builder.sources
    paths = list(filter(sources.watch, _PLAIN_FILES))
    for path in sources.walk(_CURSOR, (".mdc", "/rule.md")):
        if frontmatter.flag_of(sources.facts(path, "header", _header) or {}, "alwaysapply"):
            paths.append(path)
    for path in sources.walk(_COPILOT, (".instructions.md",)):
        patterns = frontmatter.list_of(sources.facts(path, "header", _header) or {}, "applyto")
        if {"*", "**", "**/*"}.intersection(patterns):
            paths.append(path)
    items = builder.whole_files(Section("PROJECT_RULES"), _EVERYONE, map(sources.own, paths))
    return _send_or_suggest(builder, items)


def _kiro(builder: CatalogBuilder) -> list[Item]:
    builder.rules.reading_lists.extend(_KIRO_READING_LISTS)
    items: list[Item] = []
    for path in builder.sources.walk(_STEERING):
        if path.lower() not in _KIRO_CHANGING:
            items += _steering(builder, path)
    for folder in _CC_SDD:
        builder.library += builder.sources.walk(folder, (".md", ".json"))
    # Only cc-sdd has these folders, and it writes the steering for the clients that we serve.
    return items if builder.sources.first(*_CC_SDD) else _send_or_suggest(builder, items)


def _steering(builder: CatalogBuilder, path: str) -> Iterator[Item]:
    """Yield a steering file as its `inclusion` says: whole, as a line that names it, or not."""
    section = Section("STEERING")
    fields = builder.sources.facts(path, "header", _header)
    if fields is None:
        return
    inclusion = frontmatter.text_of(fields, "inclusion").strip().lower() or "always"
    if inclusion == "always":
        yield from builder.whole_files(section, _EVERYONE, [builder.sources.own(path)])
        return
    builder.rules.only_by_name.append(path)
    builder.library.append(path)
    if inclusion in ("filematch", "auto"):
        patterns = ", ".join(frontmatter.list_of(fields, "filematchpattern"))
        when = f"before you work on files that match {patterns}" if patterns else "when it applies"
        line = one_line(f"Read `{path}` {when}. {frontmatter.text_of(fields, 'description')}")
        heading, remedy = f"### Scoped rule: {path.rpartition('/')[2]}", f"Read `{path}`."
        yield new_item(section, _EVERYONE, path, line, path=path, heading=heading, remedy=remedy)
    elif inclusion != "manual":
        cause = f"`inclusion: {inclusion}` is not known, so the file is not sent"
        builder.sources.warn(Problem(path, cause, "Use always, fileMatch, auto or manual."))


def _header(text: str) -> frontmatter.Fields:
    return frontmatter.parse(text, None)[0]


def _send_or_suggest(builder: CatalogBuilder, items: list[Item]) -> list[Item]:
    sources = builder.sources
    main_files = list(filter(sources.watch, instruction_files.MAIN_NAMES))
    if not main_files:
        return items
    repeated = instruction_files.loaded(sources, main_files, items)
    reason = "it is another tool's rule, and the project has its own instructions"
    for item in items:
        if item.path not in repeated:
            suggestion = Suggestion(item.path, [MAIN], sources.size(item.path), reason)
            builder.explanation.suggestions.append(suggestion)
        if item.is_whole:
            builder.library.append(item.path)
    return []


PROFILES = [
    Profile(
        "Kiro",
        "agents get the steering, rules and templates that they name",
        lambda sources: sources.first(_STEERING, *_CC_SDD),
        _kiro,
        withheld=_KIRO_CHANGING,
    ),
    Profile(
        "Cursor or Copilot rules",
        "the always-on ones are sent if there is no AGENTS.md or CLAUDE.md",
        lambda sources: sources.first(*_PLAIN_FILES, _CURSOR, _COPILOT),
        _cursor_and_copilot,
    ),
]
