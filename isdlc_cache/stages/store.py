"""Find, write and evict the entries in `.ai/cache/stages/`, and count hits and misses."""

import contextlib
import itertools
import json
import os
import time
from collections.abc import Callable, Iterable
from typing import IO, Any, NamedTuple

from isdlc_cache import config
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project.memo import Memo
from isdlc_cache.stages import entries
from isdlc_cache.stages.entries import Damaged, Entry, Foreign, Unusable
from isdlc_cache.stages.keys import digest
from isdlc_cache.system import files, stamps
from isdlc_cache.system.locks import Lock

FOLDER = ".ai/cache/stages"
# The prefix of the files that memoize glob matches.
MATCHES = "matches-"

_ABANDONED_SECONDS = 3_600
_TOTALS_FORMAT = 1
_TOTALS = ("hits", "misses", "saved_ms", "saved_tokens")


class Found(NamedTuple):
    entry: Entry
    # An open file, positioned at the start of a large output. The caller must close it.
    attachment: IO[bytes] | None = None


class Store:
    """An entry's modification time is the time of its last use."""

    def __init__(self, root: str, settings: dict[str, Any]) -> None:
        self.root = root
        self.folder = os.path.join(root, FOLDER)
        self.ttl_ms: int = settings["stages.ttl_ms"]
        self.max_entries: int = settings["stages.max_entries"]
        self.max_bytes: int = settings["stages.max_bytes"]
        self._state = os.path.join(self.folder, ".state")
        # We make no links here, and one that came with a clone could lead anywhere.
        self._link = first_link(root, f"{FOLDER}/.state")

    def path(self, stage: str, key: str) -> str:
        return os.path.join(self.folder, f"{_prefix(stage)}{key}.json")

    def side_file(self, name: str) -> str:
        return os.path.join(self._state, name)

    def prepare(self) -> None:
        """Call this before any write."""
        refuse_link(self._link)
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        if not os.path.exists(ignore := os.path.join(self.folder, ".gitignore")):
            os.chmod(self.folder, 0o700)
            self.write_file(ignore, b"*\n")

    def lock(self, key: str, timeout: float | None) -> Lock:
        return Lock(self.side_file(f"{key}.lock"), timeout, transient=True)

    def find(self, path: str) -> Found | None:
        """Return the entry, if there is one. Raise `Unusable` if it is damaged or not ours."""
        if self._link or not os.path.isfile(path):
            return None
        if os.path.islink(path):
            raise Foreign
        with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
            file = opened.enter_context(open(path, "rb"))
            entry = entries.decode(file.readline(), path)
            if path != self.path(entry["stage"], entry["key"]):
                raise Damaged
            if "attachment" not in entry:
                return Found(entry)
            if entries.digest_rest(file) != entry["attachment"]:
                raise Damaged
            opened.pop_all()
            return Found(entry, file)
        return None

    def describe(self, path: str) -> Entry | None:
        """Return an entry without checking its large output, or None if it is unusable."""
        with contextlib.suppress(OSError, Unusable):
            if os.path.isfile(path) and not os.path.islink(path):
                with open(path, "rb") as file:
                    return entries.decode(file.readline(), path)
        return None

    def write(self, entry: Entry, attachment: IO[bytes] | None = None) -> bool:
        """Store an entry. Return False if it alone is over `stages.max_bytes`."""
        size = 0
        rest: Iterable[bytes] = ()
        if attachment:
            size = attachment.seek(0, os.SEEK_END)
            attachment.seek(0)
            entry["attachment"] = entries.digest_rest(attachment)
            rest = entries.chunks(attachment)
        line = entries.encode(entry)
        if len(line) + size > self.max_bytes:
            return False
        path = self.path(entry["stage"], entry["key"])
        self.write_file(path, itertools.chain([line], rest))
        self.touch(path)
        self._evict()
        return True

    def write_file(self, path: str, data: bytes | Iterable[bytes]) -> None:
        files.write_atomic(
            path, data, inside=self.root, mode=0o600, durable=False, follow_link=False
        )

    def touch(self, path: str) -> None:
        # The file system's own clock is too coarse to order two uses in a row.
        with contextlib.suppress(OSError):
            os.utime(path, ns=(time.time_ns(),) * 2)

    def listing(self, stage: str | None = None) -> list[tuple[str, os.stat_result]]:
        """List the entry files of one stage or of all, the most recently used first."""
        prefix = "" if stage is None else _prefix(stage)
        return self._scan(self.folder, lambda name: name.startswith(prefix) and _is_entry(name))

    def latest(self, stage: str) -> Entry | None:
        for path, _ in self.listing(stage):
            if entry := self.describe(path):
                return entry
        return None

    def clear(self, stage: str | None) -> int:
        refuse_link(self._link)
        listed = self.listing(stage)
        for path, _ in listed:
            files.remove(path)
        return len(listed)

    def totals(self) -> dict[str, int]:
        """Return the running totals of hits, misses and savings."""
        try:
            stored = json.loads(files.read_bytes(self.side_file("totals.json")))
            return {name: int(stored[name]) for name in _TOTALS}
        except (IsdlcError, ValueError, KeyError, TypeError):
            return dict.fromkeys(_TOTALS, 0)

    def add_to_totals(self, **amounts: int) -> None:
        """Add to the running totals. A failure to do so never fails a stage."""
        with contextlib.suppress(OSError, IsdlcError), Lock(self.side_file("totals.lock"), 2):
            totals = {name: value + amounts.get(name, 0) for name, value in self.totals().items()}
            # Overwrite it at a fixed width: replacing it would cost more than the rest of a hit.
            descriptor = files.open_own(self.side_file("totals.json"), os.O_WRONLY | os.O_CREAT)
            with open(descriptor, "wb") as file:
                file.write(json.dumps({"version": _TOTALS_FORMAT, **totals}).encode().ljust(200))
                file.truncate()

    def _evict(self) -> None:
        size = 0
        for count, (path, status) in enumerate(self.listing(), 1):
            size += status.st_size
            if count > self.max_entries or size > self.max_bytes:
                files.remove(path)
        remembered = self._scan(self._state, lambda name: name.startswith(MATCHES))
        for path, _ in remembered[self.max_entries :]:
            files.remove(path)
        for path, status in self._scan(self.folder, lambda name: name.endswith(".isdlc-tmp")):
            if status.st_mtime < time.time() - _ABANDONED_SECONDS:
                files.remove(path)

    def _scan(
        self, folder: str, is_wanted: Callable[[str], bool]
    ) -> list[tuple[str, os.stat_result]]:
        if self._link or not os.path.isdir(folder):
            return []
        found = []
        for name in filter(is_wanted, os.listdir(folder)):
            with contextlib.suppress(FileNotFoundError):
                path = os.path.join(folder, name)
                found.append((path, os.lstat(path)))
        return sorted(found, key=lambda pair: -pair[1].st_mtime_ns)


