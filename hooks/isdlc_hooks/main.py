"""The hooks' entry point: `hook [--client NAME] [--user] HOOK`. It ends in time, come what may."""

import contextlib
import faulthandler
import os
import time
from typing import NoReturn

# The hooks are registered with five seconds. A slow disk may take them all before we can say
# why, so past this the process ends with status 1, and the launcher says that nothing was sent.
_LAST_SECOND = 4.2


def main(argv: list[str]) -> NoReturn:
    began = time.monotonic()
    if os.environ.get("ISDLC_HOOKS", "").lower() != "off":
        faulthandler.dump_traceback_later(_LAST_SECOND, exit=True)
        # Imported only now, so that the limit above covers it.
        from isdlc_hooks import runner

        answer = runner.answer(argv, began).encode(errors="replace")
        # The client may have gone.
        with contextlib.suppress(OSError), open(1, "wb") as stdout:
            stdout.write(answer)
    # A normal exit would be slower, and would wait for a rebuild that was given up on.
    os._exit(0)
