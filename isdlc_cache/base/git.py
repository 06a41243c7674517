"""Run git, and answer simple questions about a checkout."""

import os
import stat
from typing import TYPE_CHECKING, Any

from isdlc_cache.base.errors import READ_ONLY_REMEDY, IsdlcError
from isdlc_cache.base.files import StrPath, folders_upwards, locate_program
from isdlc_cache.base.text import one_line

if TYPE_CHECKING:
    from subprocess import CompletedProcess

# In a git hook, these would make a submodule or a worktree answer for another repository.
LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
# A repository's settings must not make a question of ours run a program.
NO_MONITOR = ("-c", "core.fsmonitor=false")


def attempt(
    folder: StrPath,
    *arguments: str,
    timeout: float = 120,
    unset: tuple[str, ...] = (),
    given: str = "",
    env: dict[str, str] | None = None,
) -> "CompletedProcess[str]":
    """Run git without letting it prompt, and return the result even if it failed."""
    # Hooks and stage hits import this module, seldom run git, and must not pay for this.
    import subprocess

    inherited = {name: value for name, value in os.environ.items() if name not in unset}
    try:
        result = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env={**inherited, **(env or {}), "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
            input=given.encode(errors="surrogateescape"),
            capture_output=True,
            timeout=timeout,
        )
    except FileNotFoundError as error:
        raise IsdlcError("git is not on PATH", remedy="Install git.") from error
    except subprocess.TimeoutExpired as error:
        cause = f"git {_verb(arguments)} took over {timeout:g} seconds"
        raise IsdlcError(cause, path=folder, remedy="Run it yourself to see why.") from error
    # Decoded here, as text mode would drop the carriage returns from a diff.
    stdout = result.stdout.decode(errors="surrogateescape")
    stderr = result.stderr.decode(errors="surrogateescape")
    return subprocess.CompletedProcess(result.args, result.returncode, stdout, stderr)


def run(folder: StrPath, *arguments: str, **options: Any) -> str:
    """Return git's output without its last line end. A failure raises, with git's message."""
    result = attempt(folder, *arguments, **options)
    if result.returncode:
        said = one_line(result.stderr or result.stdout).rstrip(".")
        top = top_of_checkout(folder)
        remedy = READ_ONLY_REMEDY if top and not os.access(git_folder_of(top), os.W_OK) else ""
        raise IsdlcError(f"git {_verb(arguments)} failed: {said}", path=folder, remedy=remedy)
    return result.stdout.removesuffix("\n")


def ask(folder: StrPath, *arguments: str, **options: Any) -> str | None:
    """Return git's output, or None if it exits with an error."""
    result = attempt(folder, *arguments, **options)
    return None if result.returncode else result.stdout.removesuffix("\n")


def in_repository(folder: StrPath) -> bool:
    """Check whether `folder` is in a repository. Return False if git is not installed."""
    can_ask = os.path.isdir(folder) and locate_program("git")
    return bool(can_ask and ask(folder, "rev-parse", "--git-dir"))


def raise_if_refused(folder: StrPath) -> None:
    """Raise, in git's own words, if there is a repository and git will not work in it."""
    marker = os.path.join(top_of_checkout(folder) or folder, ".git")
    # A sandbox may leave an empty `.git` folder, which is no repository.
    is_checkout = os.path.isfile(marker) or os.path.exists(os.path.join(marker, "HEAD"))
    if is_checkout and locate_program("git"):
        run(folder, "rev-parse", "--git-dir")


def top_of_checkout(folder: StrPath) -> str:
    """Return the nearest folder at or above `folder` that has a `.git`, or ""."""
    # `init` plans for a folder before it makes it.
    if not os.path.isdir(folder):
        return ""
    for top in folders_upwards(folder):
        if os.path.exists(os.path.join(top, ".git")):
            return top
    return ""


def git_folder_of(top: str, option: str = "--git-dir") -> str:
    """Return a checkout's git folder. Only in a worktree or a submodule does this start git."""
    folder = os.path.join(top, ".git")
    if os.path.isfile(folder):
        return os.path.join(top, _ask_any_owner(top, "rev-parse", option) or ".git")
    return folder


def common_folder_of(top: str) -> str:
    """Return the git folder that all the worktrees of this checkout's repository share."""
    return os.path.realpath(git_folder_of(top, "--git-common-dir"))


def current_branch(folder: StrPath) -> str:
    """Return the branch, or "" if there is none."""
    top = top_of_checkout(folder)
    return top and _ask_any_owner(top, "branch", "--show-current")


def is_tracked(path: StrPath) -> bool:
    """Check whether git tracks this file, or any file in this folder, after following links."""
    folder, name = os.path.split(os.path.realpath(path))
    if not os.path.isdir(folder) or not locate_program("git"):
        return False
    pathspec = f":(literal,icase){name}"
    return bool(ask(folder, *NO_MONITOR, "ls-files", "--", pathspec))


def ignored(top: str, paths: list[str], *options: str) -> set[str]:
    """Return those of the paths that the repository at `top` ignores. One process checks all."""
    # With `./`, a name that starts with a colon is not taken for a pattern.
    given = "".join(f"./{path}\0" for path in paths)
    result = attempt(top, *NO_MONITOR, "check-ignore", *options, "-z", "--stdin", given=given)
    if result.returncode not in (0, 1):
        raise IsdlcError(f"git check-ignore failed: {one_line(result.stderr)}", path=top)
    return {path.removeprefix("./") for path in result.stdout.split("\0") if path}


def resolve(folder: StrPath, reference: str) -> str | None:
    """Return what a reference points at, or None if there is no such reference."""
    return ask(folder, "rev-parse", "--verify", "--quiet", reference)


def setting(folder: StrPath, key: str) -> str:
    """Return a git setting, or "" if it is not set."""
    return ask(folder, "config", "--get", key) or ""


def changed(folder: StrPath, *pathspecs: str) -> list[str]:
    """List the changed and untracked paths that match. Outside a repository there are none."""
    flags = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal")
    listed = ask(folder, "status", *flags, "--", *pathspecs) or ""
    top = top_of_checkout(folder)
    paths = [entry[3:] for entry in listed.split("\0") if entry]
    return [path for path in paths if not is_placeholder(os.path.join(top, path))]


def is_placeholder(path: StrPath) -> bool:
    """Recognise a device that Claude Code's sandbox has put at a name that it protects."""
    try:
        return stat.S_ISCHR(os.lstat(path).st_mode)
    except OSError:
        return False


def _ask_any_owner(top: str, *arguments: str) -> str:
    """Ask a question that runs none of the repository's code, so another user may own it."""
    if not locate_program("git"):
        return ""
    # Git checks the owner only of a repository that it has to find.
    return ask(top, "--git-dir=.git", *arguments, unset=LOCATING) or ""


def _verb(arguments: tuple[str, ...]) -> str:
    return next((word for word in arguments if not word.startswith("-") and "=" not in word), "")
