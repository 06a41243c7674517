"""The entries in `.ai/cache/stages/`: one checksummed JSON file each."""

import contextlib
import json
import os
import time

from isdlc_cache import files
from isdlc_cache.locks import Lock
from isdlc_cache.stages.keys import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypedDict

    from isdlc_cache.stages.keys import Parts

    class Entry(TypedDict):
        stage: str
        key: str
        created_ms: int
        duration_ms: int
        tokens: int
        parts: Parts
        outputs: dict[str, Any]


FORMAT = 1
FOLDER = ".ai/cache/stages"

_OPENING = b'{"version":%d,"checksum":"%s","entry":'
_BODY_START = len(_OPENING % (FORMAT, b"0" * 64))
_FIELDS = {"stage", "key", "created_ms", "duration_ms", "tokens", "parts", "outputs"}
_ABANDONED_SECONDS = 3_600


class Damaged(Exception):
    """A file that is not a whole entry of this format."""


class Store:
    """An entry's modification time is the time of its last use."""

    def __init__(self, root: str, settings: "dict[str, Any]") -> None:
        self.root = root
        self.folder = os.path.join(root, FOLDER)
        self.ttl_ms: int = settings["stages.ttl_ms"]
        self.max_entries: int = settings["stages.max_entries"]
        self.max_bytes: int = settings["stages.max_bytes"]

    def path(self, stage: str, key: str) -> str:
        return os.path.join(self.folder, f"{_prefix(stage)}{key}.json")

    def side_file(self, name: str) -> str:
        return os.path.join(self.folder, ".state", name)

    def prepare(self) -> None:
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        if not os.path.exists(ignore := os.path.join(self.folder, ".gitignore")):
            os.chmod(self.folder, 0o700)
            files.write_atomic(ignore, b"*\n", durable=False)

    def lock(self, key: str, timeout: float | None) -> Lock:
        return Lock(self.side_file(f"{key}.lock"), timeout, transient=True)

    def read(self, path: str) -> "Entry | None":
        if not os.path.isfile(path):
            return None
        try:
            with open(path, "rb") as file:
                data = file.read()
        except OSError:
            return None
        body = data[_BODY_START:-2]
        if data != _seal(body):
            raise Damaged
        entry: Entry = json.loads(body)
        if not entry.keys() >= _FIELDS or path != self.path(entry["stage"], entry["key"]):
            raise Damaged
        return entry

    def write(self, entry: "Entry") -> bool:
        """False if the entry alone is over the limit on bytes."""
        data = _seal(json.dumps(entry).encode())
        if len(data) > self.max_bytes:
            return False
        path = self.path(entry["stage"], entry["key"])
        files.write_atomic(path, data, mode=0o600, durable=False)
        self.touch(path)
        self._evict()
        return True

    def touch(self, path: str) -> None:
        # The file system's own clock is too coarse to order two uses in a row.
        with contextlib.suppress(OSError):
            os.utime(path, ns=(time.time_ns(),) * 2)

    def listing(self, stage: str | None = None) -> list[tuple[str, os.stat_result]]:
        """The files of one stage or of all, the most recently used first."""
        prefix = "" if stage is None else _prefix(stage)
        return self._scan(lambda name: name.startswith(prefix) and _is_entry(name))

    def latest(self, stage: str) -> "Entry | None":
        for path, _ in self.listing(stage):
            with contextlib.suppress(Damaged):
                return self.read(path)
        return None

    def clear(self, stage: str | None) -> int:
        listed = self.listing(stage)
        for path, _ in listed:
            files.remove(path)
        return len(listed)

    def _evict(self) -> None:
        size = 0
        for count, (path, status) in enumerate(self.listing(), 1):
            size += status.st_size
            if count > self.max_entries or size > self.max_bytes:
                files.remove(path)
        for path, status in self._scan(_is_temporary):
            if status.st_mtime < time.time() - _ABANDONED_SECONDS:
                files.remove(path)

    def _scan(self, is_wanted: "Callable[[str], bool]") -> list[tuple[str, os.stat_result]]:
        found = []
        for name in os.listdir(self.folder) if os.path.isdir(self.folder) else ():
            if is_wanted(name):
                with contextlib.suppress(FileNotFoundError):
                    path = os.path.join(self.folder, name)
                    found.append((path, os.stat(path)))
        return sorted(found, key=lambda pair: -pair[1].st_mtime_ns)


def is_expired(entry: "Entry", ttl_ms: int) -> bool:
    # An entry from the future means that the clock moved, so its age is unknown.
    return not 0 <= time.time() * 1_000 - entry["created_ms"] < ttl_ms


def _is_entry(name: str) -> bool:
    """Shaped as `Store.path` names one. Another tool may keep its own files in this folder."""
    return (len(name), name[12:13]) == (82, "-") and name.endswith(".json")


def _is_temporary(name: str) -> bool:
    return name.startswith(".") and name.endswith(".isdlc-tmp")


def _seal(body: bytes) -> bytes:
    return _OPENING % (FORMAT, digest(body).encode()) + body + b"}\n"


def _prefix(stage: str) -> str:
    return f"{digest(stage)[:12]}-"
