"""Changing one setting in a TOML file, keeping its comments."""

import os
import tomllib
from typing import Any

import tomlkit

from isdlc_cache import config, files
from isdlc_cache.errors import IsdlcError


def from_text(key: str, text: str) -> Any:
    """A value as typed on a command line. Lists may be TOML or just comma-separated."""
    default = config.SETTINGS[key].default if key in config.SETTINGS else ""
    if isinstance(default, str):
        return text
    if isinstance(default, list) and not text.lstrip().startswith("["):
        return [word.strip() for word in text.split(",") if word.strip()]
    try:
        return tomllib.loads(f"value = {text if isinstance(default, list) else text.lower()}")[
            "value"
        ]
    except (ValueError, RecursionError):
        return text


def edited(path: str, key: str, value: Any) -> bytes:
    """The file's bytes with `key` set."""
    original = files.read_bytes(path) if os.path.exists(path) else b""
    text = files.decode(original, path) or f"version = {config.FORMAT}\n"
    config.parse(text, path)
    document = tomlkit.parse(text)
    table_name, name = key.split(".")
    table_name = next((k for k in document if k.lower() == table_name), table_name)
    table = document.setdefault(table_name, tomlkit.table())
    if not isinstance(table, dict):
        raise IsdlcError(f"`{table_name}` is not a table", path=path, remedy="Correct it.")
    table[next((k for k in table if k.lower() == name), name)] = value
    return files.encode_like(tomlkit.dumps(document), original)
