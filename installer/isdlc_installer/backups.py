"""The bytes that files had before we changed them, kept on this machine for `uninstall`."""

import hashlib
import json
from pathlib import Path

from isdlc_cache.formats import jsonfile
from isdlc_installer.target import Target

FORMAT = 1


class Backups:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._folder = target.local / "backups"
        self._index = self._folder / "index.json"
        self._unsaved: dict[str, bytes] = {}
        stored = jsonfile.read_record(self._index, FORMAT) if target.trusts(self._index) else {}
        # For each path, the hashes of its content without us (`before`) and with us (`after`).
        self._records: dict[str, dict[str, str]] = stored.get("files", {})

    def __contains__(self, path: str) -> bool:
        return path in self._records

    def original(self, path: str) -> bytes | None:
        """None if the file did not exist, or if its backup is not on this machine."""
        name = self._records.get(path, {}).get("before", "")
        if name in self._unsaved:
            return self._unsaved[name]
        backup = self._folder / Path(name).name
        data = backup.read_bytes() if backup.is_file() else None
        return data if _hash(data) == name else None

    def can_restore(self, path: str, current: bytes | None) -> bool:
        """Whether the file is as we left it, and we still know what it was before."""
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
        index = json.dumps({"version": FORMAT, "files": self._records}, indent=2)
        self._target.write_record(self._index, index.encode())


def _hash(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()
