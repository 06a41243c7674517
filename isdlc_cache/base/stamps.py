"""File stamps: detect changes from `stat` alone, so that a hook need not read the files."""

import os
import time

# Recorded for a file that could change again without a trace. It equals no real stamp.
UNSETTLED = "?"
_CLOCK_TICK_NS = 20_000_000
_SECOND_NS = 1_000_000_000


def current(path: str) -> str:
    """Return the file's stamp, or "" if there is no such file."""
    try:
        return _of(os.stat(path))
    except (OSError, ValueError):
        return ""


def settled(status: os.stat_result) -> str:
    """Return the stamp to record before reading a file. Any later edit gives a different one."""
    # A second edit within one tick of the file system's clock would leave no trace.
    changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
    age = time.time_ns() - changed
    if changed % _SECOND_NS == 0 and 0 <= age < 2 * _SECOND_NS:
        return UNSETTLED
    if 0 <= age < _CLOCK_TICK_NS:
        time.sleep((_CLOCK_TICK_NS - age) / _SECOND_NS)
    return _of(status)


def record(path: str) -> str:
    """Return the `settled` stamp of a path, or "" if there is no such file."""
    try:
        return settled(os.stat(path))
    except (OSError, ValueError):
        return ""


def are_unchanged(root: str, recorded: dict[str, str]) -> bool:
    """Check that each path still has its stamp. Relative paths start at `root`."""
    prefix = os.path.join(root, "")
    for path, known in recorded.items():
        # This runs for hundreds of paths in every hook, and most are relative.
        is_relative = path[:1] not in ("/", "\\") and path[1:2] != ":"
        if current(prefix + path if is_relative else os.path.join(root, path)) != known:
            return False
    return True


def _of(status: os.stat_result) -> str:
    # ctime and the inode catch an edit that keeps the size and puts the mtime back.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
