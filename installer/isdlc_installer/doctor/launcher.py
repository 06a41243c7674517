"""Checks that the launcher starts this program, without running a script that is not ours."""

import os
import shutil

from isdlc_cache import __version__
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.formats.text import one_line
from isdlc_cache.project import launchers
from isdlc_cache.system import files, processes
from isdlc_installer import packaged_files
from isdlc_installer.receipt import fingerprint
from isdlc_installer.target import Target

# The fingerprints of 0.1.0's launchers, which run any interpreter that the record names.
_FIRST_RELEASE = ("a8362f2360d95778a89a9fd1ff0a9bb8", "9f2df0d4a061e2967de1b34d23e7488e")


def reason_not_to_run(target: Target, setup: Setup) -> Finding | None:
    """Return a finding if the launcher is missing, or could run code that is not ours."""
    name, remedy = launchers.SCRIPTS[setup.runtime], setup.update_remedy
    path = target.root / name
    data = files.read_bytes(path) if path.is_file() else b""
    if launchers.MARK not in data:
        return Finding("error", "launcher", f"{name} is missing or was replaced.", remedy)
    if fingerprint(data) in _FIRST_RELEASE:
        if not _records_only_us(target):
            message = f"{name} does not start isdlc as it is installed here, so it was not run."
            return Finding("error", "launcher", message, remedy)
    elif fingerprint(data) != fingerprint(packaged_files.launcher(setup.runtime)):
        message = f"{name} is not the launcher that we ship, so it was not run."
        return Finding("warning", "launcher", message, f"Read it, then delete it. {remedy}")
    return None


def check(target: Target, setup: Setup) -> Finding:
    """Run the launcher, which also tests the recorded interpreter."""
    if finding := reason_not_to_run(target, setup):
        return finding
    name, remedy = launchers.SCRIPTS[setup.runtime], setup.update_remedy
    if not shutil.which(setup.runtime):
        other = packaged_files.other_runtime(setup.runtime)
        remedy = f"Install it, or run `isdlc init --hook-runtime {other}`."
        return Finding("error", "launcher", f"`{setup.runtime}` is not on PATH.", remedy)
    scope = ["--user"] if target.is_user else []
    command = [setup.runtime, str(target.root / name), *scope, "cli", "--version"]
    result = processes.run(command, cwd=target.root, timeout=30)
    said = one_line((result.stdout or result.stderr).decode(errors="replace"))[-200:]
    if result.returncode or not said.startswith("isdlc "):
        return Finding("error", "launcher", f"{name} does not start isdlc: {said}", remedy)
    if said != f"isdlc {__version__}":
        return Finding("warning", "launcher", f"It starts {said}; this is {__version__}.", remedy)
    if fingerprint(files.read_bytes(target.root / name)) in _FIRST_RELEASE:
        return Finding("warning", "launcher", "It works, but it is the first release's.", remedy)
    lines = _record(target)
    if target.is_user:
        is_recorded = len(lines) > 1 and os.path.exists(lines[1])
    else:
        is_recorded = launchers.is_recorded(str(target.root))
    if not is_recorded:
        message = "It works, but no interpreter is recorded here, so it has to search for one."
        return Finding("warning", "launcher", message, remedy)
    return Finding("ok", "launcher", f"{name} starts {said} with {lines[1]}.")


def _record(target: Target) -> list[str]:
    if not target.interpreter.is_file():
        return []
    return os.fsdecode(files.read_bytes(target.interpreter)).split("\n")


def _records_only_us(target: Target) -> bool:
    """Check that the interpreter record names only this installation's files and folders."""
    lines = _record(target)
    if not lines:
        # A worktree would borrow another checkout's record.
        return not (target.root / ".git").is_file()
    ours = os.fsdecode(launchers.interpreter_record()).split("\n")
    return len(lines) > 4 and all(lines[1:5]) and _paths(lines[1:]) <= _paths(ours[1:])


def _paths(lines: list[str]) -> set[str]:
    """Split the lines into paths. An empty entry is kept, since it means the working folder."""
    return set(os.pathsep.join(filter(None, lines)).split(os.pathsep))
