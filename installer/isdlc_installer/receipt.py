"""What was installed. A project's receipt is tracked, so it names no machine path."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from isdlc_cache import __version__, jsonfile, launchers
from isdlc_cache.errors import IsdlcError

FORMAT = 1
SCOPES = ("project", "local", "user")


@dataclass
class Receipt:
    release: str = __version__
    scope: str = "project"
    runtime: str = "sh"
    starter: bool = False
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
    fields = jsonfile.read_record(path, FORMAT)
    blank = asdict(Receipt())
    is_sound = all(isinstance(fields.get(key), type(value)) for key, value in blank.items())
    if not is_sound or fields["scope"] not in SCOPES or fields["runtime"] not in launchers.SCRIPTS:
        remedy = "Restore it from git, or delete it and run `isdlc init`."
        raise IsdlcError("not a valid receipt", path=path, remedy=remedy)
    return Receipt(**{key: fields[key] for key in blank})


def refuse_downgrade(receipt: Receipt, path: Path) -> None:
    from packaging.version import InvalidVersion, Version

    try:
        is_newer = Version(receipt.release) > Version(__version__)
    except InvalidVersion as error:
        raise IsdlcError("`release` is not a version", path=path, remedy="Correct it.") from error
    if is_newer:
        cause = f"installed by isdlc {receipt.release}, and this is the older {__version__}"
        raise IsdlcError(cause, path=path, remedy="Upgrade isdlc; it does not downgrade.")
