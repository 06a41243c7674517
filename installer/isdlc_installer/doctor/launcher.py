"""Checks that the launcher starts this program."""

import os
import shutil

from isdlc_cache import __version__, files, launchers, processes
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.text import one_line
from isdlc_installer import payload
from isdlc_installer.target import Target


def check(target: Target, setup: Setup) -> Finding:
    """Starts it for real, which also tries the recorded interpreter."""
    name, remedy = launchers.SCRIPTS[setup.runtime], setup.update_remedy
    path = target.root / name
    if not path.is_file() or payload.LAUNCHER_MARK not in files.read_bytes(path):
        return Finding("error", "launcher", f"{name} is missing or was replaced.", remedy)
    if not shutil.which(setup.runtime):
        other = payload.other_runtime(setup.runtime)
        remedy = f"Install it, or run `isdlc init --hook-runtime {other}`."
        return Finding("error", "launcher", f"`{setup.runtime}` is not on PATH.", remedy)
    scope = ["--user"] if target.is_user else []
    command = [setup.runtime, str(path), *scope, "cli", "--version"]
    result = processes.run(command, cwd=target.root, timeout=30)
    said = one_line((result.stdout or result.stderr).decode(errors="replace"))[-200:]
    if result.returncode or not said.startswith("isdlc "):
        return Finding("error", "launcher", f"{name} does not start isdlc: {said}", remedy)
    if said != f"isdlc {__version__}":
        return Finding("warning", "launcher", f"It starts {said}; this is {__version__}.", remedy)
    python = _recorded_python(target)
    if not os.path.exists(python):
        message = "It works, but no interpreter is recorded here, so it has to search for one."
        return Finding("warning", "launcher", message, remedy)
    return Finding("ok", "launcher", f"{name} starts {said} with {python}.")


def _recorded_python(target: Target) -> str:
    if not target.interpreter.is_file():
        return ""
    lines = os.fsdecode(files.read_bytes(target.interpreter)).split("\n")
    return lines[1] if len(lines) > 1 else ""
