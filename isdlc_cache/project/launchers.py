"""The paths of the sh and Node launchers, and the commands that go through them."""

import contextlib

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile

SCRIPTS = {
    "sh": ".claude/hooks/session-hooks.sh",
    "node": ".claude/hooks/inject-session-cache.cjs",
}
# Both launchers contain this text, which tells them from another tool's script.
MARK = b"isdlc launcher:"
SETTINGS_FILES = {"project": ".claude/settings.json", "local": ".claude/settings.local.json"}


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
