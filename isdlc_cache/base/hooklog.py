"""The log of hook failures, which are silent when they happen and shown by `doctor`."""

import json
import os
import sys
import time

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import local_dir

FORMAT = 1
LOG = ".isdlc/local/hooks.log"
_MAX_BYTES = 200_000


def record(root: str, hook: str, problem: object) -> None:
    cause = str(problem) if isinstance(problem, (str, IsdlcError)) else repr(problem)
    entry = {"version": FORMAT, "time": time.time(), "hook": hook, "cause": cause[:500]}
    path = os.path.join(root, LOG)
    try:
        # A user-wide hook must leave nothing behind in a project that has no install.
        if not os.path.isdir(os.path.join(root, ".isdlc")):
            raise FileNotFoundError(path)
        local_dir(root)
        if os.path.exists(path) and os.path.getsize(path) > _MAX_BYTES:
            os.replace(path, f"{path}.old")
        with open(path, "a", encoding="utf-8", opener=files.open_own) as log:
            log.write(json.dumps(entry) + "\n")
    except (OSError, IsdlcError):
        # The client keeps a hook's stderr in its transcript.
        print(f"isdlc {hook}: {cause}", file=sys.stderr)


def recent(root: str, seconds: float) -> list[tuple[float, str, str]]:
    """Return the time, hook and cause of each failure in the last `seconds`, oldest first."""
    path = os.path.join(root, LOG)
    if not os.path.isfile(path):
        return []
    failures = []
    with open(path, encoding="utf-8", errors="replace") as log:
        for line in log:
            try:
                entry = json.loads(line)
                if entry["time"] > time.time() - seconds:
                    failures.append((entry["time"], entry["hook"], entry["cause"]))
            except (ValueError, KeyError, TypeError):
                # A full disk can cut a line short.
                continue
    return failures
