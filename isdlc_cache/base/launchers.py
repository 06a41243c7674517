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
_NOTICES = dict.fromkeys(("session-start", "SessionStart", "BeforeAgent"), NOTICE)
_NOTICES["sessionStart"] = COPILOT_NOTICE
_PACKAGES = ("isdlc_cache", "isdlc_installer", "isdlc_hooks", "yaml", "msgspec")


def script(runtime: str, client: str = "") -> str:
    """Return the path of the launcher that this client runs."""
    return OWN_COPIES.get(client, SCRIPTS)[runtime]


def shipped(script: str) -> bytes:
    """Return this release's version of the script at this path."""
    name = os.path.basename(script)
    return files.read_text(os.path.join(_folder_of("isdlc_hooks"), name)).encode()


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
    # We skip `site`, which is slow and would hide a `--user` install under `-I`.
    folders = [os.path.dirname(_folder_of(package)) for package in _PACKAGES]
    folders += [one for one in sys.path if one.endswith(("site-packages", "dist-packages"))]
    search_path = os.pathsep.join(dict.fromkeys(filter(None, folders)))
    entry = os.path.join(_folder_of("isdlc_cache"), "bootstrap.py")
    return [sys.executable, "-I", "-S", entry, search_path, *arguments]


def record() -> bytes:
    """Return the record that launchers read: a Python, its arguments and our folder of scripts."""
    python, _, _, entry, folders = python_command()
    lines = ["isdlc-interpreter 3", python, entry, folders, _folder_of("isdlc_hooks"), ""]
    return os.fsencode("\n".join(lines))


def paths_in(data: bytes) -> set[str]:
    """Return the paths that a record names. An empty one is kept: it means the working folder."""
    values = [*os.fsdecode(data).split("\n"), "", "", "", ""][1:5]
    return set(os.pathsep.join(values).split(os.pathsep))


def paths_inside(root: str) -> list[str]:
    """Return this installation's paths that lie in the project, where a sandbox can write."""
    inside = []
    for named in sorted(paths_in(record())):
        # A virtual environment's Python is a link to elsewhere, so its folder counts too.
        if files.is_inside(named, root) or files.is_inside(os.path.dirname(named), root):
            inside.append(named)
    # The home folder is the root of the install for every project.
    return [] if root == os.path.expanduser("~") else inside


def state_folder() -> str:
    return os.path.join(os.path.expanduser("~"), STATE_FOLDER)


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
    """Return the record's places for a read-only home: beside each launcher, and as safe as it."""
    scripts = filter(os.path.isfile, (os.path.join(root, name) for name in EVERY_SCRIPT))
    return [os.path.join(os.path.dirname(one), "isdlc.local", "interpreter") for one in scripts]


def save(root: str) -> None:
    """Record this installation for a project, in the home folder if that can be written."""
    # Without HOME, sh cannot find the home folder.
    if (os.name == "nt" or os.environ.get("HOME")) and _save_in_home(root):
        _remove_fallbacks(root)
        if not paths_inside(root):
            # This one serves a project that has no record, such as a fresh clone.
            _write(os.path.join(state_folder(), "interpreter"), record(), state_folder())
        return
    for fallback in fallback_paths(root):
        _write(os.path.join(os.path.dirname(fallback), ".gitignore"), b"*\n", root)
        _write(fallback, record(), root)


def save_if_missing(root: str) -> None:
    """Record this installation for a fresh clone, so that its launcher need not search again."""
    # Only the user, by running `init` or `update`, may choose an installation in the project.
    if not os.path.isfile(path(root)) and not paths_inside(root):
        _save_in_home(root)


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
    home = state_folder()
    return _write(path(root), record(), home) and _write(finder(), shipped(FINDER), home)


def _remove_fallbacks(root: str) -> None:
    for fallback in fallback_paths(root):
        folder = os.path.dirname(fallback)
        if not os.path.islink(folder) and files.is_inside(folder, root):
            with contextlib.suppress(OSError):
                files.remove(fallback)
                files.remove(os.path.join(folder, ".gitignore"))
                os.rmdir(folder)


def _write(file: str, data: bytes, inside: str) -> bool:
    """Return whether the file has this content. A sandbox may keep us from writing it."""
    with contextlib.suppress(OSError, IsdlcError):
        if not os.path.isfile(file) or files.read_bytes(file) != data:
            files.write_atomic(file, data, inside=inside, follow_link=False)
        return True
    return False


def _folder_of(package: str) -> str:
    spec = find_spec(package)
    return os.path.dirname(spec.origin) if spec and spec.origin else ""
