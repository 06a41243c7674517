"""Replay a stage's stored result or run it, only once even if several processes ask."""

import contextlib
import os
import struct
import sys
import time
from collections.abc import Callable, Mapping
from typing import IO, Any, NamedTuple

from isdlc_cache.base import files, signing
from isdlc_cache.base.errors import IsdlcError, from_os_error
from isdlc_cache.base.text import join_truncated
from isdlc_cache.pipelines import keys
from isdlc_cache.pipelines.store import Entry, Found, StageStore, Unusable, is_expired

TOO_LARGE = "it is larger than stages.max_bytes"
STDOUT, STDERR = 1, 2
# In a recording, this precedes each piece of output: its stream and its length.
PIECE = struct.Struct(">BI")


class Result(NamedTuple):
    outputs: dict[str, Any]
    tokens: int = 0
    # Why the outputs must not be stored. The caller can still use them.
    unstorable: str = ""
    # What a command printed, which may be too large to hold in memory.
    recording: IO[bytes] | None = None
    # The source files that a function had loaded, as `keys.describe_file` gave them.
    modules: Mapping[str, str] = {}


class Lookup:
    """A search for a stage's entry, with the reason if there is none. It changes nothing."""

    def __init__(self, call: "Call") -> None:
        store, stage = call.store, call.stage
        self._root = store.root
        self._written = keys.output_files(store.root, stage)
        self.fingerprint = keys.fingerprint(store.root, stage, self._written)
        self.path = store.path(stage.id, self.fingerprint.key)
        self.found: Found | None = None
        self.reason = "forced"
        try:
            if not call.force:
                self.reason = self._search(store, stage, call.ttl_ms)
        except Unusable:
            self.reason = "its entry is damaged, or was not made by you on this machine"

    def _search(self, store: StageStore, stage: keys.Stage, ttl_ms: int | None) -> str:
        ttl_ms = store.ttl_ms if ttl_ms is None else ttl_ms
        found = store.find(self.path)
        if not found:
            latest, parts = store.latest(stage.id), self.fingerprint.parts
            return (latest and keys.explain(latest["parts"], parts, stage.own_files)) or "new"
        if is_expired(found.entry["created_ms"], ttl_ms):
            reason = f"expired (the TTL is {ttl_ms:,} ms)"
        else:
            reason = self._changes_since(found.entry)
        if not reason:
            self.found = found
        elif found.attachment:
            # Windows could not replace the entry otherwise.
            found.attachment.close()
        return reason

    def _changes_since(self, entry: Entry) -> str:
        """Name the output files and modules that are no longer as the entry's run left them."""
        parts = entry["parts"]
        written, modules = {}, {}
        for name, path in self._written.items():
            if entry["stamps"].get(name) == files.current_stamp(path):
                written[name] = parts["written"][name]
            else:
                written[name] = keys.describe_file(path)
        for name in parts["modules"]:
            modules[name] = keys.describe_file(os.path.join(self._root, name))
        return keys.explain(parts, {"written": written, "modules": modules})


class Call(NamedTuple):
    """One call of a stage. `report` gets its misses and warnings."""

    store: StageStore
    stage: keys.Stage
    report: Callable[[str], object]
    ttl_ms: int | None = None
    force: bool = False

    def run(self, execute: Callable[[], Result]) -> tuple[Result, Lookup]:
        """A failure raised by `execute` passes through, and nothing is stored."""
        lookup = Lookup(self)
        while not lookup.found:
            with contextlib.ExitStack() as stack:
                lock = self._lock_name(lookup)
                if not self._acquire(stack, lock):
                    self.report(f"miss: {lookup.reason}")
                    return execute(), lookup
                # Meanwhile another process may have stored it, or the files may have changed.
                lookup = Lookup(self)
                if not lookup.found and self._lock_name(lookup) == lock:
                    return self._miss(lookup, execute), lookup
        entry, recording = lookup.found
        self.store.touch(lookup.path)
        self.store.add_to_totals(
            hits=1, saved_ms=entry["duration_ms"], saved_tokens=entry["tokens"]
        )
        return Result(entry["outputs"], entry["tokens"], recording=recording), lookup

    def _lock_name(self, lookup: Lookup) -> str:
        """Leave out the files that words name, since a run in progress may be writing them."""
        parts, declared = lookup.fingerprint.parts, sorted(lookup.fingerprint.file_stamps)
        digests = [parts["files"][name] for name in declared]
        return keys.digest([self.stage.id, {**parts, "files": digests}])

    def _acquire(self, stack: contextlib.ExitStack, lock: str) -> bool:
        """Wait for the lock. Return False if the store cannot be written."""
        try:
            self.store.prepare()
            with contextlib.suppress(files.LockTimeout):
                stack.enter_context(self.store.lock(lock, timeout=0))
                return True
            self.report("waiting for another process that is running it")
            stack.enter_context(self.store.lock(lock, timeout=None))
        except (OSError, IsdlcError) as error:
            self._warn_unwritable(error)
            return False
        return True

    def _miss(self, lookup: Lookup, execute: Callable[[], Result]) -> Result:
        self.report(f"miss: {lookup.reason}")
        self.store.add_to_totals(misses=1)
        started = time.monotonic()
        result = execute()
        duration_ms = round((time.monotonic() - started) * 1_000)
        try:
            if unstorable := result.unstorable or self._save(lookup, result, duration_ms):
                self.report(f"not stored: {unstorable}")
        except (OSError, IsdlcError) as error:
            self._warn_unwritable(error)
        if result.recording:
            result.recording.close()
        return result

    def _save(self, lookup: Lookup, result: Result, duration_ms: int) -> str:
        """Store the result and return "", or return the reason why it was not stored."""
        root, stage = self.store.root, self.stage
        if missing := keys.unmatched(stage.folder, stage.output_globs, with_ignored=True):
            return f"the output '{missing[0]}' matches no file"
        written = keys.output_files(root, stage)
        before, after = lookup.fingerprint, keys.fingerprint(root, stage, written)
        changed = set(keys.changed_names(before.file_stamps, after.file_stamps))
        for name in keys.changed_names(before.parts["files"], after.parts["files"]):
            if name in after.file_stamps:
                changed.add(name)
        if names := join_truncated(sorted(changed)):
            return f"{names} changed during the run. With `stage run`, name its outputs with --out"
        if not signing.has_key():
            return f"~/{signing.KEY_FILE} cannot be written, and entries are signed with it"
        written_stamps = {name: files.record_stamp(path) for name, path in written.items()}
        left = {name: keys.describe_file(path) for name, path in written.items()}
        entry: Entry = {
            "stage": stage.id,
            "key": after.key,
            "created_ms": int(time.time() * 1_000),
            "duration_ms": duration_ms,
            "tokens": result.tokens,
            "parts": {**after.parts, "written": left, "modules": dict(result.modules)},
            "stamps": written_stamps,
            "outputs": result.outputs,
            "attachment": "",
        }
        return "" if self.store.write(entry, result.recording) else TOO_LARGE

    def _warn_unwritable(self, error: OSError | IsdlcError) -> None:
        if isinstance(error, OSError):
            error = from_os_error(error)
        self.report(f"warning: the result cannot be cached: {error}")


def replay(result: Result) -> None:
    """Print what a hit's command printed, in the same order and on the same streams."""
    if result.recording:
        with result.recording as recording:
            while header := recording.read(PIECE.size):
                stream, length = PIECE.unpack(header)
                emit(stream, recording.read(length))


def emit(stream: int, data: bytes) -> None:
    target = sys.stdout if stream == STDOUT else sys.stderr
    target.buffer.write(data)
    target.buffer.flush()
