"""What was installed. A project's receipt is tracked, so it names no machine path."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from isdlc_cache import __version__
from isdlc_cache.clients import table
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import launchers

FORMAT = 2
SCOPES = ("project", "local", "user")


@dataclass
class Receipt:
    release: str = __version__
    scope: str = "project"
    runtime: str = "sh"
    starter: bool = False
    clients: list[str] = field(default_factory=lambda: [table.DEFAULT])
    # The fingerprint of each file that is wholly ours, as we wrote it.
    files: dict[str, str] = field(default_factory=dict)

    def dump(self) -> bytes:
        fields = {"version": FORMAT, **asdict(self), "files": dict(sorted(self.files.items()))}
        return f"{json.dumps(fields, indent=2)}\n".encode()


def fingerprint(data: bytes) -> str:
    """Of the text, so that git's conversion of line ends is not taken for an edit."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:32]


def load(path: Path) -> Receipt | None:
    if not path.exists():
        return None
    fields = jsonfile.read_record(path, FORMAT, oldest=1)
    # Version 1 knew only one client.
    fields.setdefault("clients", ["claude"])
    if not _is_sound(fields):
        remedy = "Restore it from git, or delete it and run `isdlc init`."
        raise IsdlcError("not a valid receipt", path=path, remedy=remedy)
    return Receipt(**{key: fields[key] for key in asdict(Receipt())})


def _is_sound(fields: dict[str, Any]) -> bool:
    for key, default in asdict(Receipt()).items():
        if not isinstance(fields.get(key), type(default)):
            return False
    if not all(isinstance(text, str) for text in [*fields["clients"], *fields["files"].values()]):
        return False
    return fields["scope"] in SCOPES and fields["runtime"] in launchers.SCRIPTS


def refuse_downgrade(receipt: Receipt, path: Path) -> None:
    try:
        is_newer = Version(receipt.release) > Version(__version__)
    except InvalidVersion as error:
        raise IsdlcError("`release` is not a version", path=path, remedy="Correct it.") from error
    if is_newer:
        cause = f"installed by isdlc {receipt.release}, and this is the older {__version__}"
        raise IsdlcError(cause, path=path, remedy="Upgrade isdlc; it does not downgrade.")
