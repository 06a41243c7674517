"""Running git."""

import os
import subprocess

from isdlc_cache.errors import IsdlcError
from isdlc_cache.files import StrPath


def attempt(
    folder: StrPath, *arguments: str, timeout: float = 120
) -> subprocess.CompletedProcess[str]:
    """Run git without a prompt and return whatever came of it."""
    try:
        return subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout,
        )
    except FileNotFoundError as error:
        raise IsdlcError("git is not on PATH", remedy="Install git.") from error
    except subprocess.TimeoutExpired as error:
        cause = f"git {arguments[0]} took over {timeout:g} seconds"
        raise IsdlcError(cause, path=folder, remedy="Run it yourself to see why.") from error


def run(folder: StrPath, *arguments: str, timeout: float = 120) -> str:
    """Git's output without its last line end. A failure raises, in git's own words."""
    result = attempt(folder, *arguments, timeout=timeout)
    if result.returncode:
        said = " ".join((result.stderr or result.stdout).split()).rstrip(".")
        raise IsdlcError(f"git {arguments[0]} failed: {said}", path=folder)
    return result.stdout.removesuffix("\n")


def ask(folder: StrPath, *arguments: str) -> str | None:
    """Git's output, or None where its answer is no."""
    result = attempt(folder, *arguments)
    return None if result.returncode else result.stdout.removesuffix("\n")
