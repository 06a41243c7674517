"""Replays a stage or runs it, once however many callers ask."""

import contextlib
import time

from isdlc_cache import files
from isdlc_cache.errors import IsdlcError, from_os_error
from isdlc_cache.locks import LockTimeout
from isdlc_cache.stages import counters, keys
from isdlc_cache.stages.keys import Fingerprint, Stage
from isdlc_cache.stages.store import Damaged, Store, is_expired
from isdlc_cache.text import some

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any

    from isdlc_cache.stages.store import Entry


class Result:
    """`flaw` says why outputs that the caller can still use must not be stored."""

    def __init__(self, outputs: "dict[str, Any]", tokens: int = 0, flaw: str = "") -> None:
        self.outputs = outputs
        self.tokens = tokens
        self.flaw = flaw


class Lookup:
    """An entry, or why there is none. It changes nothing."""

    def __init__(self, call: "Call") -> None:
        self.fingerprint = Fingerprint(call.store.root, call.stage)
        self.path = call.store.path(call.stage.id, self.fingerprint.key)
        self.is_damaged = False
        self.entry: Entry | None = None
        self.reason: str = ""
        # The files that differ from the stage's last entry.
        self.changed_files: list[str] = []
        try:
            self._judge(call, call.store.read(self.path))
        except Damaged:
            self.is_damaged, self.reason = True, "its entry was damaged"

    def _judge(self, call: "Call", entry: "Entry | None") -> None:
        parts = self.fingerprint.parts
        if call.force:
            self.reason = "forced"
        elif entry and not all(name in entry["outputs"] for name in call.outputs):
            raise Damaged
        elif entry and is_expired(entry, call.ttl_ms):
            self.reason = f"expired (the TTL is {call.ttl_ms:,} ms)"
        elif entry:
            self.entry = entry
        elif latest := call.store.latest(call.stage.id):
            self.reason = keys.explain(latest["parts"], parts) or "new"
            self.changed_files = keys.changed_names(latest["parts"]["files"], parts["files"])
        else:
            self.reason = "new"


class Call:
    """`outputs` are the names that a whole result has. `report` hears of misses and faults."""

    def __init__(
        self,
        store: Store,
        stage: Stage,
        outputs: "Collection[str]",
        report: "Callable[[str], object]",
        *,
        ttl_ms: int | None = None,
        force: bool = False,
        explain: "Callable[[Lookup], str]" = lambda lookup: lookup.reason,
    ) -> None:
        self.store = store
        self.stage = stage
        self.outputs = outputs
        self.report = report
        self.ttl_ms = store.ttl_ms if ttl_ms is None else ttl_ms
        self.force = force
        self.explain = explain

    def run(self, execute: "Callable[[], Result]") -> tuple[Result, Lookup]:
        """A failure raised by `execute` passes through, and nothing is stored."""
        lookup = Lookup(self)
        while not lookup.entry:
            with contextlib.ExitStack() as held:
                key = lookup.fingerprint.key
                is_writable = self._take_turn(held, key)
                # Another caller may have stored it, or the files may have moved on.
                lookup = Lookup(self) if is_writable else lookup
                if not lookup.entry and lookup.fingerprint.key == key:
                    return self._miss(lookup, execute, is_writable), lookup
        entry = lookup.entry
        self.store.touch(lookup.path)
        counters.add(
            self.store, hits=1, saved_ms=entry["duration_ms"], saved_tokens=entry["tokens"]
        )
        return Result(entry["outputs"], entry["tokens"]), lookup

    def _take_turn(self, held: contextlib.ExitStack, key: str) -> bool:
        try:
            self.store.prepare()
            try:
                held.enter_context(self.store.lock(key, timeout=0))
            except LockTimeout:
                self.report("waiting for another process that is running it")
                held.enter_context(self.store.lock(key, timeout=None))
        except (OSError, IsdlcError) as error:
            self._warn_unwritable(error)
            return False
        return True

    def _miss(self, lookup: Lookup, execute: "Callable[[], Result]", is_writable: bool) -> Result:
        self.report(f"miss: {self.explain(lookup)}")
        for pattern in self.stage.unmatched():
            self.report(f"warning: the dependency '{pattern}' matches no file")
        if not is_writable:
            return execute()
        if lookup.is_damaged:
            with contextlib.suppress(OSError):
                files.remove(lookup.path)
        counters.add(self.store, misses=1)
        started = time.monotonic()
        result = execute()
        try:
            if flaw := result.flaw or self._keep(lookup, result, time.monotonic() - started):
                self.report(f"not stored: {flaw}")
        except (OSError, IsdlcError) as error:
            self._warn_unwritable(error)
        return result

    def _keep(self, lookup: Lookup, result: Result, seconds: float) -> str:
        fingerprint = lookup.fingerprint
        if changed := fingerprint.changed_by(Fingerprint(self.store.root, self.stage)):
            return f"{some(changed)} changed during the run"
        entry: Entry = {
            "stage": self.stage.id,
            "key": fingerprint.key,
            "created_ms": int(time.time() * 1_000),
            "duration_ms": round(seconds * 1_000),
            "tokens": result.tokens,
            "parts": fingerprint.parts,
            "outputs": result.outputs,
        }
        return "" if self.store.write(entry) else "it is larger than stages.max_bytes"

    def _warn_unwritable(self, error: OSError | IsdlcError) -> None:
        problem = from_os_error(error) if isinstance(error, OSError) else error
        self.report(f"warning: the result cannot be cached: {problem}")
