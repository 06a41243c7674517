"""Reads the goal from `session-context/`, in the format of atlas-session-lifecycle."""

import os
from functools import cached_property

from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals import state, storage
from isdlc_cache.goals.document import PLACEHOLDER, Document, Task
from isdlc_cache.goals.purpose import PurposeFile, date_in
from isdlc_cache.goals.storage import ACTIVE, DECISIONS, FEATURES, PURPOSE
from isdlc_cache.system import files, secret_files


class Goal:
    """A goal as its files have it. `purpose` is empty if none is open. Damaged files raise."""

    def __init__(self, root: str, *, must_be_open: bool = False) -> None:
        self.root = root
        self.state = state.load(root)
        self.purpose_file = PurposeFile(read(root, PURPOSE))
        self._own_purpose = self.state.own_purpose if self.state else ""
        self.purpose = self.purpose_file.purpose or self._own_purpose
        # All are read now, so that damage stops a command before it changes anything.
        self._active_text = read(root, ACTIVE) if self.purpose else ""
        self._decisions_text = read(root, DECISIONS)
        self._features_text = read(root, FEATURES)
        if must_be_open:
            self.require_open()

    @cached_property
    def active(self) -> Document:
        return Document(self._active_text)

    @property
    def tasks(self) -> list[Task]:
        return self.active.tasks

    @property
    def open_tasks(self) -> list[str]:
        return [task.text for task in self.tasks if not task.done]

    @property
    def done_tasks(self) -> list[str]:
        return [task.text for task in self.tasks if task.done]

    @property
    def notes(self) -> list[str]:
        return [self.active.summary(section) for section in self.active.sections if section.is_note]

    @property
    def reminded_purpose(self) -> str:
        """Return the purpose to remind of. One from `hook-activate` wins over the file's."""
        return self._own_purpose or self.purpose

    @property
    def reminder_status(self) -> str:
        """Return "on", "off", "paused" or "ended"."""
        if not self.state or not self.purpose:
            return "off"
        if self.is_paused:
            return "paused"
        if self.state.completed == state.fingerprint(self.reminded_purpose):
            return "ended"
        return "on"

    @property
    def is_paused(self) -> bool:
        return bool(self.state and not self.state.active)

    def decisions(self) -> list[str]:
        """Return the decisions of all goals, oldest first."""
        document = Document(self._decisions_text)
        return [
            document.summary(section)
            for section in document.sections
            if not PLACEHOLDER.match(section.heading.title)
        ]

    def own_decisions(self) -> list[str]:
        """Return the decisions that were made since this goal was opened."""
        if self.state and self.state.earlier_decisions is not None:
            earlier = set(self.state.earlier_decisions)
            return [d for d in self.decisions() if state.fingerprint(d) not in earlier]
        # The goal was opened elsewhere, so only the dates can tell.
        since = self.purpose_file.last_closed_on
        return [decision for decision in self.decisions() if date_in(decision) >= since]

    def features(self) -> dict[str, int]:
        marks = [feature.mark for feature in Document(self._features_text).tasks]
        verified, failed = marks.count("x"), marks.count("!")
        return {"verified": verified, "pending": len(marks) - verified - failed, "failed": failed}

    def require_open(self) -> None:
        if not self.purpose:
            remedy = "Open one with `isdlc session start PURPOSE`."
            raise IsdlcError("no goal is open", path=self.root, remedy=remedy)


def path_of(root: str, name: str) -> str:
    """Return a goal file's path. Refuse an unsafe link, as the text goes to the model."""
    path = storage.goal_file(root, name)
    files.require_inside(path, root)
    if secret_files.is_secret(os.path.relpath(os.path.realpath(path), os.path.realpath(root))):
        remedy = "Replace the link with a real file or folder."
        raise IsdlcError("links to a private file", path=path, remedy=remedy)
    return path


def read(root: str, name: str) -> str:
    path = path_of(root, name)
    if not os.path.lexists(path):
        return ""
    text = files.read_text(path)
    files.refuse_conflict(text, path)
    return text
