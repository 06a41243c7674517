"""Find programs, and make a command mean on Windows what it means elsewhere.

A shell command is always written for `sh`. On Windows, that is the one that comes with git.
"""

import os
import re
import sys
from collections.abc import Sequence

from isdlc_cache.errors import IsdlcError
from isdlc_cache.system.files import StrPath

_WINDOWS = sys.platform == "win32"
# The endings of the files that Windows can start by itself.
_BATCH_ENDINGS = (".bat", ".cmd")
_ENDINGS = (".com", ".exe", *_BATCH_ENDINGS)
# Words and quotes, with nothing for a shell to expand, redirect or chain.
_PLAIN_COMMAND = r"""(?!\w+=)(?:[\w@%+=:,./ \t-]|'[^']*'|"[^"$`]*")+"""
_USUAL_GIT_FOLDERS = ("C:/Program Files/Git", "C:/Program Files (x86)/Git")
_GET_SH = "Install Git for Windows, which has one, or give one program with plain arguments."


def find(name: str, folder: StrPath = ".") -> str:
    """Return the path of the program that `name` starts from `folder`, or ""."""
    endings: Sequence[str] = [""]
    if _WINDOWS and not name.lower().endswith(_ENDINGS):
        # `npm` is `npm.cmd` there, and `./gradlew` is `gradlew.bat`.
        endings = _ENDINGS
    for place in [""] if os.path.dirname(name) else os.get_exec_path():
        for ending in endings:
            path = os.path.join(folder, place, name + ending)
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return path
    return ""


def in_shell(script: str) -> list[str]:
    """Return the command that runs a shell script."""
    return ["sh" if _WINDOWS else "/bin/sh", "-c", script]


def for_this_system(command: Sequence[str], folder: StrPath) -> Sequence[str]:
    """Return what `Popen` needs to start the command, or raise with why it cannot run here."""
    if not _WINDOWS:
        return command
    name, *arguments = command
    program = find(name, folder)
    if name in ("sh", "bash", "/bin/sh", "/bin/bash"):
        # The `bash` on PATH may be WSL's, which sees other files and programs.
        program = _shell_of_git(os.path.basename(name)) or program
    if not program and name == "sh" and len(arguments) == 2 and arguments[0] == "-c":
        return for_this_system(_without_shell(arguments[1].strip(), folder), folder)
    if not program and os.path.dirname(name) and os.path.isfile(os.path.join(folder, name)):
        if not (shell := _shell_of_git("sh") or find("sh")):
            raise IsdlcError(f"`{name}` is a script, and there is no `sh` here", remedy=_GET_SH)
        # Only a shell reads the script's `#!` line.
        return [shell, "-c", '"$0" "$@"', *command]
    if program.lower().endswith(_BATCH_ENDINGS):
        return _batch_command_line(os.path.abspath(program), arguments)
    return [os.path.abspath(program), *arguments] if program else command


def git_bash() -> str:
    """Return Git Bash from any place where Claude Code looks for it, or ""."""
    named = os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", "")
    usual = [os.path.join(folder, "bin", "bash.exe") for folder in _USUAL_GIT_FOLDERS]
    return next(filter(os.path.isfile, [named, *usual]), "") or _shell_of_git("bash")


def _shell_of_git(name: str) -> str:
    """Find a shell of Git for Windows, whose installer puts only `git` on PATH."""
    git = find("git")
    folder = os.path.dirname(git)
    # Git is in `cmd`, `bin` or `mingw64/bin`.
    for top in ("..", "../..") if git else ():
        if os.path.isfile(path := os.path.join(folder, top, "bin", f"{name}.exe")):
            return os.path.abspath(path)
    return ""


def _without_shell(script: str, folder: StrPath) -> list[str]:
    """Split a command that needs no shell as `sh` would. cmd.exe would read it differently."""
    # A stage's hit imports this module, and has no use for this one.
    import shlex

    try:
        words = shlex.split(script) if re.fullmatch(_PLAIN_COMMAND, script) else []
    except ValueError:
        words = []
    if not words:
        raise IsdlcError(f"`{script}` needs `sh`, and there is none here", remedy=_GET_SH)
    if not find(words[0], folder):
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
