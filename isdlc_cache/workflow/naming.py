"""A run's name, which must do as a folder and as a branch on every system."""

import re
import unicodedata

from isdlc_cache.errors import IsdlcError

_MAX_NAME = 60
_MAX_DERIVED = 40
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def derive(text: str) -> str:
    """The first few words of the request."""
    # Accents come off Latin letters only: in other scripts a mark can make the word.
    decomposed = unicodedata.normalize("NFKD", text)
    plain = re.sub("(?<=[A-Za-z])[\u0300-\u036f]+|['\u2019]", "", decomposed)
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain.lower()))
    name = words[0][:_MAX_DERIVED] if words else "work"
    for word in words[1:6]:
        if len(name) + 1 + len(word) > _MAX_DERIVED:
            break
        name += f"-{word}"
    return f"{name}-work" if _WINDOWS_DEVICE.match(name) else name


def require_valid(name: str) -> None:
    is_plain = re.fullmatch(r"\w+(?:(?:-+|\.)\w+)*", name[: _MAX_NAME + 1])
    is_reserved = _WINDOWS_DEVICE.match(name) or name.endswith(".lock")
    if not is_plain or is_reserved or len(name) > _MAX_NAME:
        cause = f"{name[:80]!r} cannot name both a folder and a branch"
        remedy = f"Use up to {_MAX_NAME} letters, digits and hyphens, such as '{derive(name)}'."
        raise IsdlcError(cause, remedy=remedy)
