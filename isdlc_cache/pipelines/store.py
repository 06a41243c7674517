"""Find, write and evict the entries in `.ai/cache/stages/`, and count hits and misses.

An entry is one line of signed JSON. What its command printed follows as raw bytes.
"""

import contextlib
import hashlib
import io
import itertools
import json
import os
import re
import time
from functools import partial
from typing import IO, Any, NamedTuple, TypedDict

from isdlc_cache.base import files, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.pipelines.keys import STORE_FOLDER, Parts, digest

FORMAT = 3

_STATE = f"{STORE_FOLDER}/.state"
_ABANDONED_SECONDS = 3_600
_CLOSING = b"}\n"
# What every version of an entry says about itself.
_SUMMARY = {"stage": str, "key": str, "created_ms": int, "duration_ms": int, "tokens": int}
_TOTALS_FORMAT = 1
_TOTALS = ("hits", "misses", "saved_ms", "saved_tokens")


class Entry(TypedDict):
    stage: str
    key: str
    created_ms: int
    duration_ms: int
    tokens: int
    parts: Parts
    # The stamps of the output files, which spare a hit from reading those that nobody touched.
    stamps: dict[str, str]
    outputs: dict[str, Any]
    # The digest of the bytes that follow the line.
    attachment: str


class Found(NamedTuple):
    entry: Entry
    # An open file, positioned at what the command printed. The caller must close it.
    attachment: IO[bytes] | None


class Unusable(Exception):
    """The entry is damaged, or this user did not sign it."""


class StageStore:
    """An entry's modification time is the time of its last use."""

    def __init__(self, root: str, settings: dict[str, Any]) -> None:
        self.root = root
        self.folder = os.path.join(root, STORE_FOLDER)
        self.ttl_ms: int = settings["stages.ttl_ms"]
        self.max_entries: int = settings["stages.max_entries"]
        self.max_bytes: int = settings["stages.max_bytes"]
        self._write = partial(
            files.write_atomic, inside=root, mode=0o600, durable=False, follow_link=False
        )
        self._totals = os.path.join(root, _STATE, "totals.json")

    def path(self, stage: str, key: str) -> str:
        return os.path.join(self.folder, f"{_prefix(stage)}{key}.json")

    def prepare(self) -> None:
        """Call this before any write."""
        refuse_link(self.root, _STATE)
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        if not os.path.exists(ignore := os.path.join(self.folder, ".gitignore")):
            os.chmod(self.folder, 0o700)
            self._write(ignore, b"*\n")

    def lock(self, key: str, timeout: float | None) -> files.Lock:
        return files.Lock(os.path.join(self.root, _STATE, f"{key}.lock"), timeout, transient=True)

    def find(self, path: str) -> Found | None:
        """Return the entry, if there is one, or raise `Unusable`."""
        if has_link(self.root, _STATE) or not os.path.isfile(path):
            return None
        with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
            file = opened.enter_context(open(path, "rb"))
            entry = _decode(file.readline())
            if path != self.path(entry["stage"], entry["key"]):
                raise Unusable
            if not entry["attachment"]:
                return Found(entry, None)
            if _digest_rest(file) != entry["attachment"]:
                raise Unusable
            opened.pop_all()
            return Found(entry, file)
        return None

    def latest(self, stage: str) -> Entry | None:
        for path in self.listing(stage):
            with contextlib.suppress(OSError, Unusable), open(path, "rb") as file:
                return _decode(file.readline())
        return None

    def write(self, entry: Entry, attachment: IO[bytes] | None) -> bool:
        """Store an entry. Return False if it alone is over `stages.max_bytes`."""
        rest = attachment or io.BytesIO()
        size = rest.tell()
        rest.seek(0)
        entry["attachment"] = _digest_rest(rest) if size else ""
        body = json.dumps(entry).encode()
        line = _opening(body) + body + _CLOSING
        if len(line) + size > self.max_bytes:
            return False
        path = self.path(entry["stage"], entry["key"])
        self._write(path, itertools.chain([line], iter(lambda: rest.read(1 << 16), b"")))
        self.touch(path)
        self._evict()
        return True

    def touch(self, path: str) -> None:
        # The file system's own clock is too coarse to order two uses in a row.
        with contextlib.suppress(OSError):
            os.utime(path, ns=(time.time_ns(),) * 2)

    def listing(self, stage: str | None = None) -> dict[str, os.stat_result]:
        """List the entry files of one stage or of all, the most recently used first."""
        prefix = r"\w{12}-" if stage is None else _prefix(stage)
        # Other tools may keep files here too.
        return self._scan(rf"{prefix}\w{{64}}\.json")

    def clear(self, stage: str | None) -> int:
        refuse_link(self.root, _STATE)
        listed = self.listing(stage)
        for path in listed:
            files.remove(path)
        return len(listed)

    def totals(self) -> dict[str, int]:
        """Return the running totals of hits, misses and savings."""
        try:
            stored = json.loads(files.read_bytes(self._totals))
            return {name: int(stored[name]) for name in _TOTALS}
        except (IsdlcError, ValueError, KeyError, TypeError):
            return dict.fromkeys(_TOTALS, 0)

    def add_to_totals(self, **amounts: int) -> None:
        """Add to the running totals. A failure to do so never fails a stage."""
        with contextlib.suppress(OSError, IsdlcError), self.lock("totals", 2):
            totals = {name: value + amounts.get(name, 0) for name, value in self.totals().items()}
            # Overwrite it at a fixed width: replacing it would cost more than the rest of a hit.
            descriptor = files.open_own(self._totals, os.O_WRONLY | os.O_CREAT)
            with open(descriptor, "wb") as file:
                file.write(json.dumps({"version": _TOTALS_FORMAT, **totals}).encode().ljust(200))
                file.truncate()

    def _evict(self) -> None:
        size = 0
        for count, (path, status) in enumerate(self.listing().items(), 1):
            size += status.st_size
            if count > self.max_entries or size > self.max_bytes:
                files.remove(path)
        for path, status in self._scan(r".*\.isdlc-tmp").items():
            if status.st_mtime < time.time() - _ABANDONED_SECONDS:
                files.remove(path)

    def _scan(self, pattern: str) -> dict[str, os.stat_result]:
        if has_link(self.root, _STATE) or not os.path.isdir(self.folder):
            return {}
        found = {}
        for entry in os.scandir(self.folder):
            with contextlib.suppress(FileNotFoundError):
                if re.fullmatch(pattern, entry.name) and entry.is_file(follow_symlinks=False):
                    found[entry.path] = entry.stat()
        return {path: found[path] for path in sorted(found, key=lambda p: -found[p].st_mtime_ns)}


