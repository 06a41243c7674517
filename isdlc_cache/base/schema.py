"""Check parsed JSON, TOML or YAML against a type, with errors that name the file and the key.

Importing msgspec costs a hook about 20 ms, so a session start must not import this module.
"""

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
