"""Replay a stage's stored result or run it, only once even if several processes ask."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Collection, Mapping
from typing import IO, Any, NamedTuple

from isdlc_cache.errors import IsdlcError, from_os_error
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.project import signing
from isdlc_cache.project.memo import Memo
from isdlc_cache.stages import keys
from isdlc_cache.stages.entries import Damaged, Entry, Unusable
from isdlc_cache.stages.keys import Fingerprint, Stage
from isdlc_cache.stages.store import MATCHES, Store, is_expired
from isdlc_cache.system import files, stamps
from isdlc_cache.system.locks import LockTimeout

TOO_LARGE = "it is larger than stages.max_bytes"


class Result(NamedTuple):
    outputs: dict[str, Any]
    tokens: int = 0
    # Why the outputs must not be stored. The caller can still use them.
    unstorable: str = ""
    # An output too large to hold in memory.
    attachment: IO[bytes] | None = None
    # The files that the run was seen to read, each with its stamp at the time.
    opened: Mapping[str, str] = {}


class Lookup:
    """A search for a call's entry, with the reason if there is none. It changes nothing."""

    def __init__(self, call: "Call") -> None:
        self.fingerprint = call.fingerprint()
        self.path = call.store.path(call.stage.id, self.fingerprint.key)
        self.is_damaged = False
        self.entry: Entry | None = None
        self.attachment: IO[bytes] | None = None
        self.reason: str = ""
        # The files that differ from the stage's last entry.
        self.changed_files: list[str] = []
        try:
            self._search(call)
        except Unusable as why:
            self.is_damaged, self.reason = isinstance(why, Damaged), str(why)

    def _search(self, call: "Call") -> None:
        found = call.store.find(self.path)
        if found is None:
            self.reason = "forced" if call.force else self._compare_with_latest(call)
            return
        self.reason = self._miss_reason(call, found.entry)
        if not self.reason:
            self.entry, self.attachment = found
        elif found.attachment:
            found.attachment.close()

    def _miss_reason(self, call: "Call", entry: Entry) -> str:
        if call.force:
            return "forced"
        if not all(name in entry["outputs"] for name in call.outputs):
            raise Damaged
        if is_expired(entry, call.ttl_ms):
            return f"expired (the TTL is {call.ttl_ms:,} ms)"
        opened = _digest_files(call.store.root, entry["parts"].get("opened", {}))
        return keys.explain(entry["parts"], {**self.fingerprint.parts, "opened": opened})

    def _compare_with_latest(self, call: "Call") -> str:
        latest, parts = call.store.latest(call.stage.id), self.fingerprint.parts
        if not latest:
            return "new"
        self.changed_files = keys.changed_names(latest["parts"]["files"], parts["files"])
        return keys.explain(latest["parts"], parts) or "new"


