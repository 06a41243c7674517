"""Replay a stage's stored result or run it, only once even if several processes ask."""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Mapping
from typing import IO, Any, NamedTuple

from isdlc_cache.errors import IsdlcError, from_os_error
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.project import signing
from isdlc_cache.project.memo import Memo
from isdlc_cache.stages import checkout, keys
from isdlc_cache.stages.dependencies import Dependencies
from isdlc_cache.stages.entries import Damaged, Entry, Unusable
from isdlc_cache.stages.keys import Fingerprint, Stage
from isdlc_cache.stages.store import MATCHES, Found, Store, is_expired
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
        self.fingerprint = Fingerprint("", {"files": {}}, {})
        self.path = ""
        self.is_cacheable = True
        self.is_damaged = False
        self.entry: Entry | None = None
        self.attachment: IO[bytes] | None = None
        self.reason: str = ""
        # The files that differ from the stage's last entry.
        self.changed_files: list[str] = []
        try:
            self._search(call)
        except keys.Uncacheable as why:
            self.is_cacheable, self.reason = False, why.cause
        except Unusable as why:
            self.is_damaged, self.reason = isinstance(why, Damaged), str(why)

    def _search(self, call: "Call") -> None:
        self.fingerprint = call.fingerprint()
        self.path = call.store.path(call.stage.id, self.fingerprint.key)
        found = call.store.find(self.path)
        if found is None:
            self._search_with_ignored_files(call)
            if self.entry:
                return
            self.reason = "forced" if call.force else self._compare_with_latest(call)
            return
        self._judge(call, found, self.fingerprint)

    def _search_with_ignored_files(self, call: "Call") -> None:
        """Look under the key of releases 0.1.0 and 0.2.0, which counted ignored files too."""
        dependencies = call.dependencies
        if not dependencies.ignored:
            return
        with contextlib.suppress(IsdlcError, Unusable):
            matched = [*dependencies.match(), *dependencies.ignored]
            earlier = keys.fingerprint(call.store.root, call.stage, matched)
            path = call.store.path(call.stage.id, earlier.key)
            if found := call.store.find(path):
                self._judge(call, found, earlier)
            if self.entry:
                self.path = path

    def _judge(self, call: "Call", found: Found, fingerprint: Fingerprint) -> None:
        self.reason = self._miss_reason(call, found.entry, fingerprint)
        if not self.reason:
            self.entry, self.attachment = found
        elif found.attachment:
            found.attachment.close()

    def _miss_reason(self, call: "Call", entry: Entry, fingerprint: Fingerprint) -> str:
        if call.force:
            return "forced"
        if not all(name in entry["outputs"] for name in call.outputs):
            raise Damaged
        if is_expired(entry, call.ttl_ms):
            return f"expired (the TTL is {call.ttl_ms:,} ms)"
        opened = _digest_files(call.store.root, entry["parts"].get("opened", {}))
        return keys.explain(entry["parts"], {**fingerprint.parts, "opened": opened})

    def _compare_with_latest(self, call: "Call") -> str:
        latest = call.store.latest(call.stage.id)
        if not latest:
            return "new"
        old, new = latest["parts"], self.fingerprint.parts
        if call.stage.reads_anything and (described := call.checkout_memo(old).load()):
            old, new = keys.itemize(old, described), keys.itemize(new, self.fingerprint.checkout)
        self.changed_files = keys.changed_names(old["files"], new["files"])
        return keys.explain(old, new) or "new"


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
        if_files_change: str = "",
    ) -> None:
        self.store = store
        self.stage = stage
        self.outputs = outputs
        self.report = report
        self.ttl_ms = store.ttl_ms if ttl_ms is None else ttl_ms
        self.force = force
        self.explain = explain
        # The remedy for a run that changes its own inputs.
        self.if_files_change = if_files_change
        self.dependencies = Dependencies(store, stage)

    def fingerprint(self) -> Fingerprint:
        matched, written = self.dependencies.match(), self.dependencies.written()
        return keys.fingerprint(self.store.root, self.stage, matched, written)

    def checkout_memo(self, parts: keys.Parts) -> Memo:
        """Return the file list of the stage's last entry. It is too long to read on each hit."""
        path = self.store.side_file(MATCHES + keys.digest(self.stage.id)[:32])
        return Memo(path, self.store.root, key=parts["definition"].get(keys.CHECKOUT))

    def run(self, execute: Callable[[], Result]) -> tuple[Result, Lookup]:
        """A failure raised by `execute` passes through, and nothing is stored."""
        lookup = Lookup(self)
        while not lookup.entry:
            if not lookup.is_cacheable:
                self.report(f"not cached: {lookup.reason}")
                return execute(), lookup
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
        for pattern in self.dependencies.unmatched():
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
        self.dependencies.save()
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
        lookup.fingerprint = self._with_checkout_stamps(lookup.fingerprint)
        started = time.monotonic()
        result = execute()
        seconds = time.monotonic() - started
        try:
            if unstorable := result.unstorable or self._save(lookup, result, seconds):
                self.report(f"not stored: {unstorable}")
        except (OSError, IsdlcError) as error:
            self._warn_unwritable(error)
        return result

    def _with_checkout_stamps(self, fingerprint: Fingerprint) -> Fingerprint:
        """Stamp the checkout's files too, which a hit has no time for."""
        if not fingerprint.checkout:
            return fingerprint
        top = checkout.top_of(self.stage.folder)
        found = {name: stamps.current(os.path.join(top, name)) for name in fingerprint.checkout}
        return fingerprint._replace(file_stamps=found | fingerprint.file_stamps)

    def _save(self, lookup: Lookup, result: Result, seconds: float) -> str:
        """Store the result and return "", or return the reason why it was not stored."""
        root, fingerprint = self.store.root, lookup.fingerprint
        opened = _digest_files(root, result.opened)
        now = {name: stamps.current(os.path.join(root, name)) for name in result.opened}
        changed = fingerprint.changed_by(self._with_checkout_stamps(self.fingerprint()))
        if changed := changed or keys.changed_names(result.opened, now):
            return f"{join_truncated(changed)} changed during the run{self.if_files_change}"
        if not signing.has_key():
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
        self.dependencies.save()
        if fingerprint.checkout:
            self.checkout_memo(fingerprint.parts).save(fingerprint.checkout, {})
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


def _digest_files(root: str, names: Collection[str]) -> dict[str, str]:
    return {name: keys.digest_file(os.path.join(root, name)) for name in names}
