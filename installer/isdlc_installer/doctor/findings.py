"""What a check reports."""

from dataclasses import dataclass

from isdlc_cache.errors import IsdlcError


@dataclass(frozen=True)
class Finding:
    # ok, warning, or error: something of ours is not working.
    level: str
    check: str
    message: str
    remedy: str = ""


def from_error(level: str, check: str, error: IsdlcError) -> Finding:
    place = f"{error.path}: " if error.path else ""
    return Finding(level, check, f"{place}{error.cause}.", error.remedy)
