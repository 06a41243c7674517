"""The files that Claude Code loads by itself, and those that its permission rules forbid."""

import os
import re
from collections.abc import Callable, Iterator

from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.claude import settings
from isdlc_cache.clients.shared.memory_imports import with_imports
from isdlc_cache.context.sources import Sources
from isdlc_cache.formats import frontmatter, jsonfile

_MEMORY_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_READ_RULE = re.compile(r"Read(?:\((.*)\))?")


def describe(sources: Sources) -> Reading:
    memory = list(filter(sources.watch, _MEMORY_FILES))
    if not memory and sources.watch("AGENTS.md"):
        memory = ["AGENTS.md"]
    # A rule with `paths` arrives only once a matching file is read.
    rules = [path for path in sources.walk(".claude/rules") if _is_always_on(sources, path)]
    loaded = with_imports(sources, memory + rules)
    return Reading(loaded, list(_denials(sources)))


def _is_always_on(sources: Sources, path: str) -> bool:
    return bool(sources.peek(path, "rule", lambda text: "paths" not in frontmatter.split(text)[0]))


def _denials(sources: Sources) -> Iterator[Callable[[str], bool]]:
    sources.watch(os.path.join(settings.MANAGED_FOLDER, settings.DROP_INS))
    for scope in settings.SCOPES:
        for path in settings.paths(scope):
            sources.watch(path)
    # To be safe, a rule counts even in a file that the client ignores for another fault.
    for file in settings.read(sources.root):
        rules = jsonfile.lookup(file.content, "permissions", "deny")
        for rule in rules if isinstance(rules, list) else ():
            if match := _READ_RULE.fullmatch(str(rule).strip()):
                yield _denial(match[1] or "**", sources.root)


def _denial(pattern: str, folder: str) -> Callable[[str], bool]:
    """Turn a rule's `.gitignore` pattern into a test of a full path."""
    # Few projects have such a rule, and every rebuild would pay for this import.
    from pathspec import GitIgnoreSpec

    if pattern.startswith("//"):
        folder, pattern = os.sep, pattern[1:]
    elif pattern.startswith("~/"):
        folder, pattern = os.path.realpath(os.path.expanduser("~")), pattern[1:]
    spec = GitIgnoreSpec.from_lines([pattern.removeprefix("./").lower()])

    def is_denied(path: str) -> bool:
        inner = os.path.relpath(path, folder).replace(os.sep, "/").lower()
        return not inner.startswith("../") and spec.match_file(inner)

    return is_denied
