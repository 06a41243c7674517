"""Change one setting in a TOML file and keep its comments."""

import tomllib
from collections.abc import Iterable
from typing import Any

import tomlkit

from isdlc_cache import config
from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import files


def from_text(key: str, text: str) -> Any:
    """Parse a value typed on a command line. A list or table may be TOML, or comma-separated."""
    default = config.SETTINGS[key].default if key in config.SETTINGS else ""
    if isinstance(default, str):
        return text
    if isinstance(default, list) and not text.lstrip().startswith("["):
        return [word.strip() for word in text.split(",") if word.strip()]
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
    table[_as_spelled(name, table)] = value
    return files.encode_like(tomlkit.dumps(document), original)


def _as_spelled(name: str, keys: Iterable[str]) -> str:
    """Return `name` in the letter case that the file already uses for it."""
    return next((key for key in keys if key.lower() == name), name)
