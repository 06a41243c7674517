"""The log of hook failures, which are silent when they happen and shown by `doctor`."""

import contextlib
import json
import os
import sys
import time
from typing import Any

from isdlc_cache.base import files, jsonfile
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


def recent(root: str, seconds: float) -> list[dict[str, Any]]:
    """Return the entries of the last `seconds`, oldest first. A damaged line is skipped."""
    failures = []
    with contextlib.suppress(IsdlcError):
        for line in files.read_bytes(os.path.join(root, LOG)).splitlines():
            entry = jsonfile.parse_line(line)
            if isinstance(entry.get("time"), int | float) and entry["time"] > time.time() - seconds:
                failures.append(entry)
    return failures