def summarize(path: str) -> dict[str, Any] | None:
    """Describe an entry of any version, whoever signed it. Return None if it cannot be read."""
    try:
        with open(path, "rb") as file:
            entry = json.loads(file.readline())["entry"]
        summary = {name: kind(entry[name]) for name, kind in _SUMMARY.items()}
        return summary | {"files": list(entry["parts"]["files"])}
    except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None


def has_link(root: str, name: str) -> bool:
    """Look for a link on the way to `name`. One that came with a clone can lead anywhere."""
    path = os.path.join(root, os.path.normpath(name))
    return os.path.normcase(os.path.realpath(path)) != os.path.normcase(path)


def refuse_link(root: str, name: str) -> None:
    if has_link(root, name):
        cause = "it or a folder above it is a link, and nothing is written through one"
        raise IsdlcError(cause, path=name, remedy="Replace the link with a real folder.")


def is_expired(created_ms: int, ttl_ms: int) -> bool:
    # An entry from the future means that the clock moved, so its age is unknown.
    return not 0 <= time.time() * 1_000 - created_ms < ttl_ms


def _prefix(stage: str) -> str:
    return f"{digest(stage)[:12]}-"


def _opening(body: bytes) -> bytes:
    """Return the start of an entry's line, which holds the signature of its body."""
    signature = signing.keyed_hash()
    signature.update(b"stage entry " + body)
    return f'{{"version":{FORMAT},"seal":"{signature.hexdigest()}","entry":'.encode()


def _decode(line: bytes) -> Entry:
    body = line.partition(b'"entry":')[2].removesuffix(_CLOSING)
    if not line.startswith(_opening(body)):
        raise Unusable
    entry: Entry = json.loads(body)
    return entry


def _digest_rest(file: Any) -> str:
    """Return the digest of the rest of the file, without moving its position."""
    position, hashed = file.tell(), hashlib.file_digest(file, "sha256")
    file.seek(position)
    return hashed.hexdigest()
