"""Running totals of hits, misses and savings. Losing them never fails a stage."""

import contextlib
import json
import os

from isdlc_cache.errors import IsdlcError
from isdlc_cache.stages.store import Store
from isdlc_cache.system import files
from isdlc_cache.system.locks import Lock

FORMAT = 1
NAMES = ("hits", "misses", "saved_ms", "saved_tokens")


def read(store: Store) -> dict[str, int]:
    try:
        stored = json.loads(files.read_bytes(store.side_file("totals.json")))
        return {name: int(stored[name]) for name in NAMES}
    except (IsdlcError, ValueError, KeyError, TypeError):
        return dict.fromkeys(NAMES, 0)


def add(store: Store, **amounts: int) -> None:
    with contextlib.suppress(OSError, IsdlcError), Lock(store.side_file("totals.lock"), 2):
        totals = {name: value + amounts.get(name, 0) for name, value in read(store).items()}
        # In place and of one width: replacing the file would cost more than the rest of a hit.
        descriptor = files.open_own(store.side_file("totals.json"), os.O_WRONLY | os.O_CREAT)
        with open(descriptor, "wb") as file:
            file.write(json.dumps({"version": FORMAT, **totals}).encode().ljust(200))
            file.truncate()
