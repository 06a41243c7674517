"""Reads a goal and the state of its reminder, in the format of atlas-session-lifecycle."""

import os
import re
from functools import cached_property
from typing import NamedTuple

from isdlc_cache.base import files, frontmatter, git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import one_line
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.work.goals import storage
from isdlc_cache.work.goals.document import PLACEHOLDER, Document, Heading, escape, join, unescape

STATE_FORMAT = "1"
# The heading that `session note --decision` writes.
NOTED_AT = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d")
NO_PURPOSE = "(No active soul purpose)"

_MEANS_NONE = ("", NO_PURPOSE.lower(), "(pending)")
_CLOSED = re.compile(r"(?i)[\\*_]*\[CLOSED\\?\]")
_CLOSED_WITHOUT_SPACE = re.compile(r"(?i)#+\[CLOSED\]")


class PurposeFile(Document):
    """The file that has the open goal, and may have closed ones below it."""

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

    def opened(self, purpose: str) -> str:
        """Return the text with this purpose added, in place of any placeholder."""
        purpose = escape(purpose)
        if self._purpose_lines:
            lines, index = list(self.lines), self._purpose_lines[0]
            shown = self.visible[index].strip()
            lines[index] = lines[index].replace(shown, purpose, 1)
            return "\n".join(lines)
        head, closed = "\n".join(self.lines[: self._end]), "\n".join(self.lines[self._end :])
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
        body = Document(self.text_of(range(first, last))).with_fence_closed()
        head, older = "\n".join(self.lines[:first]), "\n".join(self.lines[self._end :])
        return join(head, NO_PURPOSE, older and "---", older), body

    @cached_property
    def closed(self) -> Heading | None:
        """Return the heading of the newest closed goal."""
        found = [heading for heading in self.headings if _CLOSED.match(heading.title)]
        for index, line in enumerate(self.visible):
            # Not quite a heading, but read as text it would reopen every closed goal.
            if _CLOSED_WITHOUT_SPACE.match(line):
                found.append(Heading(2, line, range(index, index + 1)))
        return min(found, key=lambda heading: heading.lines.start, default=None)

    @property
    def _end(self) -> int:
        return self.closed.lines.start if self.closed else len(self.lines)

    @cached_property
    def _purpose_lines(self) -> list[int]:
        """Return the indexes of the lines that hold the purpose."""
        in_headings = set().union(*(heading.lines for heading in self.headings))
        found = [i for i in range(self._end) if self.visible[i] and i not in in_headings]
        if self.closed and found and found[-1] in self.lines_in("hr"):
            found.pop()
        return [index for index in found if index not in self.rules]


def means_none(purpose: str) -> bool:
    return one_line(purpose).lower() in _MEANS_NONE


def _date_in(text: str) -> str:
    return "".join(re.findall(r"\d{4}-\d\d-\d\d", text)[:1])


class State(NamedTuple):
    """The reminder's state file, which stays on this machine. A list is separated by spaces."""

    active: bool
    started_at: str = ""
    # Set by `hook-activate` only. Otherwise the goal file decides, as a teammate may close it.
    own_purpose: str = ""
    # The conversations that have had their reminder.
    reminded: str = ""
    # The fingerprint of the purpose that the model has declared complete.
    completed: str = ""
    # The conversation whose current reply turned the reminder on.
    opened_in: str = ""
    # That conversation, once the reply has ended.
    set_by: str = ""
    # Fingerprints of the decisions that were there before this goal; None if not recorded.
    earlier_decisions: str | None = None
    # The goal files that were there before this goal, which closing it therefore leaves.
    earlier_files: str = ""
    # The name of the archive, while the goal is being moved there.
    closing: str = ""


def _load_state(root: str) -> State | None:
    path = os.path.join(root, storage.STATE)
    if not storage.exists(root, path):
        return None
    # A tracked file may have come with a clone, so it counts only if this user signed it.
    text = files.read_bytes(path).decode(errors="replace")
    if text != _signed(root, text) and git.is_tracked(path):
        return None
    fields, _ = frontmatter.split(files.read_text(path))
    if fields.get("version", STATE_FORMAT) != STATE_FORMAT:
        raise IsdlcError("written by a newer isdlc", path=path, remedy="Upgrade isdlc.")
    active = frontmatter.flag_of(fields, "active")
    if active is None:
        cause = "its frontmatter is damaged: no `active: true` or `active: false`"
        remedy = "Correct it, or remove it with `isdlc hook-deactivate`."
        raise IsdlcError(cause, path=path, remedy=remedy)
    if fields.get("goal_file") != "true":
        fields["own_purpose"] = fields.get("soul_purpose")
    known = {key: frontmatter.text_of(fields, key) for key in fields.keys() & State._fields}
    known.pop("active")
    return State(active, **known)


def save_state(root: str, *, is_new: bool = False, **fields: str | bool) -> None:
    """Set these fields in the state file, or make a new one of them. The caller holds the lock."""
    path = os.path.join(root, storage.STATE)
    text = frontmatter.update("" if is_new else files.read_text(path), fields)
    data = _signed(root, text).encode(errors="replace")
    files.write_atomic(path, data, inside=root, locked=True, follow_link=False)


