"""The record that tells the launchers which Python to run, with one value a line.

Hooks run outside the client's sandbox, so the record is kept in the home folder, where a sandboxed
command cannot write. Each project has its own, under the project's path.
"""

import contextlib
import os
import sys

from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import launchers
from isdlc_cache.system import files

_HEADER = "isdlc-interpreter 3"
# A folder beside each launcher, and so as safe as that, for when the home cannot be written.
_FALLBACK_FOLDER = "isdlc.local"


def record() -> bytes:
    """Return the record of this installation."""
    lines = [_HEADER, sys.executable, launchers.bootstrap(), launchers.search_path(), _scripts()]
    return os.fsencode("".join(f"{line}\n" for line in lines))


def path(root: str) -> str:
    """Return where the home folder keeps this project's record."""
    drive, folders = os.path.splitdrive(os.path.realpath(root))
    # This is how Git Bash spells a drive: `C:\work` is `/c/work`.
    place = f"{drive.removesuffix(':').lower()}{folders}".lstrip("\\/")
    return os.path.join(_state_folder(), "projects", place, ".interpreter")


def finder() -> str:
    """Return the script with which Claude Code's hooks find a project from a subfolder."""
    return os.path.join(_state_folder(), launchers.FINDER)


def fallback_paths(root: str) -> list[str]:
    """Return the record's place beside each folder of launchers that the project has."""
    found = []
    for script in launchers.EVERY_SCRIPT:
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
            _write(path(root), record(), _state_folder())
            _write_finder()


def remove(root: str) -> None:
    _remove_fallbacks(root)
    with contextlib.suppress(OSError):
        files.remove(path(root))
        os.removedirs(os.path.dirname(path(root)))
        if not os.path.exists(os.path.join(_state_folder(), "projects")):
            # That was this user's last install.
            files.remove(os.path.join(_state_folder(), "interpreter"))
            files.remove(finder())


def _save_in_home(root: str) -> bool:
    # Without HOME, sh cannot find the home folder.
    if os.name != "nt" and not os.environ.get("HOME"):
        return False
    try:
        _write(path(root), record(), _state_folder())
        _write_finder()
    except (OSError, IsdlcError):
        return False
    if not paths_inside(root, values(record())):
        # This one serves a project that has no record, such as a fresh clone.
        with contextlib.suppress(OSError, IsdlcError):
            _write(os.path.join(_state_folder(), "interpreter"), record(), _state_folder())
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
    script = files.read_text(os.path.join(_scripts(), launchers.FINDER))
    _write(finder(), script.encode(), _state_folder())


def _scripts() -> str:
    return os.path.join(launchers.home_of("isdlc_hooks"), "isdlc_hooks")


def _state_folder() -> str:
    return os.path.join(os.path.expanduser("~"), launchers.STATE_FOLDER)


def _write(record_path: str, data: bytes, inside: str) -> None:
    # In a sandbox the home is read-only, which is no failure if the record is right already.
    if not os.path.isfile(record_path) or files.read_bytes(record_path) != data:
        files.write_atomic(record_path, data, inside=inside, follow_link=False)
