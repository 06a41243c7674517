"""The instruction files that Copilot CLI loads by itself."""

from collections.abc import Sequence

from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.shared import autoloading
from isdlc_cache.context.memory_imports import loadable, with_imports
from isdlc_cache.context.sources import Sources
from isdlc_cache.formats import frontmatter

_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")
# A rule with no patterns applies to every file too.
_EVERY_FILE: tuple[list[str], ...] = ([], ["**"], ["**/*"])


def describe(sources: Sources, folders: Sequence[str], started_in: str) -> Reading:
    chain, below = autoloading.split_folders(folders, started_in)
    always, scoped = autoloading.claude_rules(sources)
    for path in loadable(sources, sources.walk(".github/instructions", (".instructions.md",))):
        patterns = sources.peek(path, "applyTo", _patterns)
        if patterns is not None:
            (always if patterns in _EVERY_FILE else scoped).append(path)
    # It leaves out a copy at the start, but not in a folder that it comes to later.
    at_start = autoloading.without_copies(sources, autoloading.named(sources, chain, _NAMES))
    nested = autoloading.named(sources, below, _NAMES)
    loaded, on_touch = _with_imports(sources, at_start), _with_imports(sources, nested)
    return Reading(loaded + always, on_touch + scoped, reaches_subagents=False)


def _with_imports(sources: Sources, paths: list[str]) -> list[str]:
    found = []
    for path in paths:
        found += [path] if path.endswith("GEMINI.md") else with_imports(sources, path)
    return found


def _patterns(text: str) -> list[str]:
    return frontmatter.list_of(frontmatter.parse(text, None)[0], "applyto")
