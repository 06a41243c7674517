"""Checks that each client's shell starts isdlc, without running a script that is not ours."""

import os
import shutil
from collections.abc import Iterator

from isdlc_cache import __version__
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.formats.text import one_line
from isdlc_cache.project import interpreter, launchers
from isdlc_cache.system import files, processes
from isdlc_installer import packaged_files, reach
from isdlc_installer.receipt import Receipt, fingerprint
from isdlc_installer.target import Target

# The fingerprints of earlier launchers. Those of 0.1.0 run whatever the project's record names.
_FIRST_RELEASE = ("a8362f2360d95778a89a9fd1ff0a9bb8", "9f2df0d4a061e2967de1b34d23e7488e")
_SECOND_RELEASE = ("8dcdb31512d6c3e4d9a88afd7f29982c", "4866a532e83703f2fed04b3b9c3e9b12")


def check(target: Target, setup: Setup, receipt: Receipt) -> Iterator[Finding]:
    """Start isdlc as each client's hooks will, which also tests the recorded interpreter."""
    yield from reach.obstacles(setup, receipt, may_write=True)
    if finding := reason_not_to_run(target, setup):
        yield finding
        return
    for script in launchers.EVERY_SCRIPT:
        if script in receipt.files and not _content(target, script):
            yield Finding("error", "launcher", f"{script} is missing.", setup.update_remedy)
    uses_powershell = reach.in_powershell(setup, receipt.clients)
    if uses_powershell and _is_earlier(target, setup):
        message = "The hooks are an earlier release's, which PowerShell cannot run without sh."
        yield Finding("error", "shell", message, setup.update_remedy)
    elif uses_powershell and (found := shutil.which("isdlc-cache")):
        started = Finding("ok", "shell", f"PowerShell starts isdlc {__version__} as {found}.")
        remedy = "Put this installation first on PATH."
        yield _wrong_start(target, found, [found, "--version"], remedy) or started
    program = reach.sh_program(receipt.clients) if setup.runtime == "sh" else shutil.which("node")
    if program:
        yield _try_launcher(target, setup, program)


def reason_not_to_run(target: Target, setup: Setup) -> Finding | None:
    """Return a finding if a launcher is missing, or could run code that is not ours."""
    name, remedy = launchers.SCRIPTS[setup.runtime], setup.update_remedy
    if launchers.MARK not in _content(target, name):
        return Finding("error", "launcher", f"{name} is missing or was replaced.", remedy)
    if not _runs_only_us(target, fingerprint(_content(target, name))):
        message = f"{name} does not start isdlc as it is installed here, so it was not run."
        return Finding("error", "launcher", message, remedy)
    shipped = fingerprint(packaged_files.launcher(setup.runtime))
    for script in dict.fromkeys(launchers.script(setup.runtime, c) for c in table.CLIENTS):
        data = _content(target, script)
        earlier = (*_FIRST_RELEASE, *_SECOND_RELEASE) if script == name else ()
        if data and fingerprint(data) not in (shipped, *earlier):
            message = f"{script} is not the launcher that we ship, so it was not run."
            return Finding("warning", "launcher", message, f"Read it, then delete it. {remedy}")
    return None


def _try_launcher(target: Target, setup: Setup, program: str) -> Finding:
    name, remedy = launchers.SCRIPTS[setup.runtime], setup.update_remedy
    scope = ["--user"] if target.is_user else []
    command = [program, (target.root / name).as_posix(), *scope, "cli", "--version"]
    if finding := _wrong_start(target, name, command, remedy):
        return finding
    if _is_earlier(target, setup):
        message = "It works, but it is an earlier release's, which a sandboxed command can mislead."
        return Finding("warning", "launcher", message, remedy)
    records = [str(target.root / launchers.USER_RECORD)]
    if not target.is_user:
        records = [*interpreter.fallback_paths(setup.root), interpreter.path(setup.root)]
    for record in records:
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


def _is_earlier(target: Target, setup: Setup) -> bool:
    launcher = _content(target, launchers.SCRIPTS[setup.runtime])
    return fingerprint(launcher) in (*_FIRST_RELEASE, *_SECOND_RELEASE)


def _content(target: Target, name: str) -> bytes:
    path = target.root / name
    return files.read_bytes(path) if path.is_file() else b""


def _runs_only_us(target: Target, launcher: str) -> bool:
    """Check each record in the project that this launcher may read, as a clone can bring one."""
    if target.is_user:
        return True
    records = interpreter.fallback_paths(str(target.root))
    if launcher in _FIRST_RELEASE:
        records = [str(target.root / interpreter.EARLIER_RECORD)]
        # A worktree would borrow another checkout's record.
        if not os.path.isfile(records[0]) and (target.root / ".git").is_file():
            return False
    ours = _paths(interpreter.values(interpreter.record()))
    for record in filter(os.path.isfile, records):
        if not _paths(interpreter.values(files.read_bytes(record))) <= ours:
            return False
    return True


def _paths(lines: list[str]) -> set[str]:
    """Split the lines into paths. An empty entry is kept, since it means the working folder."""
    return set(os.pathsep.join(lines).split(os.pathsep))
