"""Change one setting in a TOML file and keep its comments."""

import tomllib
from collections.abc import Iterable
from typing import Any

import tomlkit
from tomlkit.items import Array

from isdlc_cache.base import config, files
from isdlc_cache.base.errors import IsdlcError

# A command may hold commas of its own, so several are given as a TOML list.
_COMMAND_LISTS = ("workflow.checks",)


def from_text(key: str, text: str) -> Any:
    """Parse a value typed on a command line. A list or table may be TOML, or comma-separated."""
    default = config.SETTINGS[key].default if key in config.SETTINGS else ""
    if isinstance(default, str):
        return text
    if isinstance(default, list) and not text.lstrip().startswith("["):
        words = [text] if key in _COMMAND_LISTS else text.split(",")
        return [word.strip() for word in words if word.strip()]
    if isinstance(default, dict) and not text.lstrip().startswith("{"):
        pairs = [pair.partition("=") for pair in text.split(",") if pair.strip()]
        if all(sign for _, sign, _ in pairs):
            return {name.strip(): value.strip() for name, _, value in pairs}
    literal = text if isinstance(default, (list, dict)) else text.lower()
    try:
        return tomllib.loads(f"value = {literal}")["value"]
    except (ValueError, RecursionError):
        return text


def with_value(original: bytes, path: str, key: str, value: Any) -> bytes:
    """Return the bytes of the file at `path`, now `original`, with `key` set."""
    text = files.decode(original, path) or f"version = {config.FORMAT}\n"
    config.parse(text, path)
    document = tomlkit.parse(text)
    table_name, name = key.split(".")
    table_name = _as_spelled(table_name, document)
    table = document.setdefault(table_name, tomlkit.table())
    if not isinstance(table, dict):
        raise IsdlcError(f"`{table_name}` is not a table", path=path, remedy="Correct it.")
    assign(table, _as_spelled(name, table), value)
    return files.encode_like(tomlkit.dumps(document), original)


def assign(table: dict[str, Any], key: str, value: Any) -> None:
    """Set a key. A list is changed in place, since comments may stand between its entries."""
    listed = table.get(key)
    if not isinstance(listed, Array) or not isinstance(value, list):
        table[key] = value
        return
    for position in reversed(range(len(listed))):
        if listed[position] not in value:
            del listed[position]
    for position, entry in enumerate(value):
        if position == len(listed) or listed[position] != entry:
            listed.insert(position, entry)
    # An entry that moved forward is still there in its old place.
    while len(listed) > len(value):
        del listed[len(value)]


def _as_spelled(name: str, keys: Iterable[str]) -> str:
    """Return `name` in the letter case that the file already uses for it."""
    return next((key for key in keys if key.lower() == name), name)
