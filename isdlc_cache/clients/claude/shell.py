"""Finds the shell in which Claude Code runs hooks on Windows."""

import os
import shutil
from pathlib import Path

_USUAL_INSTALLS = ("C:/Program Files/Git", "C:/Program Files (x86)/Git")


def git_bash() -> str:
    """Return Git Bash, which the client finds even off PATH, or "" if it will use PowerShell."""
    installs = [Path(folder) for folder in _USUAL_INSTALLS]
    if git := shutil.which("git"):
        installs += Path(git).parents[1:3]
    candidates = [os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", "")]
    candidates += [str(folder / "bin/bash.exe") for folder in installs]
    return next(filter(os.path.isfile, candidates), "")
