"""Finds the file references in a text, and tells required files from those named in passing."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

# Brackets end a path, except around a name within it, as in `app/(shop)/[id]/README.md`.
_PATH = r"""(?:\\ |/[(\[]+[\w.-]+[)\]]+(?=/|\.\w)|[^\s`'"<>()\[\]|,;])+"""
_REFERENCE = re.compile(rf"""(?<![\w@/\[-])@("[^"\n]+"|'[^'\n]+'|`[^`\n]+`|{_PATH})""")
# What may stand before the `@` of a required file: nothing but a list's mark.
_LEAD = re.compile(r"[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)?")
# Matches what shows that a word is a path: a slash, or a drive as in `C:\`.
_FOLDER = re.compile(r"/|^[A-Za-z]:\\")
_FILE_ENDING = re.compile(r"(?i)(?:^\.\w+|\.(?:md|mdc|txt|rst|json|ya?ml|toml))$")


class Rules(NamedTuple):
    """How the installed frameworks refer to files."""

    # Patterns for passages in which every path is a required file, with or without `@`.
    reading_lists: list[str]
    # Maps a folder's name to its path here. Whatever a reference puts before the name is dropped.
    anchors: dict[str, str]
    # Paths that are never sent: they change during the work, or their framework loads them.
    withheld: list[str]
    # Files that must be named exactly; a glob or a folder does not match them.
    only_by_name: list[str]


NO_RULES = Rules([], {}, [], [])


class Reference(NamedTuple):
    """One path in a text. A line that starts with `@path` makes it a required file."""

    written: str
    is_required: bool
    # An uncertain reference may be an example or plain prose, so its file need not exist.
    is_certain: bool
    # In a framework's reading list, a folder or a glob matches only the framework's own files.
    is_listed: bool = False


def find(text: str, rules: Rules) -> list[Reference]:
    found = list(_at_references(text))
    for pattern in rules.reading_lists:
        for passage in re.finditer(pattern, text):
            for word in map(_trimmed, re.findall(_PATH, passage[0])):
                if "/" in word.strip("/"):
                    found.append(Reference(word, True, is_certain=False, is_listed=True))
    return list(dict.fromkeys(found))


def inlined(text: str) -> list[str]:
    """Return every `@path` that a client would expand by itself in this text."""
    return [reference.written for reference in _at_references(text) if reference.is_certain]


def _looks_like_file(written: str) -> bool:
    """Tell a path from a decorator, a person or a package, which start with `@` too."""
    has_blank = re.search(r"[{$*]", written)
    has_ending = bool(posixpath.splitext(written)[1] and _FOLDER.search(written))
    return not has_blank and (has_ending or bool(_FILE_ENDING.search(written)))


def places(written: str, root: str, rules: Rules, beside: str = "") -> list[str]:
    """Return the paths that a reference may mean: from the root, or absolute if outside it."""
    path = written.replace("\\ ", " ").replace("\\", "/").replace("\0", "")
    path = re.sub(r"^\$\{?CLAUDE_(?:PROJECT_DIR|PLUGIN_ROOT)\}?/", "", path)
    path = re.sub(r"^\$\{?CLAUDE_SKILL_(?:DIR|ROOT)\}?/", "./", path)
    path = os.path.expanduser(re.sub(r"^\$\{?HOME\}?/", "~/", path))
    for name, folder in rules.anchors.items():
        _, anchor, rest = f"/{path}".rpartition(f"/{name}/")
        if anchor:
            path = f"{folder}/{rest}"
    if os.path.isabs(path):
        found = [_from_root(os.path.realpath(path), root)]
        # In a repository's Markdown, a leading slash also stands for its root.
        if written.startswith("/") and not os.path.exists(path):
            found.insert(0, _from_root(os.path.normpath(root + path), root))
        return found
    folders = ["", posixpath.dirname(beside)] if beside else [""]
    return [_from_root(os.path.normpath(os.path.join(root, f, path)), root) for f in folders]


def among(place: str, known: Collection[str], root: str, rules: Rules) -> list[str]:
    """Return the known files that a path, a folder or a glob matches."""
    if place in known:
        return [place]
    for path in known:
        if path.lower() == place.lower():
            return [path]
    candidates = [path for path in known if path not in rules.only_by_name]
    if "*" not in place:
        return [path for path in candidates if posixpath.dirname(path).lower() == place.lower()]
    # Few prompts hold a glob, and wcmatch would cost every brief over 20 ms.
    from isdlc_cache.base import globs

    return [path for path in candidates if globs.covers(root, [place], path)]


def is_withheld(place: str, rules: Rules) -> bool:
    """Check whether the path changes during the work, or its framework loads it by itself."""
    return any(f"{place}/".startswith(f"{withheld}/") for withheld in rules.withheld)


def in_prompt(prompt: str, root: str, rules: Rules, nameable: dict[str, list[str]]) -> set[str]:
    """Return the files that a prompt requires. A model wrote it, so only `nameable` ones count."""
    found = []
    for reference in find(prompt, rules):
        if reference.is_required:
            found += among(places(reference.written, root, rules)[0], nameable, root, rules)
    for path in found:
        found += set(nameable.get(path, ())).difference(found)
    return set(found)


def _at_references(text: str) -> Iterator[Reference]:
    is_fenced = False
    for line in text.split("\n") if "@" in text else ():
        is_fenced ^= line.lstrip().startswith(("```", "~~~"))
        for match in _REFERENCE.finditer(line):
            is_required = bool(_LEAD.fullmatch(line, 0, match.start()))
            written, rest = _trimmed(match[1]), line[match.start(1) :].rstrip()
            if match[1][0] in "\"'`":
                written = match[1][1:-1]
            elif is_required and _FOLDER.search(written) and not _looks_like_file(written):
                # It may be a path with spaces, alone on its line.
                written = rest if _FILE_ENDING.search(rest) else written
            if written:
                yield Reference(written, is_required, _looks_like_file(written) and not is_fenced)


def _trimmed(word: str) -> str:
    """Strip the punctuation, emphasis and heading anchor that prose puts after a path."""
    path = word.removeprefix("@").partition("#")[0].rstrip(".:!?")
    return re.sub(r"(\.\w*[^\W_])[*_]+$", r"\1", path)


def _from_root(path: str, root: str) -> str:
    return path.removeprefix(root + os.sep).replace(os.sep, "/")
