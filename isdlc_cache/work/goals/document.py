"""Finds a goal file's headings, sections and tasks, and keeps typed text from reading as them.

Only CommonMark's blocks are parsed, since goal text is passed on as it was written.
HTML other than a closed comment is text, so that a note which begins with `<pre>` hides nothing.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from isdlc_cache.base.text import one_line

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# What a template has in place of content, such as `[Task 1]`.
PLACEHOLDER = re.compile(r"\[[^\]]*\]\s*$")
BOX = re.compile(r"\[([^\]\n]{0,3})\]")

_DASHES = re.compile(r"\s*-{3,}$")
# A one-character checkbox that is first on its line: the only kind that `escape` escapes.
_PLAIN_TASK = re.compile(r"\s*(?:[-*+]|\d+[.)])[ \t]+\[.\]")
_NO_CONTENT = ("heading_open", "hr", "html_block")
_NOTE_TITLES = ("[SYNC]", "[CHECKPOINT]")
# Stored files rely on exactly this set: a change to it would change how they read back.
_STRUCTURE = r"\\*(?:#|---|```|~~~|<{7}|>{7}|(?:[-*+]|\d+[.)])[ \t]+\[.\]|\[[^\]\n]*\][^\S\n]*$)"
# An escaped character and a code span come first, since no comment begins inside them.
_COMMENT = re.compile(r"(?s)\\.|(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)|(?P<comment><!(?=--).*?-->)")


@dataclass(frozen=True)
class Heading:
    level: int
    title: str
    lines: range


@dataclass(frozen=True)
class GoalSection:
    heading: Heading
    # From the heading up to the next one.
    lines: range

    @property
    def is_note(self) -> bool:
        return self.heading.title.upper().startswith(_NOTE_TITLES)


@dataclass(frozen=True)
class GoalTask:
    # The character in the checkbox. Every mark but x leaves the task open.
    mark: str
    text: str
    # The line with the box, and all that belongs to the item.
    lines: range

    @property
    def done(self) -> bool:
        return self.mark == "x"


class Document:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = text.split("\n")
        # Text copied from a page has no-break spaces after its markers.
        self._tokens = _parser().parse(text.replace("\xa0", " "), {"last_end": text.rfind("-->")})

    @cached_property
    def visible(self) -> list[str]:
        """Return the lines without their HTML comments. Each keeps its index."""
        lines = list(self.lines)
        for token in self._tokens:
            if token.type in ("inline", "html_block"):
                span = _lines_of(token)
                shown = _without_comments("\n".join(lines[span.start : span.stop]))
                lines[span.start : span.stop] = shown.split("\n")
        return [line.rstrip() for line in lines]

    @cached_property
    def rules(self) -> set[int]:
        """Return the indexes of the `---` separators. Any that a user typed were escaped."""
        dashes = {index for index, line in enumerate(self.visible) if _DASHES.match(line)}
        return dashes - self.lines_in("fence")

    @cached_property
    def headings(self) -> list[Heading]:
        """Return the top-level headings, leaving out those inside a quote or a list item."""
        headings = []
        for index, token in enumerate(self._tokens):
            if token.type == "heading_open" and token.level == 0 and self._is_real_heading(index):
                title = one_line(_without_comments(self._tokens[index + 1].content))
                headings.append(Heading(int(token.tag[1]), title, _lines_of(token)))
        return headings

    @cached_property
    def sections(self) -> list[GoalSection]:
        """Return each second-level heading with the lines under it."""
        sections = []
        end = len(self.lines)
        for heading in reversed(self.headings):
            if heading.level == 2:
                sections.append(GoalSection(heading, range(heading.lines.start, end)))
            if heading.level <= 2:
                end = heading.lines.start
        return sections[::-1]

    @cached_property
    def note_lines(self) -> set[int]:
        return set().union(*(section.lines for section in self.sections if section.is_note))

    @cached_property
    def tasks(self) -> list[GoalTask]:
        tasks = []
        for index, token in enumerate(self._tokens):
            if token.type == "list_item_open" and (task := self._task_at(index)):
                tasks.append(task)
        return tasks

    def text_of(self, indexes: Iterable[int]) -> str:
        return "\n".join(self.lines[index] for index in sorted(indexes))

    def without(self, indexes: set[int]) -> str:
        return join(self.text_of(set(range(len(self.lines))) - indexes))

    def trimmed(self, lines: range) -> range:
        """Leave out the blank lines at the end of a section or a task."""
        return range(lines.start, 1 + max(i for i in lines if self.lines[i].strip()))

    def summary(self, section: GoalSection) -> str:
        """Return the section's title and text on one line."""
        body = range(section.heading.lines.stop, section.lines.stop)
        said = one_line(unescape("\n".join(self.visible[i] for i in body if i not in self.rules)))
        return f"{section.heading.title}: {said}" if said else section.heading.title

    def with_fence_closed(self) -> str:
        """Return the text with any open code fence closed, so that more can be appended."""
        if not self._tokens or (last := self._tokens[-1]).type != "fence":
            return self.text
        # A closed fence spans its content and two more lines.
        is_whole = not last.content or last.content.endswith("\n")
        if last.content.count("\n") + 2 == len(_lines_of(last)) and is_whole:
            return self.text
        return self.text.rstrip("\n") + f"\n{last.markup}\n"

    def lines_in(self, kind: str) -> set[int]:
        """Return the indexes of the lines in blocks of this kind, such as `fence` or `hr`."""
        return set().union(*(_lines_of(token) for token in self._tokens if token.type == kind))

    def _is_real_heading(self, index: int) -> bool:
        """Tell a real heading from text that happens to stand right above a separator."""
        token = self._tokens[index]
        if token.markup.startswith("#"):
            return True
        if token.markup == "=":
            # `escape` leaves a typed `===` alone, so only the file's title may be written so.
            return index == 0
        following = self._tokens[index + 3 : index + 4]
        has_content = bool(following) and following[0].type not in _NO_CONTENT
        return has_content and _lines_of(token)[-1] in self.rules

    def _task_at(self, index: int) -> GoalTask | None:
        if self._tokens[index + 1].type not in ("paragraph_open", "heading_open"):
            return None
        item, inline = self._tokens[index], self._tokens[index + 2]
        box = BOX.match(inline.content)
        if not box or self._tokens[index + 1].markup.startswith("#"):
            return None
        after = inline.content[box.end() :]
        mark = box[1].strip().lower() or " "
        first = _lines_of(inline).start
        if first in self.note_lines and not _PLAIN_TASK.match(self.lines[first]):
            return None
        text = _without_comments(after).strip()
        if not _is_box(mark, after) or not text or PLACEHOLDER.match(text.partition("\n")[0]):
            return None
        return GoalTask(mark, unescape(one_line(text)), range(first, _lines_of(item).stop))


