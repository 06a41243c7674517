"""Finds the files in which a repository keeps its instructions, and the files that they import."""

import codecs
import itertools
import os
import posixpath
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from isdlc_cache.base.errors import IsdlcError, Problem
from isdlc_cache.base.text import without_frontmatter, without_spaces
from isdlc_cache.context import generated
from isdlc_cache.context.ignored_files import nested_markdown
from isdlc_cache.context.items import Item
from isdlc_cache.context.source_files import Sources, digest

# Each instruction file that a folder may have, and the clients that load it. Codex loads only the
# first that it finds.
LOADED_BY = {
    "AGENTS.override.md": ("codex",),
    "AGENTS.md": ("claude", "codex", "copilot"),
    "CLAUDE.md": ("claude", "copilot"),
    ".claude/CLAUDE.md": ("claude",),
    "CLAUDE.local.md": ("claude",),
    "GEMINI.md": ("gemini", "copilot"),
    ".github/copilot-instructions.md": ("copilot",),
}
# A folder's main file is the first of these that it has.
MAIN_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
# CLAUDE.local.md is one person's, and Copilot's file is a rule.
_LISTED_APART = {*MAIN_NAMES, "CLAUDE.local.md", ".github/copilot-instructions.md"}
NAMES = (*MAIN_NAMES, *sorted(LOADED_BY.keys() - _LISTED_APART, reverse=True))

# One of `NAMES`, a file that one of those imports, and a rule in one tool's own format.
SHARED, IMPORT, RULE = "shared", "import", "rule"

_RULE_FILES = (".github/copilot-instructions.md", ".cursorrules")
_RULE_FOLDERS = {
    ".claude/rules": (".md",),
    ".github/instructions": (".instructions.md",),
    ".cursor/rules": (".mdc", "/rule.md"),
}
_MOST_HOPS = 4
_IMPORT = r"(?<!\S)@([A-Za-z.][\w./-]*\.(?:mdx?|txt|rst|json|ya?ml|toml))(?!\S)"
# A shorter text could be part of another by chance.
_SHORTEST = 40


class InstructionFile(NamedTuple):
    path: str
    # The folder that it is about, which is "" for the whole project.
    folder: str
    kind: str
    text: str
    # Whether it is its folder's main file, or is imported by that.
    is_main: bool = False
    imported_by: tuple[str, ...] = ()


class Instructions(NamedTuple):
    # Each text once for each folder, so without links, copies and files that only import.
    files: list[InstructionFile]
    # The folders below the root that have an instruction file.
    folders: list[str]
    # Every file that was read, with those that `files` leaves out.
    paths: list[str]
    # The files that we may not or cannot read.
    refused: dict[str, Problem]


class WithoutGenerated(Sources):
    """Shows the project as it would be without the files that we generated."""

    def watch(self, path: str) -> int:
        mode = super().watch(path)
        return 0 if mode and generated.is_ours(self.root, path) else mode


def names_for(client: str) -> list[str]:
    return [name for name, clients in LOADED_BY.items() if client in clients]


def find(sources: Sources) -> Instructions:
    sources = WithoutGenerated(sources.root, sources.door)
    # Letter case counts below the root: `docs/agents.md` is a manual's page.
    nested = [path for path in nested_markdown(sources.root) if posixpath.basename(path) in NAMES]
    nested = list(filter(sources.is_file, filter(sources.watch, nested)))
    paths = [*filter(sources.watch, map(sources.as_saved, NAMES)), *nested]
    rules = list(filter(sources.watch, _RULE_FILES))
    for folder, endings in _RULE_FOLDERS.items():
        rules += sources.walk(folder, endings)
    sources.door.prepare([*paths, *rules])
    by_folder: dict[str, list[str]] = {"": []}
    for path in sorted(paths, key=lambda path: (folder_of(path), _rank(path))):
        by_folder.setdefault(folder_of(path), []).append(path)
    found = Instructions([], list(by_folder)[1:], [], {})

    def read(path: str) -> str:
        try:
            text = sources.door.read(path)
        except IsdlcError as error:
            found.refused[path] = Problem(path, error.cause, error.remedy)
            return ""
        found.paths.append(path)
        return text.strip("\n")

    for folder, names in by_folder.items():
        found.files.extend(_of_folder(sources, folder, names, read))
    listed = {file.path for file in found.files}
    for path in rules:
        if path not in listed and (text := read(path)):
            found.files.append(InstructionFile(path, "", RULE, text))
    return found


def folder_of(path: str) -> str:
    return "" if path.lower() == ".claude/claude.md" else posixpath.dirname(path)


def heading(path: str, folder: str) -> str:
    scope = f"the files in {folder}/" if folder else "this project"
    return f"Instructions for {scope}, from {path}:"


