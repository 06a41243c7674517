"""Why each recipient gets a file, and which files were only suggested or refused.

Only reports need this, so it comes with `compile_index` and is not stored for the hooks.
A recipient is named as the user types it: `main`, an agent's name, or `/command`.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from isdlc_cache.context.items import ADDED, Item
from isdlc_cache.formats.text import canonical

MAIN = "main"


class Suggestion(NamedTuple):
    """A file that the user may want to add or drop, for these recipients."""

    path: str
    recipients: list[str]
    characters: int
    reason: str
    # The first line that names the file, as `FILE:NUMBER: TEXT`.
    line: str = ""


class Refusal(NamedTuple):
    """A file that `source` requires, and that is missing, secret, outside or unreadable."""

    path: str
    source: str
    recipients: list[str]
    reason: str
    remedy: str


_Row = TypeVar("_Row", Suggestion, Refusal)


class Explanation:
    def __init__(self) -> None:
        # Files that are not sent, and that `isdlc context add` would send.
        self.suggestions: list[Suggestion] = []
        self.refused: list[Refusal] = []
        self._reasons: dict[tuple[str, str], str] = {}
        self._section_reasons: dict[str, str] = {}

    def why(self, recipient: str, item: Item) -> str:
        """Return a phrase that says why the recipient gets the item."""
        if item.section.name == ADDED:
            return "added with `isdlc context add`"
        # A command may be named with its first argument.
        name = recipient.split()[0] if recipient.startswith("/") else recipient
        reason = self._reasons.get((canonical(name), item.path))
        return reason or self._section_reasons.get(item.section.name, "the project's own")

    def is_required(self, recipient: str, path: str) -> bool:
        """Check whether the recipient gets the file in place of a read that it is told to make."""
        return (canonical(recipient), path) in self._reasons

    def note(self, recipient: str, path: str, reason: str) -> None:
        self._reasons.setdefault((canonical(recipient), path), reason)

    def note_section(self, section: str, reason: str) -> None:
        self._section_reasons.setdefault(section, reason)


def merged(rows: Iterable[_Row]) -> list[_Row]:
    """Join the rows that have the same file and reason."""
    joined: dict[tuple[str, str], _Row] = {}
    for row in rows:
        first = joined.setdefault((row.path, row.reason), row._replace(recipients=[]))
        first.recipients.extend(row.recipients)
    return [row._replace(recipients=list(dict.fromkeys(row.recipients))) for row in joined.values()]
