"""Run child processes so that they never outlive their time limit or this process."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.files import StrPath, locate_program

_WINDOWS = sys.platform == "win32"
# Words and quotes, with nothing for a shell to expand, redirect or chain.
_PLAIN_COMMAND = r"""(?!\w+=)(?:[\w@%+=:,./ \t-]|'[^']*'|"(?:[^"$`\\]|\\[^$`])*")+"""
_USUAL_GIT_FOLDERS = ("C:/Program Files/Git", "C:/Program Files (x86)/Git")
_GET_SH = "Install Git for Windows, which has one, or give one program with plain arguments."
# The guard reads the id of a process group, then waits for a second line. If its input ends
# first, this process has died, and the guard stops the group.
_GUARD = (
    "read -r group || exit; read -r line ||"
    ' { kill -s TERM -- "-$group" && sleep 2 && kill -s KILL -- "-$group"; }'
)
# These `Popen` arguments give a child its own process group. Each system ignores the other's.
_OWN_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
_UNATTENDED: dict[str, Any] = dict(_OWN_GROUP, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
# A shell exits with this when it cannot find a program.
_NOT_FOUND = 127


class ProcessTimeout(IsdlcError):
    """A child was stopped because its time ran out."""


@contextlib.contextmanager
def start(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[Any]"]:
    """Start a command in its own process group, and wait for it when the block ends.

    The group is stopped if the block raises, or if this process is killed, even by `kill -9`.
    `options` go to `Popen`. By default the child gets no input, and its output goes to a pipe.
    """
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **_OWN_GROUP, **options}
    command = for_this_system(command, options.get("cwd") or ".")
    with _guard() as watch, subprocess.Popen(command, **options) as child:
        try:
            watch(child.pid)
            yield child
            child.wait()
        except BaseException:
            end_group(child)
            raise


def run(
    command: Sequence[str],
    *,
    cwd: StrPath,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a command and return its output. Raise `ProcessTimeout` if its time runs out."""
    with start(command, cwd=cwd, env=env, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            stdout, stderr = child.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            cause = f"{os.path.basename(command[0])} was stopped after {timeout:g} seconds"
            raise ProcessTimeout(cause, remedy="Allow it more time.") from None
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)


def run_shell(
    script: str,
    show: Callable[[bytes], object],
    *,
    cwd: StrPath,
    env: Mapping[str, str],
    timeout: float,
) -> int | None:
    """Run a command for `sh`, and pass its output and errors to `show` as they arrive.

    Return its exit status, or None if its time ran out. Whatever it leaves running is stopped.
    """
    with contextlib.ExitStack() as stack:
        command = in_shell(script)
        try:
            child = stack.enter_context(start(command, cwd=cwd, env=env, stderr=subprocess.STDOUT))
        except IsdlcError as error:
            show(f"{error}\n".encode(errors="backslashreplace"))
            return _NOT_FOUND

        def relay() -> None:
            while child.stdout and not child.stdout.closed:
                if not (chunk := os.read(child.stdout.fileno(), 1 << 16)):
                    return
                show(chunk)

        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        try:
            return child.wait(timeout)
        except subprocess.TimeoutExpired:
            return None
        finally:
            # This is needed after an exit too: a server left behind would hold the pipe open.
            end_group(child)
            thread.join(2)


def detach(command: Sequence[str], *, cwd: StrPath, env: Mapping[str, str] | None = None) -> int:
    """Start a command that keeps running after this process ends, and return its id."""
    return subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, **_UNATTENDED).pid


def end_group(child: "subprocess.Popen[bytes]") -> None:
    """Ask a child's process group to stop, and kill it after at most two seconds."""
    signal_group(child.pid, force=False)
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(2)
    finally:
        signal_group(child.pid, force=True)
        child.wait()


def signal_group(leader: int, *, force: bool) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(leader)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL if force else signal.SIGTERM)


@contextlib.contextmanager
def _guard() -> Iterator[Callable[[int], object]]:
    """Start the guard, and yield the function that tells it which process group to watch."""
    if sys.platform == "win32":
        yield lambda leader: None
        return
    with subprocess.Popen(
        in_shell(_GUARD), cwd="/", env={"PATH": os.defpath}, stdin=subprocess.PIPE, **_UNATTENDED
    ) as guard:
        assert guard.stdin
        pipe = guard.stdin.fileno()
        try:
            yield lambda leader: os.write(pipe, b"%d\n" % leader)
        finally:
            # Two lines release the guard even if the command never started.
            guard.communicate(b"\n\n")


def in_shell(script: str) -> list[str]:
    """Return the command that runs a shell script."""
    return ["sh" if _WINDOWS else "/bin/sh", "-c", script]


def for_this_system(command: Sequence[str], folder: StrPath) -> Sequence[str]:
    """Return what `Popen` needs to start the command, or raise with why it cannot run here."""
    if not _WINDOWS:
        return command
    name, *arguments = command
    program = locate_program(name, folder)
    if name in ("sh", "bash", "/bin/sh", "/bin/bash"):
        # The `bash` on PATH may be WSL's, which sees other files and programs.
        program = _shell_of_git(os.path.basename(name)) or program
    if not program and name == "sh" and len(arguments) == 2 and arguments[0] == "-c":
        return for_this_system(_without_shell(arguments[1].strip(), folder), folder)
    if not program and os.path.dirname(name) and os.path.isfile(os.path.join(folder, name)):
        if not (shell := _shell_of_git("sh") or locate_program("sh")):
            raise IsdlcError(f"`{name}` is a script, and there is no `sh` here", remedy=_GET_SH)
        # Only a shell reads the script's `#!` line.
        return [shell, "-c", '"$0" "$@"', *command]
    if program.lower().endswith((".bat", ".cmd")):
        return _batch_command_line(os.path.abspath(program), arguments)
    return [os.path.abspath(program), *arguments] if program else command


def git_bash() -> str:
    """Return Git Bash from any place where Claude Code looks for it, or ""."""
    named = os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", "")
    usual = [os.path.join(folder, "bin", "bash.exe") for folder in _USUAL_GIT_FOLDERS]
    return next(filter(os.path.isfile, [named, *usual]), "") or _shell_of_git("bash")


def _shell_of_git(name: str) -> str:
    """Find a shell of Git for Windows, whose installer puts only `git` on PATH."""
    git = locate_program("git")
    # Git is in `cmd`, `bin` or `mingw64/bin`.
    for top in ("..", "../.."):
        path = os.path.join(os.path.dirname(git), top, "bin", f"{name}.exe")
        if git and os.path.isfile(path):
            return os.path.abspath(path)
    return ""


def _without_shell(script: str, folder: StrPath) -> list[str]:
    """Split a command that needs no shell as `sh` would. cmd.exe would read it differently."""
    if not re.fullmatch(_PLAIN_COMMAND, script):
        raise IsdlcError(f"`{script}` needs `sh`, and there is none here", remedy=_GET_SH)
    words = shlex.split(script)
    if not locate_program(words[0], folder):
        cause = f"`{words[0]}` is no Windows program on PATH, and there is no `sh` here"
        raise IsdlcError(cause, remedy="Install the program, or Git for Windows for its `sh`.")
    return words


def _batch_command_line(program: str, arguments: list[str]) -> str:
    """Quote the arguments for cmd.exe, which runs a batch file and reads them as code."""
    if re.search(r"[%\r\n]", " ".join(arguments)):
        cause = "a batch file cannot be given a % sign or a line end as text"
        raise IsdlcError(cause, path=program, remedy="Pass that text in a file.")
    words = [f'"{program}"']
    for word in arguments:
        if not re.fullmatch(r"[\w@+:./\\-]+", word):
            # To the program behind, a doubled quote is a quote, and a backslash escapes one.
            doubled = re.sub(r'\\+(?="|$)|"', r"\g<0>\g<0>", word)
            word = f'"{doubled}"'
        words.append(word)
    interpreter = os.environ.get("COMSPEC", "cmd.exe")
    return f'"{interpreter}" /d /v:off /s /c "{" ".join(words)}"'
