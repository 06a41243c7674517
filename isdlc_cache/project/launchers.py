"""The two launchers: where they live, and the commands that go through them."""

import contextlib

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile

SCRIPTS = {
    "sh": ".claude/hooks/session-hooks.sh",
    "node": ".claude/hooks/inject-session-cache.cjs",
}
SETTINGS_FILES = {"project": ".claude/settings.json", "local": ".claude/settings.local.json"}


def hook_command(runtime: str, arguments: str, *, user: bool = False) -> str:
    """The same text in every scope of a project, because the client runs duplicates once.

    `exit 0` covers a deleted launcher, for which `sh` exits 2: "block" to the client.
    The braces are the form that the client also fills in for PowerShell.
    """
    if user:
        return f'{runtime} "$HOME/{SCRIPTS[runtime]}" --user {arguments}; exit 0'
    return f'{runtime} "${{CLAUDE_PROJECT_DIR}}/{SCRIPTS[runtime]}" {arguments}; exit 0'


def cli_command(runtime: str, *, user: bool = False) -> str:
    """How the model runs our commands, whichever `isdlc` is on PATH."""
    if user:
        return f"{runtime} ~/{SCRIPTS[runtime]} --user cli"
    return f"{runtime} {SCRIPTS[runtime]} cli"


def installed_cli(receipt: str, *, user: bool = False) -> str:
    """`cli_command` for the install that this receipt records, if there is one."""
    with contextlib.suppress(IsdlcError):
        runtime = str(jsonfile.read_object(receipt).get("runtime"))
        if runtime in SCRIPTS:
            return cli_command(runtime, user=user)
    return "isdlc"
