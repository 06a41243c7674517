"""Edits the settings behind `isdlc context add` and `drop`, and keeps the file's comments.

Each recipient has at most one `[[cache.extra]]` table named ADDED_FILES, and one `[[cache.drop]]`.
A `[[cache.drop]]` that names no recipient is for everyone.
"""

import os
import re
from collections.abc import Sequence
from typing import Any

import tomlkit
from tomlkit.items import AoT

from isdlc_cache.base import config, files, globs
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import canonical
from isdlc_cache.context.catalog import MAIN
from isdlc_cache.context.items import ADDED


def with_added(original: bytes, path: str, added: Sequence[str], names: Sequence[str]) -> bytes:
    """Return the settings file at `path`, now `original`, with files added for these recipients."""
    editor = _Editor(original, path)
    for name in names:
        editor.remove("drop", added, name)
        editor.insert("extra", added, name)
    return editor.result()


def with_dropped(original: bytes, path: str, dropped: Sequence[str], names: Sequence[str]) -> bytes:
    """Do as `with_added` does, but drop the files. With no names, drop them for everyone."""
    editor = _Editor(original, path)
    for name in names or [""]:
        editor.remove("extra", dropped, name)
        editor.insert("drop", dropped, name)
    return editor.result()


class _Editor:
    def __init__(self, original: bytes, path: str) -> None:
        self._original = original
        self._path = path
        self._root = os.path.dirname(os.path.dirname(path))
        text = files.decode(original, path) or f"version = {config.FORMAT}\n"
        config.parse(text, path)
        self._text = text.replace("\r\n", "\n")

    def insert(self, kind: str, paths: Sequence[str], name: str) -> None:
        document = tomlkit.parse(self._text)
        for table in self._tables(document, kind):
            if _is_ours(kind, table) and _is_only_for(table, name):
                listed = list(dict.fromkeys([*_listed(table, "files"), *paths]))
                config.assign(table, "files", listed)
                self._text = tomlkit.dumps(document)
                return
        fields: dict[str, Any] = {"name": ADDED} if kind == "extra" else {}
        fields["files"] = list(dict.fromkeys(paths))
        if name.startswith("/"):
            fields["commands"] = [name[1:]]
        elif name and name != MAIN:
            fields["agents"] = [name]
        if name == MAIN or kind == "extra":
            fields["main"] = name == MAIN
        self._text = f"{self._text.rstrip()}\n\n[[cache.{kind}]]\n{tomlkit.dumps(fields)}"

    def remove(self, kind: str, paths: Sequence[str], name: str) -> None:
        """Take the paths out of one recipient's table, or with no name out of everyone's."""
        document = tomlkit.parse(self._text)
        emptied = []
        for table in self._tables(document, kind):
            if _is_ours(kind, table) and (not name or _is_only_for(table, name)):
                listed = _listed(table, "files")
                kept = [one for one in listed if not globs.covers(self._root, paths, one)]
                if kept != listed:
                    config.assign(table, "files", kept)
                if not kept:
                    emptied.append(table.as_string())
        self._text = tomlkit.dumps(document)
        # tomlkit writes a second [cache] heading if it deletes the last table, so cut the text.
        for body in emptied:
            comments = "".join(re.findall(r"(?m)^[ \t]*#.*\n", body))
            self._text = self._text.replace(f"[[cache.{kind}]]\n{body}", comments, 1)

    def result(self) -> bytes:
        config.parse(self._text, self._path)
        return files.encode_like(self._text.rstrip() + "\n", self._original)

    def _tables(self, document: tomlkit.TOMLDocument, kind: str) -> list[Any]:
        cache = document.get("cache", {})
        tables = cache.get(kind) if isinstance(cache, dict) else cache
        if tables is None:
            return []
        if not isinstance(tables, AoT):
            remedy = f"Write each of its tables under a [[cache.{kind}]] heading."
            raise IsdlcError(f"cache.{kind} cannot be edited", path=self._path, remedy=remedy)
        return tables


def _is_ours(kind: str, table: dict[str, Any]) -> bool:
    return kind == "drop" or table.get("name") == ADDED


def _is_only_for(table: dict[str, Any], name: str) -> bool:
    names = [*_listed(table, "agents"), *(f"/{one}" for one in _listed(table, "commands"))]
    if table.get("main", "name" in table):
        names.append(MAIN)
    return list(map(canonical, names)) == ([canonical(name)] if name else [])


def _listed(table: dict[str, Any], key: str) -> list[str]:
    value = table.get(key, [])
    return [str(one) for one in value] if isinstance(value, list) else [str(value)]
