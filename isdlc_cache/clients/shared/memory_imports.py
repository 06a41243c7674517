"""Follows the `@path` imports in a memory file such as CLAUDE.md, as the clients do."""

import os
import re

from isdlc_cache.context import references
from isdlc_cache.context.sources import Sources

_MOST_HOPS = 5
_CODE_SPAN = re.compile(r"`[^`\n]+`")


def with_imports(sources: Sources, paths: list[str]) -> list[str]:
    """Return these files, and the files in the project that they import."""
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
