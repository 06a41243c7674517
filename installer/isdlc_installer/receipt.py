"""The records that an install keeps: its receipt, and backups of the files that it edited.

A project's receipt is tracked in git, so it names no path on this machine.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from isdlc_cache import __version__
from isdlc_cache.base import files, jsonfile, launchers
from isdlc_cache.base.errors import MERGE_REMEDY, IsdlcError
from isdlc_cache.clients import table
from isdlc_installer.target import Target

FORMAT = 4
SCOPES = ("project", "local", "user")
BACKUPS_FORMAT = 1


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
    """Hash a file's text, so that git's conversion of line ends does not count as an edit."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:32]


def load(path: Path) -> Receipt | None:
    if not path.exists():
        return None
    files.refuse_conflict(files.read_text(path), path, MERGE_REMEDY)
    fields = jsonfile.read_record(path, FORMAT, oldest=1)
    # Version 1 knew only one client.
    fields.setdefault("clients", ["claude"])
    if not _is_valid(fields):
        remedy = "Restore it from git, or delete it and run `isdlc init`."
        raise IsdlcError("not a valid receipt", path=path, remedy=remedy)
    return Receipt(**{key: fields[key] for key in asdict(Receipt())})


def _is_valid(fields: dict[str, Any]) -> bool:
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


class Backups:
    """The bytes that files had before we edited them, kept on this machine for `uninstall`."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._folder = target.local / "backups"
        self._index = self._folder / "index.json"
        self._unsaved: dict[str, bytes] = {}
        stored = (
            jsonfile.read_record(self._index, BACKUPS_FORMAT) if target.trusts(self._index) else {}
        )
        # For each path, the hashes of its content without us (`before`) and with us (`after`).
        self._records: dict[str, dict[str, str]] = stored.get("files", {})

    def __contains__(self, path: str) -> bool:
        return path in self._records

    def original(self, path: str) -> bytes | None:
        """Return a file's backup, or None if there was no file or the backup is not here."""
        name = self._records.get(path, {}).get("before", "")
        if name in self._unsaved:
            return self._unsaved[name]
        backup = self._folder / Path(name).name
        data = backup.read_bytes() if backup.is_file() else None
        return data if _hash(data) == name else None

    def can_restore(self, path: str, current: bytes | None) -> bool:
        """Check that the file is as we left it, and that we still have its backup."""
        record = self._records.get(path)
        if not record or record["after"] != _hash(current):
            return False
        return record["before"] == _hash(self.original(path))

    def note(self, path: str, before: bytes | None, after: bytes | None) -> None:
        self._records[path] = {"before": _hash(before), "after": _hash(after)}
        if before is not None:
            self._unsaved[_hash(before)] = before

    def save(self) -> None:
        for name, data in self._unsaved.items():
            # Settings can hold secrets.
            self._target.write_record(self._folder / name, data, mode=0o600)
        index = json.dumps({"version": BACKUPS_FORMAT, "files": self._records}, indent=2)
        self._target.write_record(self._index, index.encode())


def _hash(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()
