"""A copy of a settings file that the client judges like the real one, but that does nothing.

Keys, types and single words stay, because the client's checks are about those. Whatever could
name a program, a file, a host or a secret is replaced by something of the same kind.
"""

import re
from dataclasses import dataclass
from typing import Any

from isdlc_cache.clients.shared.hook_entries import Settings

_COMMAND = "echo harmless"
_WORD = re.compile(r"[\w-]*|\d+\.\d+\.\d+")
_URL = re.compile(r"[a-z][a-z+]*://", re.IGNORECASE)
_RUNS_SOMETHING = re.compile(r"(?i)command|helper|refresh|export|script|program|wrapper|args")
# The client only compares these with something.
_INERT_KEYS = ("$schema", "allow", "ask", "deny", "matcher", "if")


@dataclass(frozen=True)
class Copier:
    # What stands in for every endpoint, and for every path.
    url: str
    folder: str

    def copy(self, settings: Settings) -> Settings:
        return {key: self._value(key, value) for key, value in settings.items()}

    def _value(self, key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return self._object(key, value)
        if isinstance(value, list):
            return [self._value(key, element) for element in value]
        if isinstance(value, str):
            return self._text(key, value)
        if isinstance(value, bool):
            # No plugin or sandbox starts, and hooks stay on.
            return False
        return value

    def _object(self, key: str, fields: dict[str, Any]) -> dict[str, Any]:
        if key == "env":
            # Here the names do the harm, as ANTHROPIC_BASE_URL would.
            values = ("x" if isinstance(value, str) else value for value in fields.values())
            return {f"ISDLC_COPY_{number}": value for number, value in enumerate(values)}
        if key == "source" and isinstance(fields.get("source"), str):
            # A marketplace can be fetched over ssh, which no proxy stops.
            return {"source": "directory", "path": self.folder}
        return self.copy(fields)

    def _text(self, key: str, text: str) -> str:
        if not text or key in _INERT_KEYS:
            return text
        if _RUNS_SOMETHING.search(key):
            return _COMMAND
        if _WORD.fullmatch(text):
            return text
        if _URL.match(text):
            return self.url
        if text.startswith(("/", "~")):
            return self.folder
        return _COMMAND