def loadable(sources: Sources, paths: Iterable[str]) -> list[str]:
    """Keep the files that have text. The clients read UTF-16 as if it were UTF-8."""
    unusable = (b"", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return [path for path in paths if _first_bytes(sources, path)[:2] not in unusable]


def with_imports(
    sources: Sources, path: str, is_kept: Callable[[str], bool] = bool, trips_on_bom: bool = False
) -> list[str]:
    """Return the file, and once each the files of the project that it imports.

    A client that `trips_on_bom` misses an import that comes right after a byte order mark.
    """
    hops, found = {path: 0}, [path]
    for importer in found:
        folder = os.path.dirname(os.path.realpath(full := sources.full(importer)))
        # The clients differ on where the imports of a link to another folder start from.
        if folder != os.path.realpath(os.path.dirname(full)) or hops[importer] == _MOST_HOPS:
            continue
        names = sources.peek(importer, "imports", _imports) or []
        if trips_on_bom and _first_bytes(sources, importer) == codecs.BOM_UTF8 + b"@":
            names = names[1:]
        for name in names:
            place = posixpath.normpath(posixpath.join(posixpath.dirname(importer), name))
            is_new = place not in hops and not place.startswith("../")
            if is_new and is_kept(place) and loadable(sources, [place]):
                hops[place] = hops[importer] + 1
                found.append(place)
    return found


def keyed_by_text(items: Iterable[Item]) -> Iterator[Item]:
    """Give the items of files with the same text one key, so that a recipient gets only one."""
    keys: dict[str, str] = {}
    for item in items:
        if item.is_whole and item.key == item.path:
            keys.setdefault(item.path, digest(essence(item.body)))
        yield item._replace(key=keys.get(item.key, item.key))


def loaded(sources: Sources, paths: Collection[str], items: Iterable[Item]) -> list[str]:
    """Return the files that a client loads, and the files whose text is in one of those."""
    texts = {essence(sources.peek(path, "text", str) or "") for path in paths}
    found = set(paths)
    for item in items:
        if texts and item.is_whole and is_within(essence(item.body), texts):
            found.add(item.path)
    return sorted(found)


def is_within(text: str, others: Collection[str]) -> bool:
    """Check whether one of the other texts has all of this one. Each is a result of `essence`."""
    return text in others or (len(text) >= _SHORTEST and any(text in other for other in others))


def essence(text: str) -> str:
    """Drop what differs between copies: the layout, and each tool's own header."""
    return without_spaces(re.sub(r"```\w+\n", "```", without_frontmatter(text)))


def _of_folder(
    sources: Sources, folder: str, paths: list[str], read: Callable[[str], str]
) -> Iterator[InstructionFile]:
    """Yield a folder's files and their imports. `paths` has the main one first."""
    texts = {path: text for path in paths if (text := read(path)).strip()}
    main = next((path for path in texts if _rank(path) < len(MAIN_NAMES)), "")
    importers: dict[str, list[str]] = {}
    for path, text in list(texts.items()):
        imported = with_imports(sources, path)[1:]
        # Where git cannot make links, it writes a link's target into a plain file.
        if posixpath.join(folder, text.strip()) in paths:
            imported = [posixpath.join(folder, text.strip())]
            texts[path] = ""
        for other in imported:
            importers.setdefault(other, []).append(path)
    texts |= {path: read(path) for path in importers if path not in texts}
    alike: dict[str, list[str]] = {}
    for path, text in texts.items():
        if not all(word.startswith("@") for word in text.split()):
            alike.setdefault(essence(text), []).append(path)
    for group in alike.values():
        path = min(group, key=lambda path: os.path.islink(sources.full(path)))
        kind = SHARED if group[0] in paths else IMPORT
        imported_by = tuple(one for member in group for one in importers.get(member, ()))
        is_main = main in (*group, *imported_by)
        yield InstructionFile(path, folder, kind, texts[path], is_main, imported_by)


def _rank(path: str) -> int:
    name = path.removeprefix(f"{folder_of(path)}/").lower()
    return list(map(str.lower, NAMES)).index(name)


def _first_bytes(sources: Sources, path: str) -> bytes:
    if stat.S_ISREG(sources.watch(path)):
        with suppress(OSError), open(sources.full(path), "rb") as file:
            return file.read(4)
    return b""


def _imports(text: str) -> list[str]:
    """List the imports that every client follows: a word of its own in a plain paragraph."""
    text = without_frontmatter(text)
    # Gemini CLI pairs backticks across paragraphs.
    candidates = re.findall(_IMPORT, re.sub(r"(?s)(`+).*?\1", "`", text))
    if not candidates:
        return []
    # Few files import anything, and the parser takes 30 ms to load.
    from markdown_it import MarkdownIt

    found: list[str] = []
    for opener, token in itertools.pairwise(MarkdownIt("commonmark").enable("table").parse(text)):
        parts = token.children or []
        if opener.type == "paragraph_open" and all(part.type != "html_inline" for part in parts):
            for part in parts:
                if part.type == "text":
                    found += re.findall(_IMPORT, part.content)
    return [written for written in found if written in candidates]
