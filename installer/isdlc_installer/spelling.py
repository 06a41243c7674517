"""Tells the model, in a command or a skill, how to run isdlc in its client and shell."""

import re

from isdlc_cache.clients.shared.decisions import sandbox_advice
from isdlc_cache.errors import IN_CODEX
from isdlc_cache.project import launchers
from isdlc_cache.project.program import BY_NAME


def for_claude(text: str, cli: str) -> str:
    """Fill in `{{shells}}`, and repeat each `allowed-tools` rule for the PowerShell tool."""
    rule = rf"(?m)^( *- )Bash\({re.escape(cli)} (.*)\)$"
    text = re.sub(rule, rf"\g<0>\n\1PowerShell({BY_NAME} \2)", text)
    return text.replace("{{shells}}", _powershell_advice(cli))


def for_skill(body: str, cli: str) -> str:
    """Rewrite a command's text for Codex, Gemini CLI and Copilot CLI.

    Gemini CLI distrusts the path of a script that a command has printed, and Codex's sandbox can
    rewrite Claude Code's launcher, so these clients run the program by its name.
    """
    body = re.sub(rf"\s*{re.escape(_powershell_advice(cli))}", "", body).replace(cli, BY_NAME)
    in_codex = launchers.cli_command(cli.partition(" ")[0], client="codex")
    return (
        f"{body}\n## Running isdlc\n\n"
        f"Run it as `{BY_NAME}`, even where another file names a launcher. If that is not found,\n"
        f"write `{cli}` in its place, or in Codex\n"
        f"`{in_codex}`.\n\n**In Codex only.** {sandbox_advice(IN_CODEX)}\n"
    )


def _powershell_advice(cli: str) -> str:
    return f"In PowerShell, write `{BY_NAME}` for `{cli}`, and pipe in any `<<` text."
