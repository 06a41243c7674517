"""Follows the `@path` imports in a file such as CLAUDE.md.

The clients differ at the edges, so only an import that all of them follow counts: `@path` is a
word of its own, in a paragraph that has no HTML, outside code, and names a text file exactly.
"""

import codecs
import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress

from isdlc_cache.base.text import without_frontmatter
from isdlc_cache.context.source_files import Sources

_MOST_HOPS = 4
_IMPORT = re.compile(r"(?<!\S)@([A-Za-z.][\w./-]*\.(?:mdx?|txt|rst|json|ya?ml|toml))(?!\S)")
# Gemini CLI pairs backticks across paragraphs.
_BETWEEN_BACKTICKS = re.compile(r"(`+).*?\1", re.DOTALL)


def loadable(sources: Sources, paths: Iterable[str]) -> list[str]:
    """Keep the files that have text. The clients read UTF-16 as if it were UTF-8."""
    unusable = (b"", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return [path for path in paths if _first_bytes(sources, path)[:2] not in unusable]


def with_imports(
    sources: Sources,
    path: str,
    is_kept: Callable[[str], bool] = bool,
    *,
    trips_on_bom: bool = False,
) -> list[str]:
    """Return the file, and once each the files of the project that it imports.

    A client that `trips_on_bom` misses an import that comes right after a byte order mark.
    """
    found, importers = {path: None}, [path]
    for _ in range(_MOST_HOPS):
        imported = []
        for importer in importers:
            if not _stays_in_its_folder(sources, importer):
                continue
            names = sources.peek(importer, "imports", _imports) or []
            if trips_on_bom and _first_bytes(sources, importer) == codecs.BOM_UTF8 + b"@":
                names = names[1:]
            for name in names:
                place = posixpath.normpath(posixpath.join(posixpath.dirname(importer), name))
                is_new = place not in found and not place.startswith("../")
                if is_new and is_kept(place) and loadable(sources, [place]):
                    found[place] = None
                    imported.append(place)
        importers = imported
    return list(found)


def _stays_in_its_folder(sources: Sources, path: str) -> bool:
    """Rule out a link to another folder: the clients differ on where its imports start from."""
    full = sources.full(path)
    if not os.path.islink(full):
        return True
    return os.path.dirname(os.path.realpath(full)) == os.path.realpath(os.path.dirname(full))


def _first_bytes(sources: Sources, path: str) -> bytes:
    if stat.S_ISREG(sources.watch(path)):
        with suppress(OSError), open(sources.full(path), "rb") as file:
            return file.read(4)
    return b""


def _imports(text: str) -> list[str]:
    text = without_frontmatter(text)
    candidates = set(_IMPORT.findall(text))
    if not candidates:
        return []
    # Few files import anything, and the parser would cost each start 30 ms.
    from markdown_it import MarkdownIt

    candidates &= set(_IMPORT.findall(_BETWEEN_BACKTICKS.sub("`", text)))
    found = []
    opener = ""
    for token in MarkdownIt("commonmark").enable("table").parse(text):
        parts = token.children or []
        if opener == "paragraph_open" and all(part.type != "html_inline" for part in parts):
            for part in parts:
                found += _IMPORT.findall(part.content) if part.type == "text" else []
        opener = token.type
    return [written for written in found if written in candidates]