class Call:
    """One call of a stage. Its result must have `outputs`. `report` gets misses and warnings."""

    def __init__(
        self,
        store: Store,
        stage: Stage,
        outputs: Collection[str],
        report: Callable[[str], object],
        *,
        ttl_ms: int | None = None,
        force: bool = False,
        explain: Callable[[Lookup], str] = lambda lookup: lookup.reason,
    ) -> None:
        self.store = store
        self.stage = stage
        self.outputs = outputs
        self.report = report
        self.ttl_ms = store.ttl_ms if ttl_ms is None else ttl_ms
        self.force = force
        self.explain = explain
        self._dependencies = _Dependencies(store, stage)

    def fingerprint(self) -> Fingerprint:
        return keys.fingerprint(self.store.root, self.stage, self._dependencies.match())

    def run(self, execute: Callable[[], Result]) -> tuple[Result, Lookup]:
        """A failure raised by `execute` passes through, and nothing is stored."""
        lookup = Lookup(self)
        while not lookup.entry:
            with contextlib.ExitStack() as stack:
                key = lookup.fingerprint.key
                if not self._acquire_lock(stack, key):
                    self._announce_miss(lookup)
                    return execute(), lookup
                # Meanwhile another process may have stored it, or the files may have changed.
                lookup = Lookup(self)
                if not lookup.entry and lookup.fingerprint.key == key:
                    return self._miss(lookup, execute), lookup
        return self._hit(lookup, lookup.entry), lookup

    def warn_of_unmatched(self) -> None:
        """Warn of globs that match no file. `run` does this itself on a miss."""
        for pattern in self._dependencies.unmatched():
            self.report(f"warning: the dependency '{pattern}' matches no file")

    def _acquire_lock(self, stack: contextlib.ExitStack, key: str) -> bool:
        """Wait for the key's lock. Return False if the store cannot be written."""
        try:
            self.store.prepare()
            try:
                stack.enter_context(self.store.lock(key, timeout=0))
            except LockTimeout:
                self.report("waiting for another process that is running it")
                stack.enter_context(self.store.lock(key, timeout=None))
        except (OSError, IsdlcError) as error:
            self._warn_unwritable(error)
            return False
        return True

    def _hit(self, lookup: Lookup, entry: Entry) -> Result:
        self._report_warnings()
        self.store.touch(lookup.path)
        self._dependencies.save()
        self.store.add_to_totals(
            hits=1, saved_ms=entry["duration_ms"], saved_tokens=entry["tokens"]
        )
        return Result(entry["outputs"], entry["tokens"], attachment=lookup.attachment)

    def _miss(self, lookup: Lookup, execute: Callable[[], Result]) -> Result:
        self._announce_miss(lookup)
        if lookup.is_damaged:
            with contextlib.suppress(OSError):
                files.remove(lookup.path)
        self.store.add_to_totals(misses=1)
        started = time.monotonic()
        result = execute()
        try:
            if unstorable := result.unstorable or self._save(
                lookup, result, time.monotonic() - started
            ):
                self.report(f"not stored: {unstorable}")
        except (OSError, IsdlcError) as error:
            self._warn_unwritable(error)
        return result

    def _save(self, lookup: Lookup, result: Result, seconds: float) -> str:
        """Store the result and return "", or return the reason why it was not stored."""
        root, fingerprint = self.store.root, lookup.fingerprint
        opened = _digest_files(root, result.opened)
        now = {name: stamps.current(os.path.join(root, name)) for name in result.opened}
        changed = fingerprint.changed_by(self.fingerprint())
        if changed := changed or keys.changed_names(result.opened, now):
            return f"{join_truncated(changed)} changed during the run"
        if not signing.token():
            return f"~/{signing.KEY_FILE} cannot be written, and entries are signed with it"
        entry: Entry = {
            "stage": self.stage.id,
            "key": fingerprint.key,
            "created_ms": int(time.time() * 1_000),
            "duration_ms": round(seconds * 1_000),
            "tokens": result.tokens,
            "parts": {**fingerprint.parts, "opened": opened},
            "outputs": result.outputs,
        }
        self._dependencies.save()
        return "" if self.store.write(entry, result.attachment) else TOO_LARGE

    def _announce_miss(self, lookup: Lookup) -> None:
        self.report(f"miss: {self.explain(lookup)}")
        self.warn_of_unmatched()
        self._report_warnings()

    def _report_warnings(self) -> None:
        for warning in self.stage.warnings:
            self.report(f"warning: {warning}")

    def _warn_unwritable(self, error: OSError | IsdlcError) -> None:
        problem = from_os_error(error) if isinstance(error, OSError) else error
        self.report(f"warning: the result cannot be cached: {problem}")


class _Dependencies:
    """The files that a stage's globs match, memoized until a folder that they search changes."""

    def __init__(self, store: Store, stage: Stage) -> None:
        self._store = store
        self._stage = stage
        identity = keys.digest([stage.folder, stage.dependencies, os.path.expanduser("~")])
        self._memo = Memo(store.side_file(MATCHES + identity[:32]), stage.folder, inside=store.root)
        self._matches: dict[str, list[str]] = {}
        # The stamps of the paths that this process searched. Empty while the memo serves.
        self._searched: dict[str, str] = {}

    def match(self) -> list[str]:
        """Return the files that match now, relative to the stage's folder."""
        if not self._stage.dependencies:
            return []
        if not (self._searched and stamps.are_unchanged(self._stage.folder, self._searched)):
            self._searched = {}
            self._matches = self._memo.load() or self._search()
        return [path for matched in self._matches.values() for path in matched]

    def unmatched(self) -> list[str]:
        """Return the globs that found nothing. A plain name in a real folder may be optional."""
        patterns = []
        for pattern, matched in self._matches.items():
            folder = os.path.join(self._stage.folder, os.path.dirname(pattern))
            if not matched and (re.search(r"[*?\[{,]", pattern) or not os.path.isdir(folder)):
                patterns.append(pattern)
        return patterns

    def save(self) -> None:
        if self._searched:
            with contextlib.suppress(OSError, IsdlcError):
                self._store.prepare()
                self._memo.save(self._matches, self._searched)

    def _search(self) -> dict[str, list[str]]:
        # Loading wcmatch takes as long as the rest of a hit, which is why matches are memoized.
        from isdlc_cache.system import globs

        folder = self._stage.folder

        def stamp(path: str) -> None:
            if path not in self._searched:
                self._searched[path] = stamps.record(os.path.join(folder, path))

        return {glob: globs.expand(folder, glob, stamp) for glob in self._stage.dependencies}


def _digest_files(root: str, names: Collection[str]) -> dict[str, str]:
    return {name: keys.digest_file(os.path.join(root, name)) for name in names}
