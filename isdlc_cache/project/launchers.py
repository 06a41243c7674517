"""Start this same installation again: through the sh or Node launcher, or directly."""

import contextlib
import os
import sys
from importlib.util import find_spec

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import signing
from isdlc_cache.system import files

SCRIPTS = {
    "sh": ".claude/hooks/session-hooks.sh",
    "node": ".claude/hooks/inject-session-cache.cjs",
}
# Both launchers contain this text, which tells them from another tool's script.
MARK = b"isdlc launcher:"
SETTINGS_FILES = {"project": ".claude/settings.json", "local": ".claude/settings.local.json"}
PROJECT_RECORD = ".isdlc/local/interpreter"
USER_RECORD = ".claude/isdlc/interpreter"

_HEADER = "isdlc-interpreter 2"
_PACKAGES = ("isdlc_cache", "isdlc_installer", "isdlc_hooks", "yaml", "webencodings")


def hook_command(runtime: str, arguments: str, *, user: bool = False) -> str:
    """Return a hook's command. It is the same in each scope, so the client runs it only once.

    `exit 0` covers a deleted launcher, for which `sh` exits 2: "block" to the client.
    The braces are the form that the client also fills in for PowerShell.
    """
    if user:
        return f'{runtime} "$HOME/{SCRIPTS[runtime]}" --user {arguments}; exit 0'
    return f'{runtime} "${{CLAUDE_PROJECT_DIR}}/{SCRIPTS[runtime]}" {arguments}; exit 0'


def cli_command(runtime: str, *, user: bool = False) -> str:
    """Return the command with which the model runs isdlc, whichever `isdlc` is on PATH."""
    if user:
        return f"{runtime} ~/{SCRIPTS[runtime]} --user cli"
    return f"{runtime} {SCRIPTS[runtime]} cli"


def installed_cli(receipt: str, *, user: bool = False) -> str:
    """Return `cli_command` for the install that this receipt records, or else "isdlc"."""
    with contextlib.suppress(IsdlcError):
        runtime = str(jsonfile.read_object(receipt).get("runtime"))
        if runtime in SCRIPTS:
            return cli_command(runtime, user=user)
    return "isdlc"


def python_command(*arguments: str) -> list[str]:
    """Return the command line that runs `isdlc ARGUMENT…`."""
    return [sys.executable, "-I", "-S", _bootstrap(), _search_path(), *arguments]


def interpreter_record(*, user: bool = False) -> bytes:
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
