"""Typed reading of one YAML map, with errors that name the file, the stage and the key."""

import re
from collections.abc import Collection
from typing import Any

from isdlc_cache.errors import IsdlcError, suggest
from isdlc_cache.formats import frontmatter


class Fields:
    def __init__(self, value: Any, known: Collection[str], path: str, place: str = "") -> None:
        self.path = path
        self.place = place
        if not isinstance(value, dict):
            cause = f"{place.rstrip(', .') or 'the file'} must be a map"
            raise IsdlcError(cause, path=path, remedy=f"Its keys are: {', '.join(known)}.")
        self.values = {key.lower(): member for key, member in value.items() if member is not None}
        for key in value:
            if key.lower() not in known:
                raise self.error(key, "is not a known key", suggest(key, known))

    def error(self, key: str, problem: str, remedy: str = "Correct it.") -> IsdlcError:
        return IsdlcError(f"{self.place}{key} {problem}", path=self.path, remedy=remedy)

    def text(self, key: str) -> str:
        value = self.values.get(key, "")
        if not isinstance(value, str):
            raise self.error(key, "must be text", "Quote it.")
        return value

    def texts(self, key: str) -> list[str]:
        value = self.values.get(key, [])
        listed = value if isinstance(value, list) else [value]
        if not all(isinstance(element, str) for element in listed):
            raise self.error(key, "must be a list of text", "Quote each element.")
        return listed

    def table(self, key: str) -> dict[str, str | None]:
        value = self.values.get(key, {})
        if not isinstance(value, dict) or any(isinstance(v, (dict, list)) for v in value.values()):
            raise self.error(key, "must map names to text", "Write one `name: value` a line.")
        return value

    def number(self, key: str, minimum: int) -> int | None:
        if key not in self.values:
            return None
        text = self.text(key)
        if not re.fullmatch(r"[0-9]{1,15}|[0-9]{1,3}(_[0-9]{3}){1,4}", text) or int(text) < minimum:
            raise self.error(key, f"must be a whole number of at least {minimum}, not '{text}'")
        return int(text)

    def flag(self, key: str, default: bool) -> bool:
        text = self.text(key).lower()
        if text and text not in frontmatter.FLAGS:
            raise self.error(key, f"must be true or false, not '{text}'")
        return frontmatter.FLAGS.get(text, default)
