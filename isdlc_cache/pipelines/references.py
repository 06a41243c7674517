"""Find and fill in the references `$ARG_name` and `$STAGE_name.output`."""

import json
import re
from collections.abc import Callable, Mapping

_NAME = r"ARG_\w+|STAGE_[\w-]+(?:\.\w+)?"
_REFERENCE = re.compile(rf"\$(?:({_NAME})|\{{({_NAME})\}})", re.ASCII)


def find(*texts: str) -> list[str]:
    """List the references in `texts`, including shell forms such as `${ARG_file%.md}`."""
    names = re.findall(rf"\$\{{?[#!]?({_NAME})", "\n".join(texts), re.ASCII)
    return list(dict.fromkeys(names))


def fill(text: str, values: Mapping[str, object]) -> str:
    """Fill in the values in one pass, so that a value that looks like a reference stays text."""
    return replace(text, lambda name: as_text(values[name]))


def replace(text: str, by: Callable[[str], str]) -> str:
    return _REFERENCE.sub(lambda match: by(match[1] or match[2]), text)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)
