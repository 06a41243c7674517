"""Finds files with the same text, since teams copy one rules file for each tool."""

import contextlib
import re
from collections.abc import Collection, Iterable

from isdlc_cache.context.items import Item
from isdlc_cache.context.sources import Sources, digest
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import without_frontmatter, without_spaces
from isdlc_cache.system import files

# A shorter text could be part of another by chance.
_SHORTEST = 40
_CODE_LANGUAGE = re.compile(r"```\w+\n")


def keyed_by_text(items: Iterable[Item]) -> list[Item]:
    """Give the items of files with the same text one key, so that a recipient gets only one."""
    keys: dict[str, str] = {}
    keyed = []
    for item in items:
        if item.is_whole and item.key == item.path and item.path not in keys:
            keys[item.path] = digest(essence(item.body))
        keyed.append(item._replace(key=keys.get(item.key, item.key)) if item.key else item)
    return keyed


def loaded(sources: Sources, paths: Iterable[str], items: Iterable[Item]) -> list[str]:
    """Return the files that a client loads, and the files whose text is in one of those."""
    found = set(paths)
    whole = {item.path: item for item in items if item.is_whole and item.path not in found}
    texts = []
    for path in sorted(found) if whole else ():
        with contextlib.suppress(IsdlcError):
            sources.watch(path)
            texts.append(essence(files.read_text(sources.full(path))))
    for path, item in whole.items() if texts else ():
        if is_within(essence(item.body), texts):
            found.add(path)
    return sorted(found)


def is_within(text: str, others: Collection[str]) -> bool:
    """Check whether one of the other texts has all of this one. Each is a result of `essence`."""
    return text in others or (len(text) >= _SHORTEST and any(text in other for other in others))


def essence(text: str) -> str:
    """Drop what differs between copies: the layout, and each tool's own header."""
    return without_spaces(_CODE_LANGUAGE.sub("```", without_frontmatter(text)))
