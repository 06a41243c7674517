"""The hooks' entry point: `hook [--client NAME] [--user] HOOK`. It ends in time, come what may."""

import contextlib
import faulthandler
import gc
import os
import time
from typing import NoReturn

# The hooks are registered with five seconds. A slow disk may take them all before we can say
# why, so past this the process ends with status 1, and the launcher says that nothing was sent.
_LAST_SECOND = 3.8


def main(argv: list[str]) -> NoReturn:
    if os.environ.get("ISDLC_HOOKS", "").lower() != "off":
        spent = _seconds_spent()
        began = time.monotonic() - spent
        faulthandler.dump_traceback_later(max(0.01, _LAST_SECOND - spent), exit=True)
        # The process is too short for a collection to pay.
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
    """On a slow disk, starting Python takes seconds. The launcher's mark tells how many."""
    try:
        spent = time.time() - os.path.getmtime(os.environ.get("ISDLC_LEAD_MARK", ""))
    except OSError:
        return 0
    # A network disk may keep another time altogether.
    return spent if 0.5 < spent < 5 else 0
