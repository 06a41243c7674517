"""Puts both of our programs on the PATH of Claude Code's Bash tool, wherever isdlc is installed."""

import contextlib
import os
import shlex

from isdlc_cache.base import launchers, program

# Git Bash would turn a text such as "/api/users fails" into a Windows path.
_TEXT_STAYS_TEXT = "export MSYS_NO_PATHCONV=1 MSYS2_ARG_CONV_EXCL='*'\n"


def extend() -> None:
    """Write a script for each program beside the file that the client sources before a command.

    The installation's own folder is not added, since it also holds a `python` and a `pip`.
    """
    sourced = os.environ.get("CLAUDE_ENV_FILE")
    if not sourced:
        return
    folder = os.path.join(os.path.dirname(sourced), "isdlc")
    # On a full or read-only disk, the programs are still found where they are on PATH.
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
        python = shlex.join(launchers.python_command())
        for name, preface in ((program.AGENT, _TEXT_STAYS_TEXT), (program.PERSON, "")):
            with open(os.path.join(folder, name), "wb") as script:
                script.write(os.fsencode(f'#!/bin/sh\n{preface}exec {python} --as {name} "$@"\n'))
            os.chmod(script.name, 0o755)
        # `pwd` spells the folder as Git Bash needs it in PATH.
        line = f'export PATH="$(cd {shlex.quote(folder)} && pwd):$PATH"\n'
        with open(sourced, "ab") as file:
            file.write(os.fsencode(line))
