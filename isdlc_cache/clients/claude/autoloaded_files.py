"""The files that Claude Code loads by itself, and those that its permission rules forbid."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from isdlc_cache.clients.base import Reading
from isdlc_cache.context import references
from isdlc_cache.context.sources import Sources
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import frontmatter, jsonfile
from isdlc_cache.project import launchers

_MEMORY_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_MOST_HOPS = 5
_READ_RULE = re.compile(r"Read(?:\((.*)\))?")
_CODE_SPAN = re.compile(r"`[^`\n]+`")


class _Denial(NamedTuple):
    """A pattern in the manner of `.gitignore`, and the folder that it starts from."""

    folder: str
    pattern: str


def describe(sources: Sources) -> Reading:
    memory = list(filter(sources.watch, _MEMORY_FILES)) or list(
        filter(sources.watch, ["AGENTS.md"])
    )
    # A rule with `paths` arrives only once a matching file is read.
    rules = [path for path in sources.walk(".claude/rules") if _is_always_on(sources, path)]
    return Reading(with_imports(sources, memory + rules), list(map(_matcher, _denials(sources))))


def with_imports(sources: Sources, paths: list[str]) -> list[str]:
    """These files, and those that they bring in with `@path`."""
    found = dict.fromkeys(paths)
    for _ in range(_MOST_HOPS):
        imported = []
        for path in paths:
            for written in sources.peek(path, "imports", _imports) or ():
                beside = references.places(written, sources.root, references.NO_RULES, path)[-1]
                imported.append(beside)
        paths = [path for path in imported if path not in found and not os.path.isabs(path)]
        found |= dict.fromkeys(paths)
    return list(found)


def _imports(text: str) -> list[str]:
    return references.inlined(_CODE_SPAN.sub("", text))


def _is_always_on(sources: Sources, path: str) -> bool:
    return bool(sources.peek(path, "rule", lambda text: "paths" not in frontmatter.split(text)[0]))


def _denials(sources: Sources) -> Iterator[_Denial]:
    home = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    paths = [*launchers.SETTINGS_FILES.values(), os.path.join(home, "settings.json")]
    for path in filter(sources.watch, [*paths, "/etc/claude-code/managed-settings.json"]):
        try:
            rules = jsonfile.lookup(jsonfile.read_object(sources.full(path)), "permissions", "deny")
        except IsdlcError:
            # The client ignores that file too, and `doctor` names it.
            continue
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
