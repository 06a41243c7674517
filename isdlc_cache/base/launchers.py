"""Start this same installation again: through the sh or Node launcher, or directly."""

import contextlib
import os
import sys
from importlib.util import find_spec

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError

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
_PACKAGES = ("isdlc_cache", "isdlc_installer", "isdlc_hooks", "yaml", "msgspec")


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


_HEADER = "isdlc-interpreter 3"
# A folder beside each launcher, and so as safe as that, for when the home cannot be written.
_FALLBACK_FOLDER = "isdlc.local"


def record() -> bytes:
    """Return the record of this installation."""
    lines = [_HEADER, sys.executable, bootstrap(), search_path(), _scripts()]
    return os.fsencode("".join(f"{line}\n" for line in lines))


def path(root: str) -> str:
    """Return where the home folder keeps this project's record."""
    drive, folders = os.path.splitdrive(os.path.realpath(root))
    # This is how Git Bash spells a drive: `C:\work` is `/c/work`.
    place = f"{drive.removesuffix(':').lower()}{folders}".lstrip("\\/")
    return os.path.join(state_folder(), "projects", place, ".interpreter")


def finder() -> str:
    """Return the script with which Claude Code's hooks find a project from a subfolder."""
    return os.path.join(state_folder(), FINDER)


def fallback_paths(root: str) -> list[str]:
    """Return the record's place beside each folder of launchers that the project has."""
    found = []
    for script in EVERY_SCRIPT:
        if os.path.isfile(os.path.join(root, script)):
            found.append(
                os.path.join(root, os.path.dirname(script), _FALLBACK_FOLDER, "interpreter")
            )
    return found


def values(data: bytes) -> list[str]:
    """Return a record's Python, entry point, search path and folder of shortcuts."""
    return [*os.fsdecode(data).split("\n"), "", "", "", ""][1:5]


def read(record_path: str) -> list[str]:
    """Return the values of a record, or [] if it is missing or its installation is gone."""
    try:
        lines = values(files.read_bytes(record_path))
    except IsdlcError:
        return []
    return lines if all(map(os.path.exists, lines[:2])) else []


def paths_inside(root: str, lines: list[str]) -> list[str]:
    """Return those of a record's paths that lie in the project, where a sandbox can write."""
    inside: list[str] = []
    if root == os.path.expanduser("~"):
        # This is the install for every project.
        return inside
    for named in os.pathsep.join(lines).split(os.pathsep):
        # A virtual environment's Python is a link to elsewhere, so its folder counts too.
        if named and any(files.is_inside(p, root) for p in (named, os.path.dirname(named))):
            inside.append(named)
    return inside


def save(root: str) -> None:
    """Record this installation for a project, in the home folder if that can be written."""
    if _save_in_home(root):
        _remove_fallbacks(root)
        return
    for fallback in fallback_paths(root):
        # A sandbox protects this folder too. `doctor` reports a missing record.
        with contextlib.suppress(OSError, IsdlcError):
            _write(os.path.join(os.path.dirname(fallback), ".gitignore"), b"*\n", root)
            _write(fallback, record(), root)


def save_if_missing(root: str) -> None:
    """Record this installation for a fresh clone, so that its launcher need not search again."""
    # Only the user, by running `init` or `update`, may choose an installation in the project.
    if not read(path(root)) and not paths_inside(root, values(record())):
        with contextlib.suppress(OSError, IsdlcError):
            _write(path(root), record(), state_folder())
            _write_finder()


def remove(root: str) -> None:
    _remove_fallbacks(root)
    with contextlib.suppress(OSError):
        files.remove(path(root))
        os.removedirs(os.path.dirname(path(root)))
        if not os.path.exists(os.path.join(state_folder(), "projects")):
            # That was this user's last install.
            files.remove(os.path.join(state_folder(), "interpreter"))
            files.remove(finder())


def _save_in_home(root: str) -> bool:
    # Without HOME, sh cannot find the home folder.
    if os.name != "nt" and not os.environ.get("HOME"):
        return False
    try:
        _write(path(root), record(), state_folder())
        _write_finder()
    except (OSError, IsdlcError):
        return False
    if not paths_inside(root, values(record())):
        # This one serves a project that has no record, such as a fresh clone.
        with contextlib.suppress(OSError, IsdlcError):
            _write(os.path.join(state_folder(), "interpreter"), record(), state_folder())
    return True


def _remove_fallbacks(root: str) -> None:
    for fallback in fallback_paths(root):
        folder = os.path.dirname(fallback)
        if os.path.isdir(folder) and not os.path.islink(folder) and files.is_inside(folder, root):
            files.remove(fallback)
            files.remove(os.path.join(folder, ".gitignore"))
            with contextlib.suppress(OSError):
                os.rmdir(folder)


def _write_finder() -> None:
    script = files.read_text(os.path.join(_scripts(), FINDER))
    _write(finder(), script.encode(), state_folder())


def _scripts() -> str:
    return os.path.join(home_of("isdlc_hooks"), "isdlc_hooks")


def state_folder() -> str:
    return os.path.join(os.path.expanduser("~"), STATE_FOLDER)


def _write(record_path: str, data: bytes, inside: str) -> None:
    # In a sandbox the home is read-only, which is no failure if the record is right already.
    if not os.path.isfile(record_path) or files.read_bytes(record_path) != data:
        files.write_atomic(record_path, data, inside=inside, follow_link=False)
