"""Checks that each client's shell starts isdlc, without running a script that is not ours."""

import os
import shutil
from collections.abc import Iterator

from isdlc_cache import __version__
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.formats.text import one_line
from isdlc_cache.project import interpreter, launchers, program
from isdlc_cache.system import files, processes
from isdlc_installer import packaged_files, reach
from isdlc_installer.receipt import Receipt, fingerprint
from isdlc_installer.target import Target


def check(target: Target, setup: Setup, receipt: Receipt) -> Iterator[Finding]:
    """Start isdlc as each client's hooks will, which also tests the recorded interpreter."""
    yield from reach.obstacles(setup, receipt, may_write=True)
    if finding := reason_not_to_run(target, setup):
        yield finding
        return
    for script in launchers.EVERY_SCRIPT:
        if script in receipt.files and not _content(target, script):
            yield Finding("error", "launcher", f"{script} is missing.", setup.update_remedy)
    if reach.in_powershell(setup, receipt.clients) and (found := shutil.which(program.PERSON)):
        started = Finding("ok", "shell", f"PowerShell starts isdlc {__version__} as {found}.")
        remedy = "Put this installation first on PATH."
        yield _wrong_start(target, found, [found, "--version"], remedy) or started
    shell = reach.sh_program(receipt.clients) if setup.runtime == "sh" else shutil.which("node")
    if shell:
        yield _try_launcher(target, setup, shell)


def reason_not_to_run(target: Target, setup: Setup) -> Finding | None:
    """Return a finding if a launcher is missing, or could run code that is not ours."""
    name, remedy = launchers.SCRIPTS[setup.runtime], setup.update_remedy
    if launchers.MARK not in _content(target, name):
        return Finding("error", "launcher", f"{name} is missing or was replaced.", remedy)
    # A clone can bring a record beside the launcher.
    for record in filter(os.path.isfile, interpreter.fallback_paths(setup.root)):
        if not _paths_in(files.read_bytes(record)) <= _paths_in(interpreter.record()):
            message = f"{name} does not start isdlc as it is installed here, so it was not run."
            return Finding("error", "launcher", message, remedy)
    shipped = fingerprint(packaged_files.launcher(setup.runtime))
    for script in dict.fromkeys(launchers.script(setup.runtime, c) for c in table.CLIENTS):
        data = _content(target, script)
        if data and fingerprint(data) != shipped:
            message = f"{script} is not this release's launcher, so it was not run."
            remedy += " If you have edited the launcher, delete it first."
            return Finding("warning", "launcher", message, remedy)
    return None


def _try_launcher(target: Target, setup: Setup, shell: str) -> Finding:
    name, remedy = launchers.SCRIPTS[setup.runtime], setup.update_remedy
    command = [shell, (target.root / name).as_posix(), "cli", "--version"]
    if finding := _wrong_start(target, name, command, remedy):
        return finding
    for record in [*interpreter.fallback_paths(setup.root), interpreter.path(setup.root)]:
        if lines := interpreter.read(record):
            return Finding("ok", "launcher", f"{name} starts isdlc {__version__} with {lines[0]}.")
    message = "It works, but no interpreter is recorded here, so it has to search for one."
    return Finding("warning", "launcher", message, remedy)


def _wrong_start(target: Target, name: str, command: list[str], remedy: str) -> Finding | None:
    result = processes.run(command, cwd=target.root, timeout=30)
    said = one_line((result.stdout or result.stderr).decode(errors="replace"))[:200]
    if result.returncode or not said.startswith("isdlc "):
        return Finding("error", "launcher", f"{name} does not start isdlc: {said}", remedy)
    if said != f"isdlc {__version__}":
        return Finding("warning", "launcher", f"It starts {said}; this is {__version__}.", remedy)
    return None


def _content(target: Target, name: str) -> bytes:
    path = target.root / name
    return files.read_bytes(path) if path.is_file() else b""


def _paths_in(record: bytes) -> set[str]:
    """Return the paths that a record names. An empty one is kept: it means the working folder."""
    return set(os.pathsep.join(interpreter.values(record)).split(os.pathsep))
