"""Start this same installation again: through the sh or Node launcher, or directly."""

import contextlib
import json
import os
import sys
from importlib.util import find_spec

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile

SCRIPTS = {
    "sh": ".claude/hooks/session-hooks.sh",
    "node": ".claude/hooks/inject-session-cache.cjs",
}
# Codex's sandbox can write to `.claude/` and not to `.codex/`, so its hooks run a copy from there.
OWN_COPIES = {"codex": {name: path.replace(".claude", ".codex") for name, path in SCRIPTS.items()}}
EVERY_SCRIPT = [path for paths in (SCRIPTS, *OWN_COPIES.values()) for path in paths.values()]
# A bare `sh` would be looked up on PATH, which may list a folder inside the project.
PROGRAMS = {"sh": "/bin/sh", "node": "node"}
# Both launchers contain this text, which tells them from another tool's script.
MARK = b"isdlc launcher:"
SETTINGS_FILES = {"project": ".claude/settings.json", "local": ".claude/settings.local.json"}
USER_RECORD = ".claude/isdlc/interpreter"
INSTALL = "uv tool install PATH-TO-ISDLC-SOURCE"

# What the launchers also say where isdlc is not installed. PowerShell has no launcher to say it.
_NOT_ON_PATH = (
    "isdlc: no installation found on PATH. It is not on PyPI: get its source folder from whoever"
    f" set up this project, run `{INSTALL}`, then `isdlc-cache update` here."
)
FILES_TO_READ = (
    *("docs/isdlc/constitution.md", ".isdlc/constitution.md", "CONSTITUTION.md"),
    *("docs/constitution.md", ".specify/memory/constitution.md", ".kiro/steering", "memory-bank"),
    *("agent-os/standards", ".planning/PROJECT.md", "session-context/CLAUDE-soul-purpose.md"),
)
_PACKAGES = ("isdlc_cache", "isdlc_installer", "isdlc_hooks", "yaml", "webencodings")


def script(runtime: str, client: str = "") -> str:
    """Return the path of the launcher that this client runs."""
    return OWN_COPIES.get(client, SCRIPTS)[runtime]


def hook_command(runtime: str, arguments: str, *, user: bool = False) -> str:
    """Return a hook's command. It is the same in each scope, so the client runs it only once."""
    line = f"{PROGRAMS[runtime]} {_claude_words(runtime, arguments, user)}"
    return for_any_shell(runtime, line, f"--user {arguments}" if user else arguments)


def earlier_hook_command(runtime: str, arguments: str) -> str:
    """Return the command that 0.1.0 and 0.2.0 registered, which works until `update`."""
    return f"{runtime} {_claude_words(runtime, arguments, False)}"


def _claude_words(runtime: str, arguments: str, user: bool) -> str:
    # `exit 0` covers a deleted launcher, for which `sh` exits 2: "block" to the client.
    # The braces are the form that the client also fills in for PowerShell.
    if user:
        return f'"$HOME/{SCRIPTS[runtime]}" --user {arguments}; exit 0'
    return f'"${{CLAUDE_PROJECT_DIR}}/{SCRIPTS[runtime]}" {arguments}; exit 0'


def for_any_shell(runtime: str, line: str, arguments: str) -> str:
    """Make a command of two lines, of which sh runs the first and PowerShell the second.

    To sh, `''#` is a word, and the line goes on to its `exit`. To PowerShell, `#` starts a comment.
    """
    if runtime == "node":
        return line
    return f"set isdlc ''#; {line}\n{powershell_command(arguments)}"


def powershell_command(arguments: str) -> str:
    """Return a hook's command for PowerShell, whose execution policy may forbid a script file.

    It has no `$`, because Gemini CLI replaces variables in its settings.
    """
    notice = (
        "# isdlc notice\nThe static context of this project was not sent. Before you work, read"
        f" those of these files that exist in its root: {', '.join(FILES_TO_READ)}."
    )
    hook, if_missing = arguments.rpartition(" ")[2], ""
    if hook in ("session-start", "SessionStart", "BeforeAgent"):
        context = {"hookEventName": "SessionStart", "additionalContext": notice}
        output = {"systemMessage": _NOT_ON_PATH, "hookSpecificOutput": context}
        if_missing = f" '{json.dumps(output)}' "
    elif hook == "sessionStart":
        progress = json.dumps({"type": "progress", "message": _NOT_ON_PATH})
        if_missing = f" '{progress}'; '{json.dumps({'additionalContext': notice})}' "
    return f"try {{ isdlc-cache hook {arguments} }} catch {{{if_missing}}}; exit 0"


def cli_command(runtime: str, *, user: bool = False, client: str = "") -> str:
    """Return the command with which the model runs isdlc, whichever `isdlc` is on PATH."""
    if user:
        return f"{runtime} ~/{SCRIPTS[runtime]} --user cli"
    return f"{runtime} {script(runtime, client)} cli"


def installed_cli(receipt: str, *, user: bool = False, client: str = "") -> str:
    """Return `cli_command` for the install that this receipt records, or else "isdlc"."""
    with contextlib.suppress(IsdlcError):
        fields = jsonfile.read_object(receipt)
        if (runtime := str(fields.get("runtime"))) in SCRIPTS:
            # An earlier release installed no copy for the client.
            has_copy = script(runtime, client) in jsonfile.members(fields, "files")
            return cli_command(runtime, user=user, client=client if has_copy else "")
    return "isdlc"


def python_command(*arguments: str) -> list[str]:
    """Return the command line that runs `isdlc ARGUMENT…`."""
    return [sys.executable, "-I", "-S", bootstrap(), search_path(), *arguments]


def bootstrap() -> str:
    return os.path.join(home_of("isdlc_cache"), "isdlc_cache", "bootstrap.py")


def search_path() -> str:
    # The launchers skip `site`, which is slow and would hide a `--user` install under `-I`.
    sites = (folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages")))
    folders = [*map(home_of, _PACKAGES), *sites]
    return os.pathsep.join(dict.fromkeys(filter(None, folders)))


def home_of(package: str) -> str:
    spec = find_spec(package)
    return os.path.dirname(os.path.dirname(spec.origin)) if spec and spec.origin else ""
