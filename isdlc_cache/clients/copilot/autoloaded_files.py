"""The files that Copilot CLI loads by itself."""

from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.shared.memory_imports import with_imports
from isdlc_cache.context.sources import Sources

_WITH_IMPORTS = ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md")


def describe(sources: Sources) -> Reading:
    loaded = with_imports(sources, list(filter(sources.watch, _WITH_IMPORTS)))
    loaded += filter(sources.watch, ["GEMINI.md"])
    # It loads those that always apply, and has an index of its own for the scoped ones.
    loaded += sources.walk(".github/instructions", (".instructions.md",))
    loaded += sources.walk(".claude/rules")
    return Reading(loaded, reaches_subagents=False)
