"""How to start this same installation again, whatever PATH and the working folder are."""

import os
import sys
from importlib.util import find_spec

PROJECT_RECORD = ".isdlc/local/interpreter"
USER_RECORD = ".claude/isdlc/interpreter"

_HEADER = "isdlc-interpreter 1"
_PACKAGES = ("isdlc_cache", "isdlc_installer", "isdlc_hooks", "yaml", "webencodings")


def command(*arguments: str) -> list[str]:
    """The command line for `isdlc ARGUMENT…`."""
    return [sys.executable, "-I", "-S", _bootstrap(), _search_path(), *arguments]


def record() -> bytes:
    """What the launchers read, one value a line."""
    hooks = os.path.join(_home_of("isdlc_hooks"), "isdlc_hooks")
    lines = (_HEADER, sys.executable, _bootstrap(), _search_path(), hooks)
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _bootstrap() -> str:
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "bootstrap.py")


def _search_path() -> str:
    # The launchers skip `site`, which is slow and would hide a `--user` install under `-I`.
    sites = (folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages")))
    folders = [*map(_home_of, _PACKAGES), *sites]
    return os.pathsep.join(dict.fromkeys(filter(None, folders)))


def _home_of(package: str) -> str:
    spec = find_spec(package)
    return os.path.dirname(os.path.dirname(spec.origin)) if spec and spec.origin else ""
