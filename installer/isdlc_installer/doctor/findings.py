"""What a check reports."""

from dataclasses import dataclass

from isdlc_cache.errors import IsdlcError, placed_cause


@dataclass(frozen=True)
class Finding:
    # ok, warning, or error: something of ours is not working.
    level: str
    check: str
    message: str
    remedy: str = ""


def from_error(level: str, check: str, error: IsdlcError) -> Finding:
    return Finding(level, check, f"{placed_cause(error)}.", error.remedy)
