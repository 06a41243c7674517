"""GSD (gsd-core, formerly get-shit-done): its files go to the agents that name them."""

from collections.abc import Iterator

from isdlc_cache.base.errors import Problem
from isdlc_cache.context.items import Audience, Item, Section, new_item
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Profile

_NAMES = ("gsd-core", "get-shit-done")
_IN_PROJECT = (".claude/gsd-core", ".claude/get-shit-done")
_READING_LISTS = r"(?s)<(required_reading|files_to_read|execution_context)>.{0,4000}?</\1>"
_NOTE_FOR_PARENT = (
    "A hook adds files to the prompts of this project's gsd-* agents. Where a workflow tells you"
    " to read files under `{home}/` and paste or embed them in such a prompt, do neither. Write"
    " one line for each, such as `@{home}/workflows/execute-plan.md`, and the agent gets it whole."
    " This does not hold for other agent types, nor for files under `.planning/`."
)


def _home(sources: Sources) -> str:
    return sources.first(*(_NAMES if sources.is_home else _IN_PROJECT))


def _detect(sources: Sources) -> str:
    return _home(sources) or sources.first(".claude/gsd-file-manifest.json", ".planning/ROADMAP.md")


def _collect(builder: CatalogBuilder) -> Iterator[Item]:
    sources = builder.sources
    home = _home(sources)
    if not home:
        if not sources.first(*(f"{i.folder}/{n}" for i in builder.installations for n in _NAMES)):
            cause = "GSD's own files are not in this project or your home, so its agents get none"
            builder.remark(Problem(_detect(sources), cause, "Run GSD's installer again."))
        return
    # Its installer writes absolute paths, which a clone or a worktree does not share.
    builder.rules.anchors.update(dict.fromkeys(_NAMES, home))
    builder.rules.reading_lists.append(_READING_LISTS)
    for folder in ("references", "templates", "workflows", "contexts"):
        builder.library += sources.walk(f"{home}/{folder}", (".md", ".json"))
    audience = Audience(commands=builder.commands_like("gsd[-:]"))
    section = Section("DELEGATION_NOTE", is_listed=False)
    note = _NOTE_FOR_PARENT.format(home=sources.full(home) if sources.is_home else home)
    yield new_item(section, audience, "note on delegating", note)


GSD = Profile(
    "GSD",
    "its agents get the files that they and their prompts name",
    _detect,
    _collect,
    withheld=(".planning",),
    # Its sentences hold for one mode or another, and it marks what is always needed.
    not_scanned=("gsd-", "/gsd-", "/gsd:"),
)
PROFILES = [GSD]
