"""The hooks' entry point: `hook [--client NAME] [--user] HOOK`. It always exits in time."""

import contextlib
import faulthandler
import gc
import os
import time
from typing import NoReturn

# The client gives a hook five seconds, and a slow disk can use them all up. After this many, the
# process exits with status 1, so that the launcher still has time to say that nothing was sent.
_LAST_SECOND = 3.8


def main(argv: list[str]) -> NoReturn:
    if os.environ.get("ISDLC_HOOKS", "").lower() != "off":
        spent = _seconds_spent()
        began = time.monotonic() - spent
        faulthandler.dump_traceback_later(max(0.01, _LAST_SECOND - spent), exit=True)
        # The process is too short-lived to need garbage collection.
        gc.disable()
        # Imported only now, so that the limit above covers it.
        from isdlc_hooks import runner

        answer = runner.answer(argv, began).encode(errors="replace")
        # The client may have gone.
        with contextlib.suppress(OSError), open(1, "wb") as stdout:
            stdout.write(answer)
    # A normal exit would be slower, and would wait for a rebuild that was given up on.
    os._exit(0)


def _seconds_spent() -> float:
    """Measure how long Python took to start, from the time of a file that the launcher wrote."""
    try:
        spent = time.time() - os.path.getmtime(os.environ.get("ISDLC_LEAD_MARK", ""))
    except OSError:
        return 0
    # A network disk's clock may be far off, so an unlikely value is ignored.
    return spent if 0.5 < spent < 5 else 0
