"""Reading `session-context/`, in the format of atlas-session-lifecycle."""

import os
import re
from itertools import takewhile

from isdlc_cache import files
from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals import completion, markup, places, state
from isdlc_cache.goals.places import ACTIVE, DECISIONS, FEATURES, PURPOSE
from isdlc_cache.text import one_line

NO_PURPOSE = "(No active soul purpose)"

_MEANS_NONE = ("", NO_PURPOSE.lower(), "(pending)")
_CLOSED = re.compile(r"(?i) {0,3}#+[ \t]*\[CLOSED\]")


class Task:
    def __init__(self, line: int, mark: str, text: str) -> None:
        self.line = line
        self.mark = mark.lower()
        self.text = text
        self.done = self.mark == "x"


class Goal:
    """`purpose` is empty when no goal is open. Damaged files raise `IsdlcError`."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.state = state.load(root)
        self.written_purpose = parse_purpose(read(root, PURPOSE))
        self.purpose = self.written_purpose or (self.state.own_purpose if self.state else "")
        self._active = read(root, ACTIVE) if self.purpose else ""
        self._decisions, self._features = read(root, DECISIONS), read(root, FEATURES)
        self.tasks = parse_tasks(self._active)

    @property
    def notes(self) -> list[str]:
        return [text for title, text in _summaries(self._active) if is_note(title)]

    @property
    def reminded_purpose(self) -> str:
        """`hook-activate` may have named another purpose than the file does."""
        return (self.state.own_purpose if self.state else "") or self.purpose

    @property
    def reminder_status(self) -> str:
        """One of on, off, paused and ended."""
        if not self.state or not self.purpose:
            return "off"
        if self.is_paused:
            return "paused"
        if self.state.completed == completion.fingerprint(self.reminded_purpose):
            return "ended"
        return "on"

    @property
    def is_paused(self) -> bool:
        return bool(self.state and not self.state.active)

    @property
    def open_tasks(self) -> list[str]:
        return [task.text for task in self.tasks if not task.done]

    @property
    def done_tasks(self) -> list[str]:
        return [task.text for task in self.tasks if task.done]

    def decisions(self) -> list[str]:
        summaries = _summaries(self._decisions)
        return [text for title, text in summaries if not markup.PLACEHOLDER.match(title)]

    def own_decisions(self) -> list[str]:
        """The decisions that were made for this goal; the file keeps those of all goals."""
        decisions = self.decisions()
        if self.state and self.state.earlier_decisions is not None:
            earlier = set(self.state.earlier_decisions)
            return [text for text in decisions if completion.fingerprint(text) not in earlier]
        # The goal was opened elsewhere, so only the dates can tell.
        text = read(self.root, PURPOSE)
        closed = text.split("\n")[purpose_span(text)[1] :]
        if not closed:
            return decisions
        since = _date_in(closed[0])
        return [text for text in decisions if _date_in(text) >= since]

    def features(self) -> dict[str, int]:
        marks = [feature.mark for feature in parse_tasks(self._features)]
        return {
            "verified": marks.count("x"),
            "pending": marks.count(" "),
            "failed": marks.count("!"),
        }

    def require_open(self) -> None:
        if not self.purpose:
            remedy = "Open one with `isdlc session start PURPOSE`."
            raise IsdlcError("no goal is open", path=self.root, remedy=remedy)


def path_of(root: str, name: str) -> str:
    path = places.goal_file(root, name)
    if not files.is_inside(path, root):
        remedy = "Replace the link with a real file or folder."
        raise IsdlcError("links outside the project", path=path, remedy=remedy)
    return path


def read(root: str, name: str) -> str:
    path = path_of(root, name)
    text = files.read_text(path) if os.path.lexists(path) else ""
    if "\n>>>>>>> " in text and "\n<<<<<<< " in f"\n{text}":
        raise IsdlcError("an unresolved merge conflict", path=path, remedy="Resolve it.")
    return text


def purpose_span(text: str) -> tuple[list[int], int]:
    """The lines that hold the purpose, and the line where the closed ones begin."""
    lines = markup.visible_lines(text)
    end = next((index for index, line in enumerate(lines) if _CLOSED.match(line)), len(lines))
    held = [
        index
        for index, line in enumerate(lines[:end])
        if line and not markup.HEADING.match(line) and not markup.RULE.match(line)
    ]
    return held, end


def parse_purpose(text: str) -> str:
    lines, (held, _) = markup.visible_lines(text), purpose_span(text)
    gaps = ("\n\n" if lines[index - 1] == "" else "\n" for index in held)
    purpose = "".join(gap + lines[index] for gap, index in zip(gaps, held, strict=True)).strip()
    return "" if means_none(purpose) else markup.unescape(purpose)


def means_none(purpose: str) -> bool:
    return purpose.lower() in _MEANS_NONE


def parse_tasks(text: str) -> list[Task]:
    lines, tasks = markup.structural_lines(text), []
    for index, match in enumerate(map(markup.TASK.match, lines)):
        if match and not markup.PLACEHOLDER.match(match[2]):
            following = (lines[later] for later in range(index + 1, len(lines)))
            wrapped = takewhile(markup.WRAPPED.match, following)
            tasks.append(
                Task(index, match[1], markup.unescape(one_line(" ".join([match[2], *wrapped]))))
            )
    return tasks


def _date_in(text: str) -> str:
    date = re.search(r"\d{4}-\d\d-\d\d", text)
    return date[0] if date else ""


def is_note(title: str) -> bool:
    return title.upper().startswith(("[SYNC]", "[CHECKPOINT]"))


def _summaries(text: str) -> list[tuple[str, str]]:
    """Each section's title, and the section on one line."""
    lines = markup.visible_lines(text)
    summaries = []
    for title, span in markup.entries(text):
        body = (line for line in lines[span.start + 1 : span.stop] if not markup.RULE.match(line))
        said = one_line(markup.unescape("\n".join(body)))
        summaries.append((title, f"{title}: {said}" if said else title))
    return summaries
