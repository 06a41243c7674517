"""GSD (gsd-core, formerly get-shit-done): its files go to the agents that name them."""

from collections.abc import Iterator

from isdlc_cache.base.errors import Problem
from isdlc_cache.context.items import Audience, Item, Section, new_item
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Folders

TITLE = "GSD"
NOTE = "its agents get the files that they and their prompts name"
FOLDERS = Folders(always=(".planning/", "/.github/get-shit-done/", "/.github/gsd-core/"))

_NAMES = ("gsd-core", "get-shit-done")
_FOLDERS = ("references", "templates", "workflows", "contexts")
_READING_LISTS = r"(?s)<(required_reading|files_to_read|execution_context)>.{0,4000}?</\1>"
_NOTE_FOR_PARENT = (
    "A hook adds files to the prompts of this project's gsd-* agents. Where a workflow tells you"
    " to read files under `{home}/` and paste or embed them in such a prompt, do neither. Write"
    " one line for each, such as `@{home}/workflows/execute-plan.md`, and the agent gets it whole."
    " This does not hold for other agent types, nor for files under `.planning/`."
)


def detect(sources: Sources) -> str:
    if sources.is_home:
        return sources.first(*_NAMES)
    versions = (f".claude/{name}/VERSION" for name in _NAMES)
    homes = (f".claude/{name}" for name in _NAMES)
    return sources.first(
        *versions, ".claude/gsd-file-manifest.json", *homes, ".planning/ROADMAP.md"
    )


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    sources = builder.sources
    builder.rules.withheld.append(".planning")
    home = sources.first(*(name if sources.is_home else f".claude/{name}" for name in _NAMES))
    if not home:
        if sources.first(*(f"{one.folder}/{n}" for one in builder.installations for n in _NAMES)):
            return
        cause = "GSD's own files are not in this project or your home, so its agents get none"
        problem = Problem(detect(sources), cause, "Run GSD's installer again.")
        # A teammate need not have GSD, but a manifest without its files is a broken install.
        if problem.path.startswith(".claude/"):
            sources.warn(problem)
        else:
            builder.remark("sources", problem)
        return
    # Its installer writes absolute paths, which a clone or a worktree does not share.
    builder.rules.anchors.update(dict.fromkeys(_NAMES, home))
    # Its sentences hold for one mode or another, and it marks what is always needed.
    builder.leave_to_framework("gsd-", "/gsd-", "/gsd:")
    builder.rules.reading_lists.append(_READING_LISTS)
    for folder in _FOLDERS:
        builder.library += sources.walk(f"{home}/{folder}", (".md", ".json"))
    commands = tuple(name for name in builder.commands if name.startswith(("gsd-", "gsd:")))
    section = Section("DELEGATION_NOTE", is_listed=False)
    note = _NOTE_FOR_PARENT.format(home=sources.full(home) if sources.is_home else home)
    yield new_item(section, Audience(commands=commands), "note on delegating", note)