def open_store(root: str, warn: Callable[[str], object]) -> Store:
    """Return the project's store. Its limits are memoized, since parsing TOML slows a hit."""
    state = os.path.join(root, FOLDER, ".state")
    paths = (config.user_file(), os.path.join(root, config.PROJECT_FILE))
    # Release 0.2.0 keeps another shape of record in `settings`, and may share this store.
    memo = Memo(os.path.join(state, "limits"), root, key=paths)
    if saved := memo.load():
        limits, warnings = saved
    else:
        sources = {path: stamps.record(path) for path in paths}
        warnings = []
        settings = config.load(root, lambda error: warnings.append(str(error)))
        limits = {key: value for key, value in settings.items() if key.startswith("stages.")}
        if os.path.isdir(state) and not first_link(root, f"{FOLDER}/.state"):
            memo.save([limits, warnings], sources)
    for warning in warnings:
        warn(warning)
    return Store(root, limits)


def first_link(root: str, name: str) -> str | None:
    """Return the first link on the way from `root` to `name`, if there is one."""
    path = root
    for segment in name.split("/"):
        path = os.path.join(path, segment)
        if os.path.islink(path):
            return path
    return None


def refuse_link(link: str | None) -> None:
    if link:
        remedy = "Replace it with a real folder."
        raise IsdlcError("is a link, and nothing is written through one", path=link, remedy=remedy)


def is_expired(entry: Entry, ttl_ms: int) -> bool:
    # An entry from the future means that the clock moved, so its age is unknown.
    return not 0 <= time.time() * 1_000 - entry["created_ms"] < ttl_ms


def _is_entry(name: str) -> bool:
    """Check that a name has the form of `Store.path`. Other tools may keep files here too."""
    return len(name) == 82 and name[12] == "-" and name.endswith(".json")


def _prefix(stage: str) -> str:
    return f"{digest(stage)[:12]}-"
