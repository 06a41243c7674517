"""The files that Claude Code loads by itself, and those that its permission rules forbid."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.claude import settings
from isdlc_cache.clients.shared.memory_imports import with_imports
from isdlc_cache.context.sources import Sources
from isdlc_cache.formats import frontmatter, jsonfile

_MEMORY_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_READ_RULE = re.compile(r"Read(?:\((.*)\))?")


class _Denial(NamedTuple):
    """A `.gitignore` pattern, and the folder that it is relative to."""

    folder: str
    pattern: str


def describe(sources: Sources) -> Reading:
    memory = list(filter(sources.watch, _MEMORY_FILES))
    if not memory and sources.watch("AGENTS.md"):
        memory = ["AGENTS.md"]
    # A rule with `paths` arrives only once a matching file is read.
    rules = [path for path in sources.walk(".claude/rules") if _is_always_on(sources, path)]
    loaded = with_imports(sources, memory + rules)
    return Reading(loaded, list(map(_matcher, _denials(sources))))


def _is_always_on(sources: Sources, path: str) -> bool:
    return bool(sources.peek(path, "rule", lambda text: "paths" not in frontmatter.split(text)[0]))


def _denials(sources: Sources) -> Iterator[_Denial]:
    sources.watch(settings.drop_in_folder())
    for scope in settings.SCOPES:
        for path in settings.paths(scope):
            sources.watch(path)
    # To be safe, a rule counts even in a file that the client ignores for another fault.
    for file in settings.read(sources.root):
        rules = jsonfile.lookup(file.content, "permissions", "deny")
        for rule in rules if isinstance(rules, list) else ():
            if match := _READ_RULE.fullmatch(str(rule).strip()):
                yield _anchored(match[1] or "**", sources.root)


def _anchored(pattern: str, root: str) -> _Denial:
    if pattern.startswith("//"):
        return _Denial(os.sep, pattern[1:])
    if pattern.startswith("~/"):
        return _Denial(os.path.realpath(os.path.expanduser("~")), pattern[1:])
    return _Denial(root, pattern.removeprefix("./"))


def _matcher(denial: _Denial) -> Callable[[str], bool]:
    # Few projects have such a rule, and every rebuild would pay for this import.
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines([denial.pattern.lower()])

    def is_denied(path: str) -> bool:
        inner = os.path.relpath(path, denial.folder).replace(os.sep, posixpath.sep).lower()
        return not inner.startswith("../") and spec.match_file(inner)

    return is_denied
