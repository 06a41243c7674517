"""Reads and edits the purpose file, which has the open goal and may have closed ones below it."""

import re
from functools import cached_property

from isdlc_cache.formats.text import one_line
from isdlc_cache.goals.document import Document, Heading, escape, join, unescape

NO_PURPOSE = "(No active soul purpose)"

_MEANS_NONE = ("", NO_PURPOSE.lower(), "(pending)")
_CLOSED = re.compile(r"(?i)[\\*_]*\[CLOSED\\?\]")
_CLOSED_WITHOUT_SPACE = re.compile(r"(?i)#+\[CLOSED\]")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class PurposeFile(Document):
    @cached_property
    def purpose(self) -> str:
        """Return the open goal, or "" if there is none."""
        lines = []
        for index in self._purpose_lines:
            if not self.visible[index - 1]:
                lines.append("")
            lines.append(self.visible[index])
        text = "\n".join(lines).strip()
        return "" if means_none(text) else unescape(text)

    @property
    def last_closed_on(self) -> str:
        """Return the date on which the last goal was closed, or "" if none is given."""
        return date_in(self._closed.title) if self._closed else ""

    def opened(self, purpose: str) -> str:
        """Return the text with this purpose added, in place of any placeholder."""
        purpose = escape(purpose)
        if self._purpose_lines:
            lines, index = list(self.lines), self._purpose_lines[0]
            shown = self.visible[index].strip()
            lines[index] = lines[index].replace(shown, purpose, 1)
            return "\n".join(lines)
        head, closed = self._text(0, self._end), self._text(self._end, len(self.lines))
        if not closed:
            return join(head, purpose)
        return join(head.rstrip().removesuffix("\n---"), purpose, "---", closed)

    def without_purpose(self) -> tuple[str, str]:
        """Return the text with no goal open, and the goal's own text."""
        # A heading below the title belongs to the goal.
        first = min([self._purpose_lines[0], *(section.lines.start for section in self.sections)])
        last = self._end
        while last - 1 in self.rules or not self.lines[last - 1].strip():
            last -= 1
        body = Document(self._text(first, last)).with_fence_closed()
        older = self._text(self._end, len(self.lines))
        return join(self._text(0, first), NO_PURPOSE, older and "---", older), body

    @cached_property
    def _closed(self) -> Heading | None:
        """Return the heading of the newest closed goal."""
        found = [heading for heading in self.headings if _CLOSED.match(heading.title)]
        for index, line in enumerate(self.visible):
            # Not quite a heading, but read as text it would reopen every closed goal.
            if _CLOSED_WITHOUT_SPACE.match(line):
                found.append(Heading(2, line, range(index, index + 1)))
        return min(found, key=lambda heading: heading.lines.start, default=None)

    @property
    def _end(self) -> int:
        return self._closed.lines.start if self._closed else len(self.lines)

    @cached_property
    def _purpose_lines(self) -> list[int]:
        """Return the indexes of the lines that hold the purpose."""
        in_headings: set[int] = set()
        for heading in self.headings:
            in_headings.update(heading.lines)
        found = [i for i in range(self._end) if self.visible[i] and i not in in_headings]
        if self._closed and found and found[-1] in self.breaks:
            found.pop()
        return [index for index in found if index not in self.rules]

    def _text(self, start: int, stop: int) -> str:
        return "\n".join(self.lines[start:stop])


def means_none(purpose: str) -> bool:
    return one_line(purpose).lower() in _MEANS_NONE


def date_in(text: str) -> str:
    date = _DATE.search(text)
    return date[0] if date else ""
