"""Tells whether Gemini CLI runs headless. Nothing that it gives a hook says so."""

import os
import re
import subprocess
import sys

from isdlc_cache.system import files

_WITH_PROMPT = re.compile(r"gemini\S* (?:.* )?(?:-p|--prompt)[ =]")


def is_headless() -> bool:
    """Check for CI, for a terminal that shows no interface, and for `--prompt`."""
    if "true" in (os.environ.get("CI"), os.environ.get("GITHUB_ACTIONS")):
        return True
    if sys.platform == "win32":
        return False
    import termios

    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            reads_whole_lines = termios.tcgetattr(terminal)[3] & termios.ICANON
    except (OSError, termios.error):
        return True
    # With `--prompt` it also reads single keys, to notice Ctrl+C.
    return bool(reads_whole_lines) or any(map(_WITH_PROMPT.search, _commands_of_our_job()))


def _commands_of_our_job() -> list[str]:
    """List the command lines in this process group, which a hook shares with the client."""
    if not files.on_path("ps"):
        return []
    command = ["ps", "-A", "-ww", "-o", "pgid=", "-o", "args="]
    listed = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    return [line for line in listed.splitlines() if line.split()[:1] == [str(os.getpgrp())]]
