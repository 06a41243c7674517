"""The two launchers: where they live, and the commands that go through them."""

import os
import re

from isdlc_cache import files
from isdlc_cache.errors import IsdlcError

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


def registered(root: str) -> dict[str, str]:
    """The runtime of each hook that the project registers, by its arguments (`part 3`)."""
    hooks = {}
    for name in SETTINGS_FILES.values():
        try:
            text = files.read_text(os.path.join(root, name))
        except IsdlcError:
            continue
        for runtime, script in SCRIPTS.items():
            for arguments in re.findall(re.escape(script) + r'\\" ([\w -]+); exit 0', text):
                hooks[arguments] = runtime
    return hooks


def count_parts(hooks: dict[str, str]) -> int:
    """How many parts are registered without a gap."""
    count = 0
    while f"part {count + 1}" in hooks:
        count += 1
    return count
