"""The errors that users are meant to see, and helpers that word them."""

import errno
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from isdlc_cache.base.text import join_truncated

IN_CODEX = "with `sandbox_permissions` set to `require_escalated`"
READ_ONLY_REMEDY = (
    f"In an agent's sandbox, run the command again outside it: in Codex {IN_CODEX}, in Claude Code"
    " with `dangerouslyDisableSandbox`. Otherwise run it in a writable copy of the project."
)

# For a merge conflict in a file that `update` writes.
MERGE_REMEDY = "Take either side of isdlc's entries, then run `isdlc update`."


class IsdlcError(Exception):
    """An expected failure, shown as one line: the file, the cause and the remedy."""

    def __init__(self, cause: str, *, path: object = None, remedy: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.path = None if path is None else str(path)
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{placed_cause(self)}. {self.remedy}".rstrip()


class Problem(NamedTuple):
    """A failure that affects one item and does not stop the command. `path` may be empty."""

    path: str
    cause: str
    remedy: str

    def __str__(self) -> str:
        return str(IsdlcError(self.cause, path=self.path, remedy=self.remedy))


def problem_of(error: IsdlcError) -> Problem:
    return Problem(error.path or "", error.cause, error.remedy)


def placed_cause(error: IsdlcError | Problem) -> str:
    """Return the file and the cause, for messages that show the remedy separately."""
    return f"{error.path}: {error.cause}" if error.path else error.cause


def from_os_error(error: OSError, path: object = None) -> IsdlcError:
    """Turn an operating system error into ours, with the usual remedy for it."""
    remedies = {
        errno.ENOSPC: "Free some disk space and run it again.",
        errno.EDQUOT: "Free some disk space and run it again.",
        errno.EROFS: READ_ONLY_REMEDY,
        errno.EACCES: "Check its permissions.",
        # This is how a sandbox refuses on macOS.
        errno.EPERM: f"Check its permissions. {READ_ONLY_REMEDY}",
    }
    if sys.platform == "win32":
        remedies[errno.EACCES] = "Perhaps a program has it open. Close it there, or check access."
    cause = (error.strerror or str(error)).lower()
    remedy = remedies.get(error.errno or 0, "Check the path and run it again.")
    return IsdlcError(cause, path=path or error.filename, remedy=remedy)


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a remedy for an unknown name: the nearest known name, or else a short list."""
    names = sorted(known)
    lowered = {known_name.lower(): known_name for known_name in names}
    nearest = get_close_matches(name.lower(), lowered, n=1, cutoff=0.7)
    nearest = nearest or [n for n in lowered if name and name.lower() in n]
    if nearest:
        return f"Did you mean '{lowered[nearest[0]]}'?"
    if not names:
        return "There are none yet."
    return f"Choose from: {join_truncated(names, 12)}."


def pasting_remedy(text: str, otherwise: str) -> str:
    """Return the remedy for a parse error, naming any debris from pasting out of a web page."""
    if text.lstrip().startswith("```"):
        return "Remove the Markdown fence around it."
    if "\xa0" in text:
        line = text.count("\n", 0, text.index("\xa0")) + 1
        return f"{otherwise} Line {line} has a no-break space, which is not white space here."
    return otherwise
