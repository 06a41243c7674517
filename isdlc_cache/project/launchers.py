"""Start this same installation again: through the sh or Node launcher, or directly."""

import os
import sys
from importlib.util import find_spec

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
# In the home folder. It is one place on every system, because the launchers read it too.
STATE_FOLDER = ".local/state/isdlc"
FINDER = "find-project.sh"
INSTALL = "uv tool install PATH-TO-ISDLC-SOURCE"

# What a conversation's first hook prints where isdlc is not installed, in each client's format.
# A project that has no context to miss has no such file.
NOTICE = ".isdlc/not-installed.txt"
COPILOT_NOTICE = ".isdlc/not-installed-copilot.txt"
_NOTICES = {
    "session-start": NOTICE,
    "SessionStart": NOTICE,
    "BeforeAgent": NOTICE,
    "sessionStart": COPILOT_NOTICE,
}
_PACKAGES = ("isdlc_cache", "isdlc_installer", "isdlc_hooks", "yaml", "webencodings")


def script(runtime: str, client: str = "") -> str:
    """Return the path of the launcher that this client runs."""
    return OWN_COPIES.get(client, SCRIPTS)[runtime]


def hook_command(runtime: str, arguments: str, *, user: bool = False) -> str:
    """Return the command of a hook of Claude Code, which is the same in a project's two files.

    The client runs identical commands once. `exit 0` covers a deleted launcher, for which `sh`
    exits 2, which means "block".
    """
    program, path = PROGRAMS[runtime], SCRIPTS[runtime]
    if user:
        arguments = f"--user {arguments}"
        in_sh = in_node = f'{program} "$HOME/{path}" {arguments}; exit 0'
    else:
        find = f'f=~/{STATE_FOLDER}/{FINDER}; [ -f "$f" ] && . "$f"'
        in_sh = f'{find}; {program} "$CLAUDE_PROJECT_DIR/{path}" {arguments}; exit 0'
        # The client fills in the form with braces for PowerShell.
        in_node = f'node "${{CLAUDE_PROJECT_DIR}}/{path}" {arguments}; exit 0'
    return for_both_shells(in_sh, in_node if runtime == "node" else powershell_command(arguments))


def for_both_shells(in_sh: str, in_powershell: str) -> str:
    """Make a command of two lines, of which sh runs the first and PowerShell the second.

    To sh, `''#` is a word, and the line goes on to its `exit`. To PowerShell, `#` starts a comment.
    """
    return f"set isdlc ''#; {in_sh}\n{in_powershell}"


def powershell_command(arguments: str, go_to_root: str = "") -> str:
    """Return a hook's command for PowerShell, whose execution policy may forbid a script file.

    It has no `$`, because Gemini CLI replaces variables in its settings.
    """
    if_missing = ""
    if notice := _NOTICES.get(arguments.rpartition(" ")[2]):
        if_missing = f" {go_to_root}Get-Content {notice} -ErrorAction Ignore "
    return f"try {{ isdlc-cache hook {arguments} }} catch {{{if_missing}}}; exit 0"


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
