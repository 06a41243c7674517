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

from isdlc_cache.base import config, files, globs, jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import canonical
from isdlc_cache.context.catalog import MAIN
from isdlc_cache.context.items import ADDED
from isdlc_cache.sources.extras import named_in


def edited(
    original: bytes, path: str, patterns: Sequence[str], names: Sequence[str], verb: str = "add"
) -> bytes:
    """Return the settings at `path`, now `original`, after an `add` or a `drop` for `names`."""
    out_of, into = ("drop", "extra") if verb == "add" else ("extra", "drop")
    text = files.decode(original, path) or f"version = {config.FORMAT}\n"
    config.parse(text, path)
    for name in names or [""]:
        text = _insert(_remove(text, path, out_of, patterns, name), path, into, patterns, name)
    config.parse(text, path)
    return files.encode_like(text.rstrip() + "\n", original)


def _insert(text: str, path: str, kind: str, patterns: Sequence[str], name: str) -> str:
    document = tomlkit.parse(text)
    for table in _tables(document, path, kind):
        if (named_in(table) or [""]) == [canonical(name)]:
            listed = dict.fromkeys([*jsonfile.strings(table.get("files")), *patterns])
            config.assign(table, "files", list(map(str, listed)))
            return tomlkit.dumps(document)
    fields: dict[str, Any] = {"name": ADDED} if kind == "extra" else {}
    fields["files"] = list(dict.fromkeys(patterns))
    if name.startswith("/"):
        fields["commands"] = [name[1:]]
    elif name and name != MAIN:
        fields["agents"] = [name]
    if name == MAIN or kind == "extra":
        fields["main"] = name == MAIN
    return f"{text.rstrip()}\n\n[[cache.{kind}]]\n{tomlkit.dumps(fields)}"


def _remove(text: str, path: str, kind: str, patterns: Sequence[str], name: str) -> str:
    """Take what the patterns cover out of one recipient's table, or with no name everyone's."""
    document, root, emptied = tomlkit.parse(text), os.path.dirname(os.path.dirname(path)), []
    for table in _tables(document, path, kind):
        if not name or named_in(table) == [canonical(name)]:
            listed = list(map(str, jsonfile.strings(table.get("files"))))
            kept = [one for one in listed if not globs.covers(root, patterns, one)]
            if kept != listed:
                config.assign(table, "files", kept)
            if not kept:
                emptied.append(table.as_string())
    text = tomlkit.dumps(document)
    # tomlkit writes a second [cache] heading if it deletes the last table, so cut the text.
    for body in emptied:
        comments = "".join(re.findall(r"(?m)^[ \t]*#.*\n", body))
        text = text.replace(f"[[cache.{kind}]]\n{body}", comments, 1)
    return text


def _tables(document: tomlkit.TOMLDocument, path: str, kind: str) -> list[Any]:
    """Return the tables of this kind that the commands may edit."""
    tables = jsonfile.lookup(document, "cache", kind)
    if not isinstance(tables, AoT | None):
        remedy = f"Write each of its tables under a [[cache.{kind}]] heading."
        raise IsdlcError(f"cache.{kind} cannot be edited", path=path, remedy=remedy)
    return [table for table in tables or () if kind == "drop" or table.get("name") == ADDED]
