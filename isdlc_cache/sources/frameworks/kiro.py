"""Kiro and cc-sdd: steering files by their `inclusion`, and templates for agents that name them."""

from collections.abc import Iterator

from isdlc_cache.base import frontmatter
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.text import one_line
from isdlc_cache.context.items import Item, Section, new_item
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Folders
from isdlc_cache.sources.frameworks import rules

TITLE = "Kiro"
NOTE = "agents get the steering, rules and templates that they name"
FOLDERS = Folders(always=(".kiro/",))

_STEERING = ".kiro/steering"
_CC_SDD = (".kiro/settings/templates", ".kiro/settings/rules")
_CHANGING = (".kiro/specs", f"{_STEERING}/roadmap.md")
_SECTION = Section("STEERING")
_READING_LISTS = (
    r"`\.kiro/(?:steering|settings/(?:rules|templates))/[^`\n]*`",
    r"(?m)^[ \t]*File patterns to read:[ \t]*(?:\n[ \t]*[-*] .*)+",
)


def detect(sources: Sources) -> str:
    return sources.first(_STEERING, *_CC_SDD)


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    builder.rules.withheld.extend(_CHANGING)
    builder.rules.reading_lists.extend(_READING_LISTS)
    steering: list[Item] = []
    for path in builder.sources.walk(_STEERING):
        if path.lower() not in _CHANGING:
            steering += _steering(builder, path)
    # Only cc-sdd has these folders, and it writes the steering for the clients that we serve.
    if builder.sources.first(*_CC_SDD):
        yield from steering
    else:
        yield from rules.of_another_tool(builder, steering)
    for folder in ("rules", "templates"):
        builder.library += builder.sources.walk(f".kiro/settings/{folder}", (".md", ".json"))


def _steering(builder: CatalogBuilder, path: str) -> Iterator[Item]:
    fields = rules.header(builder, path)
    if fields is None:
        return
    inclusion = frontmatter.text_of(fields, "inclusion").strip().lower() or "always"
    if inclusion == "always":
        yield from rules.whole(builder, _SECTION, path)
        return
    if inclusion not in ("filematch", "auto", "manual"):
        cause = f"`inclusion: {inclusion}` is not known, so the file is not sent"
        builder.sources.warn(Problem(path, cause, "Use always, fileMatch, auto or manual."))
        return
    if inclusion != "manual":
        yield _index_line(path, fields)
    builder.rules.only_by_name.append(path)
    builder.library.append(path)


def _index_line(path: str, fields: frontmatter.Fields) -> Item:
    """Make an item that tells the model when to read a scoped steering file."""
    patterns = fields.get("filematchpattern") or ""
    if isinstance(patterns, list):
        patterns = ", ".join(map(str, patterns))
    when = f"before you work on files that match {patterns}" if patterns else "when it applies"
    line = one_line(f"Read `{path}` {when}. {frontmatter.text_of(fields, 'description')}")
    heading = f"### Scoped rule: {path.rpartition('/')[2]}"
    remedy = f"Read `{path}`."
    return new_item(_SECTION, rules.EVERYONE, path, line, path=path, heading=heading, remedy=remedy)