def _signed(root: str, text: str) -> str:
    signature = storage.sign(root, frontmatter.update(text, {"seal": ""}))
    return frontmatter.update(text, {"seal": signature})


class Goal:
    """A goal as its files have it. `purpose` is empty if none is open. Damaged files raise."""

    def __init__(self, root: str, *, must_be_open: bool = False) -> None:
        self.root = root
        self.state = _load_state(root)
        self.purpose_file = PurposeFile(read(root, storage.PURPOSE))
        own_purpose = self.state.own_purpose if self.state else ""
        self.purpose = self.purpose_file.purpose or own_purpose
        # The reminder prefers a purpose from `hook-activate` to the file's.
        self.reminded_purpose = own_purpose or self.purpose
        self.is_paused = bool(self.state and not self.state.active)
        # Whether a close was interrupted.
        self.is_half_closed = bool(self.state and self.state.closing)
        # All are read now, so that damage stops a command before it changes anything.
        self.active = Document(read(root, storage.ACTIVE) if self.purpose else "")
        self.tasks = self.active.tasks
        self.open_tasks = [task.text for task in self.tasks if not task.done]
        self.done_tasks = [task.text for task in self.tasks if task.done]
        self.notes = [self.active.summary(one) for one in self.active.sections if one.is_note]
        self.decisions_file = Document(read(root, storage.DECISIONS))
        # Those that have not been moved to the archive.
        self.listed_decisions = _decisions_in(self.decisions_file)
        self._archived_decisions: list[str] = []
        for name in storage.list_archive(root, storage.CLOSED_DECISIONS):
            self._archived_decisions += _decisions_in(Document(read(root, name)))
        self._features_text = read(root, storage.FEATURES)
        if must_be_open:
            self.require_open()

    @property
    def reminder_status(self) -> str:
        """Return "on", "off", "paused" or "ended"."""
        if not self.state or not self.purpose:
            return "off"
        if self.is_paused:
            return "paused"
        if self.state.completed == storage.fingerprint(self.reminded_purpose):
            return "ended"
        return "on"

    def decisions(self) -> list[str]:
        """Return the decisions of all goals, oldest first."""
        listed, own = self.listed_decisions, self.own_decisions()
        first_own = listed.index(own[0]) if own else len(listed)
        return [*listed[:first_own], *self._archived_decisions, *listed[first_own:]]

    def own_decisions(self) -> list[str]:
        """Return the decisions that were made since this goal was opened."""
        listed = self.listed_decisions if self.purpose else []
        if self.state and self.state.earlier_decisions is not None:
            earlier = set(self.state.earlier_decisions.split())
            return [decision for decision in listed if storage.fingerprint(decision) not in earlier]
        # The goal was opened elsewhere, so only the dates can tell.
        own, closed = [], self.purpose_file.closed
        last_archived = _date_in("".join(storage.list_archive(self.root, storage.CLOSED)[-1:]))
        for decision in listed:
            # If it had been noted for a goal in the archive, it would have gone there too.
            is_recent = NOTED_AT.match(decision) or _date_in(decision) >= last_archived
            if is_recent and (not closed or _date_in(decision) >= _date_in(closed.title)):
                own.append(decision)
        return own

    def features(self) -> dict[str, int]:
        marks = [feature.mark for feature in Document(self._features_text).tasks]
        verified, failed = marks.count("x"), marks.count("!")
        return {"verified": verified, "pending": len(marks) - verified - failed, "failed": failed}

    def require_open(self) -> None:
        if not self.purpose:
            remedy = "Open one with `isdlc session start PURPOSE`."
            raise IsdlcError("no goal is open", path=self.root, remedy=remedy)


def _decisions_in(document: Document) -> list[str]:
    real = (one for one in document.sections if not PLACEHOLDER.match(one.heading.title))
    return list(map(document.summary, real))


def path_of(root: str, name: str) -> str:
    """Return a goal file's path. We write through it, so it must not link to a private file."""
    path = storage.goal_file(root, name)
    files.require_inside(path, root)
    Door(root).require(path, Origin.OWN)
    return path


def read(root: str, name: str) -> str:
    path = path_of(root, name)
    if not os.path.lexists(path):
        return ""
    text = Door(root).read(path, Origin.OWN)
    files.refuse_conflict(text, path)
    return text


def save(root: str, name: str, text: str) -> None:
    path = path_of(root, name)
    original = files.read_bytes(path) if os.path.exists(path) else b""
    data = files.encode_like(text, original)
    if len(data) > files.MAX_SOURCE_BYTES:
        cause = f"it would grow past the limit of {files.MAX_SOURCE_BYTES:,} bytes"
        raise IsdlcError(cause, path=path, remedy="Move its oldest entries to another file.")
    files.write_atomic(path, data, inside=root, locked=True)
