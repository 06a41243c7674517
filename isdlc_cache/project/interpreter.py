"""Start this same installation again, whatever PATH and the working folder are."""

import os
import sys
from importlib.util import find_spec

from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import signing
from isdlc_cache.system import files

PROJECT_RECORD = ".isdlc/local/interpreter"
USER_RECORD = ".claude/isdlc/interpreter"

_HEADER = "isdlc-interpreter 2"
_PACKAGES = ("isdlc_cache", "isdlc_installer", "isdlc_hooks", "yaml", "webencodings")


def command(*arguments: str) -> list[str]:
    """Return the command line that runs `isdlc ARGUMENT…`."""
    return [sys.executable, "-I", "-S", _bootstrap(), _search_path(), *arguments]


def record(*, user: bool = False) -> bytes:
    """Return the file that tells the launchers which Python to run, with one value a line.

    A project's record ends with this user's token, since a clone could bring one too.
    """
    hooks = os.path.join(_home_of("isdlc_hooks"), "isdlc_hooks")
    lines = [_HEADER, sys.executable, _bootstrap(), _search_path(), hooks]
    if not user:
        lines.append(signing.token())
    return os.fsencode("".join(f"{line}\n" for line in lines))


def is_recorded(root: str) -> bool:
    """Check that this user wrote the project's record, and that its Python still exists."""
    try:
        lines = os.fsdecode(files.read_bytes(os.path.join(root, PROJECT_RECORD))).split("\n")
    except IsdlcError:
        return False
    return len(lines) > 5 and lines[5] == signing.token() and os.path.exists(lines[1])


def _bootstrap() -> str:
    return os.path.join(_home_of("isdlc_cache"), "isdlc_cache", "bootstrap.py")


def _search_path() -> str:
    # The launchers skip `site`, which is slow and would hide a `--user` install under `-I`.
    sites = (folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages")))
    folders = [*map(_home_of, _PACKAGES), *sites]
    return os.pathsep.join(dict.fromkeys(filter(None, folders)))


def _home_of(package: str) -> str:
    spec = find_spec(package)
    return os.path.dirname(os.path.dirname(spec.origin)) if spec and spec.origin else ""
