"""Name this program in messages. iSDLC has an `isdlc` command too, which would undo our hooks."""

import os
import shlex
import sys

from isdlc_cache.system.files import on_path

# The name that is always ours.
BY_NAME = "isdlc-cache"

_OURS = b"isdlc_cache"


def name() -> str:
    if os.path.basename(sys.argv[0]) == "isdlc-cache" and on_path("isdlc-cache"):
        return "isdlc-cache"
    first = on_path("isdlc")
    if not first or _is_ours(first):
        return "isdlc"
    if on_path("isdlc-cache"):
        return "isdlc-cache"
    beside_python = os.path.join(os.path.dirname(sys.executable), "isdlc-cache")
    if os.path.isfile(beside_python):
        return shlex.quote(beside_python)
    return f"{shlex.quote(sys.executable)} -m isdlc_cache"


def for_model(launcher: str, *, prefers_name: bool) -> str:
    """Choose how the model runs isdlc: by its name, or through the launcher, which needs no PATH.

    Windows may have no `sh` to run the launcher with.
    """
    if (prefers_name or not on_path(launcher.partition(" ")[0])) and on_path(BY_NAME):
        return BY_NAME
    return launcher


def in_remedies(message: str) -> str:
    """Rewrite each `isdlc …` command in `message` so that it runs this program."""
    return message.replace("`isdlc ", f"`{name()} ") if "`isdlc " in message else message


def _is_ours(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return _OURS in file.read(4_096)
    except OSError:
        return False
