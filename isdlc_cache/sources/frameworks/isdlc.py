"""iSDLC's framework module: detects it, and says which of its commands need which sections."""

import re
from collections.abc import Iterator

from isdlc_cache.base import config, paths
from isdlc_cache.base import paths as places
from isdlc_cache.base.errors import Problem
from isdlc_cache.context.items import AT_START, IN_FULL, Item
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Folders
from isdlc_cache.sources.frameworks import isdlc_configs, isdlc_files, isdlc_roundtable

TITLE = "iSDLC"
NOTE = "the conversation gets its configs, skills and personas, and each agent what it needs"
FOLDERS = Folders(always=("/docs/isdlc/",))

_ADVICE = (
    "A framework agent gets its skills, gate, artifact paths, constitution and external skills"
    " (the roundtable also its personas and topics) appended to its prompt by a hook. Do not"
    " paste them: give the task and a line `Phase key: KEY`."
)
# The first arguments of /isdlc that run no workflow. Any other may, free text included.
_OTHER_VERBS = [
    *("analyze", "analyse", "discover", "skill", "status", "cancel", "add", "memory"),
    *("project", "constitution", "escalate", "configure-cloud"),
]
_FOR_WORKFLOWS = ("isdlc *", "build")
_FOR_ANALYSIS = ("isdlc analyze", "isdlc analyse", "analyze")
_FOR_SKILLS = ("discover", "isdlc discover", "isdlc skill")
_DELEGATES = re.compile(r"(?i)delegate\w*\b[^.\n]{0,40}`roundtable-analyst`")


def detect(sources: Sources) -> str:
    names = [*isdlc_files.CONFIG_FILES.values(), isdlc_files.SKILLS_MANIFEST]
    for name in names:
        if found := sources.locate(isdlc_files.CONFIG_FOLDERS, name):
            return found
    topics = (f"{folder}/{isdlc_files.TOPICS}" for folder in places.SKILL_FOLDERS)
    # Our own /isdlc needs no context, and is in projects that have nothing else of iSDLC.
    command = ".claude/commands/isdlc.md"
    is_ours = sources.peek(command, "ours", lambda text: places.OWN_SKILL_MARK in text)
    found = sources.first(*topics) if is_ours else sources.first(command, *topics)
    return found or next(iter(isdlc_roundtable.persona_paths(sources).values()), "")


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    builder.advice.append(_ADVICE)
    has_text = any(item.section.name == config.CONSTITUTION for item in builder.items)
    # One that could not be read has a problem of its own, with the right remedy.
    is_unread = any(path.lower().endswith("constitution.md") for path in builder.sources.digests)
    if not has_text and not (is_unread and builder.sources.problems):
        in_docs, outside = builder.layout.manifest_folders
        folder = outside if paths.is_published(builder.sources.watch) else in_docs
        remedy = f"Write {folder}/constitution.md."
        builder.remark("articles", Problem("", "There is no constitution", remedy))
    if command := builder.commands.get("isdlc"):
        command.verbs.extend(_OTHER_VERBS)
    builder.send_with(config.CONSTITUTION, AT_START, ("isdlc", "discover", "analyze", "build"))
    builder.send_with(config.SKILL_INDEX, IN_FULL, _FOR_SKILLS)
    builder.send_with(config.EXTERNAL_SKILLS, IN_FULL, _FOR_SKILLS)
    # The starter has these too, so the reasons do not name iSDLC.
    for name in isdlc_files.CONFIG_FILES:
        builder.explanation.note_section(name, "it defines the workflows")
    builder.explanation.note_section(config.ROUNDTABLE_CONTEXT, "for the roundtable")
    yield from isdlc_configs.collect(builder, _FOR_WORKFLOWS)
    yield from isdlc_roundtable.collect(
        builder, _FOR_ANALYSIS if _is_roundtable_inline(builder) else ()
    )


def _is_roundtable_inline(builder: CatalogBuilder) -> bool:
    """Check whether this release runs the roundtable in the main conversation, or delegates it."""

    def is_inline(text: str) -> bool:
        return f"SECTION: {config.ROUNDTABLE_CONTEXT}" in text or not _DELEGATES.search(text)

    command = builder.commands.get("isdlc")
    return not command or builder.sources.peek(command.path, "roundtable", is_inline) is not False
