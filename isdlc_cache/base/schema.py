"""Check parsed JSON, TOML or YAML against a type, with errors that name the file and the key.

Importing msgspec costs a hook about 20 ms, so a session start must not import this module.
"""

import re
from collections.abc import Collection
from dataclasses import is_dataclass
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.frontmatter import FLAGS

Value = TypeVar("Value")


def convert(
    value: object,
    kind: type[Value],
    path: object,
    key: str = "",
    *,
    remedy: str = "Correct it.",
    from_text: bool = False,
) -> Value:
    """Return `value` as a `kind`, which is any type that msgspec knows. `key` names it in errors.

    A lone string counts as a list of one. With `from_text`, numbers and flags may be strings,
    which is how we read YAML.
    """
    kinds = (kind, *get_args(kind))
    if isinstance(value, str) and kind is not str:
        if kind in (list[str], list[str] | None):
            value = [value]
        elif from_text and bool in kinds:
            value = FLAGS.get(value.lower(), value)
        elif from_text and value.replace("_", "").isdigit():
            value = value.replace("_", "")
    try:
        return msgspec.convert(value, kind, strict=not from_text)
    except msgspec.ValidationError as error:
        said = str(error).replace("`$.", "`")
        cause = f"{key or 'the content'} is not valid: {said[0].lower()}{said[1:]}"
        raise IsdlcError(cause, path=path, remedy=remedy) from None


def table(
    value: object, kind: type[Value], path: object, prefix: str = "", *, from_text: bool = False
) -> Value:
    """Convert a map that a person wrote to a dataclass, Struct or TypedDict.

    Keys match in any letter case, a null counts as missing, and an unknown key is refused with
    the nearest known one. `prefix` goes before a key in errors, as in "cache.extra.".
    """
    label, known = prefix.rstrip(":. "), get_type_hints(kind)
    remedy = f"Its keys are: {', '.join(known)}."
    members = {}
    for written, member in convert(value, dict[str, Any], path, label, remedy=remedy).items():
        key = written.lower()
        if key not in known:
            cause = f"{prefix}{written} is not a known key"
            raise IsdlcError(cause, path=path, remedy=suggest(key, known))
        if isinstance(member, dict) and is_dataclass(known[key]):
            members[key] = table(member, known[key], path, f"{prefix}{key}.", from_text=from_text)
        elif member is not None:
            members[key] = convert(member, known[key], path, prefix + key, from_text=from_text)
    return convert(members, kind, path, label, remedy=remedy)


MAX_NUMBER = 2**53

_DIGITS = r"([0-9]{1,15}|[0-9]{1,3}(_[0-9]{3}){1,4})(\.0)?"


class Fields:
    """One map from a JSON, TOML or YAML file. A null value counts as a missing key.

    `prefix` goes before a key in messages, such as "cache." or "stage 'plan': ".
    With `known`, keys match in any letter case, and every other key is refused.
    With `from_text`, numbers and flags may be strings, which is how `yamlfile` gives them.
    """

    def __init__(
        self,
        value: Any,
        path: str,
        prefix: str = "",
        *,
        known: Collection[str] = (),
        from_text: bool = False,
        remedy: str = "Correct it.",
    ) -> None:
        self.path = path
        self.prefix = prefix
        self._from_text = from_text
        self.remedy = remedy
        if not isinstance(value, dict):
            cause = f"{prefix.rstrip(':. ') or 'the file'} must be a map"
            keys = f"Its keys are: {', '.join(known)}."
            raise IsdlcError(cause, path=path, remedy=keys if known else remedy)
        self.values: dict[str, Any] = {}
        for key, member in value.items():
            if known and key.lower() not in known:
                raise self.error(key, "is not a known key", suggest(key, known))
            if member is not None:
                self.values[key.lower() if known else key] = member

    def error(self, key: str, problem: str, remedy: str = "") -> IsdlcError:
        cause = f"{self.prefix}{key} {problem}"
        return IsdlcError(cause, path=self.path, remedy=remedy or self.remedy)

    def expected(self, key: str, description: str, remedy: str = "") -> IsdlcError:
        """Return the error for a value that is not what `description` says it must be."""
        found = f", not {repr(self.values[key])[:80]}" if key in self.values else ""
        return self.error(key, f"must be {description}{found}", remedy)

    def section(self, key: str, known: Collection[str] = ()) -> "Fields":
        """Return the map under `key`, which is empty if the key is missing."""
        return Fields(
            self.values.get(key, {}),
            self.path,
            f"{self.prefix}{key}.",
            known=known,
            from_text=self._from_text,
            remedy=self.remedy,
        )

    def text(self, key: str) -> str:
        value = self.values.get(key, "")
        if not isinstance(value, str):
            raise self.expected(key, "a string", "Quote it." if self._from_text else "")
        return value

    def texts(self, key: str) -> list[str]:
        """Return a list of strings. A lone string counts as a list of one."""
        value = self.values.get(key, [])
        listed = value if isinstance(value, list) else [value]
        if not all(isinstance(element, str) for element in listed):
            remedy = "Quote each element." if self._from_text else ""
            raise self.expected(key, "a list of strings", remedy)
        return listed

    def text_map(self, key: str) -> dict[str, str | None]:
        value = self.values.get(key, {})
        if isinstance(value, dict) and all(isinstance(v, str | None) for v in value.values()):
            return value
        remedy = "Write one `name: value` a line." if self._from_text else ""
        raise self.error(key, "must map names to text", remedy)

    def choice(self, key: str, choices: Collection[str]) -> str:
        """Return the one of the lower-case `choices` that the value spells."""
        value = str(self.values.get(key)).strip().lower()
        if value not in choices:
            raise self.expected(key, " or ".join(choices))
        return value

    def number(self, key: str, low: int, high: int = MAX_NUMBER) -> int | None:
        value = self.values.get(key)
        if value is None:
            return None
        if self._from_text and (digits := re.fullmatch(_DIGITS, str(value).strip())):
            value = int(digits[1])
        if type(value) is not int or not low <= value <= high:
            limit = f"from {low:,} to {high:,}" if high < MAX_NUMBER else f"of at least {low:,}"
            raise self.expected(key, f"a whole number {limit}")
        return value

    def flag(self, key: str) -> bool | None:
        value = self.values.get(key)
        if self._from_text and isinstance(value, str):
            value = FLAGS.get(value.lower(), value) if value else None
        if not isinstance(value, bool | None):
            raise self.expected(key, "true or false")
        return value
