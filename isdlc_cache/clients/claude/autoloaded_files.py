"""The files that Claude Code loads by itself."""

from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.shared.memory_imports import with_imports
from isdlc_cache.context.sources import Sources
from isdlc_cache.formats import frontmatter

_MEMORY_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")


def describe(sources: Sources) -> Reading:
    memory = list(filter(sources.watch, _MEMORY_FILES))
    if not memory and sources.watch("AGENTS.md"):
        memory = ["AGENTS.md"]
    # A rule with `paths` arrives only once a matching file is read.
    rules = [path for path in sources.walk(".claude/rules") if _is_always_on(sources, path)]
    loaded = with_imports(sources, memory + rules)
    return Reading(loaded)


def _is_always_on(sources: Sources, path: str) -> bool:
    return bool(sources.peek(path, "rule", lambda text: "paths" not in frontmatter.split(text)[0]))