def _is_box(mark: str, after: str) -> bool:
    """Tell a checkbox from a link `[a](b)`, a citation `[1]` or a label `[UI]`."""
    if after.startswith("(") or mark.isdigit() or (len(mark) > 1 and mark.isascii()):
        return False
    return mark in (" ", "x", "!") or after[:1].isspace()


def _lines_of(token: "Token") -> range:
    return range(*(token.map or (0, 0)))


def join(*paragraphs: str) -> str:
    """Join paragraphs into a file's text, leaving out the empty ones."""
    return "\n\n".join(text.strip("\n") for text in paragraphs if text.strip()) + "\n"


def escape(text: str) -> str:
    """Put a backslash before whatever would read as a heading, task, fence or comment."""
    text = re.sub(r"<(?=\\*!--)", r"<\\", text)
    return re.sub(rf"(?m)^([^\S\n]*)(?={_STRUCTURE})", r"\1\\", text)


def unescape(text: str) -> str:
    text = re.sub(rf"(?m)^([^\S\n]*)\\(?={_STRUCTURE})", r"\1", text)
    return re.sub(r"<\\(?=\\*!--)", "<", text)


def _without_comments(text: str) -> str:
    """Remove a block's HTML comments, but keep their line ends."""
    return _COMMENT.sub(lambda m: "\n" * m[0].count("\n") if m["comment"] else m[0], text)


@cache
def _parser() -> "MarkdownIt":
    # The import is a third of a workflow command's time, and most of those parse nothing.
    from markdown_it import MarkdownIt, rules_block

    def comment_block(state: rules_block.StateBlock, start: int, end: int, silent: bool) -> bool:
        """Let only a closed comment open an HTML block. Any other tag just ends a paragraph."""
        position, may_match = state.bMarks[start] + state.tShift[start], silent
        if state.src.startswith("<!--", position):
            may_match = position < state.env["last_end"]
        return may_match and rules_block.html_block(state, start, end, silent)

    parser = MarkdownIt("commonmark", {"maxNesting": 100})
    parser.block.ruler.at("html_block", comment_block, {"alt": ["paragraph", "blockquote"]})
    return parser.disable(["inline", "text_join", "reference"])
