"""Edits the goal files. Each edit touches only its own lines.

Closing moves what the goal added into files of its own. That leaves the shared files as they were
before it, so branches that each close a goal merge and rebase cleanly.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.text import clip, one_line
from isdlc_cache.work.goals import goal, reminders, storage
from isdlc_cache.work.goals.document import BOX, Document, GoalSection, GoalTask, escape, join
from isdlc_cache.work.goals.goal import NO_PURPOSE, Goal, PurposeFile, means_none
from isdlc_cache.work.goals.storage import ACTIVE, CLOSED, CLOSED_DECISIONS, DECISIONS, PURPOSE

MAX_TEXT = 2_000

_TITLES = {
    PURPOSE: "# Soul Purpose\n",
    ACTIVE: "# Active Context\n\n## Progress\n",
    DECISIONS: "# Decisions\n",
    storage.PATTERNS: "# Patterns\n",
    storage.TROUBLESHOOTING: "# Troubleshooting\n",
}


@contextmanager
def changing(root: str, *, must_be_open: bool = True) -> Iterator[Goal]:
    """Yield the goal, locked against other commands."""
    # Check before locking, so that a refused command leaves no lock file.
    Goal(root, must_be_open=must_be_open)
    with storage.lock(root):
        storage.hide_from_git(root)
        yield Goal(root, must_be_open=must_be_open)
    reminders.refresh(root)


def clean(text: str, what: str) -> str:
    """Normalize typed text so that it reads back unchanged. Refuse an empty or long one."""
    lines = text.encode(errors="replace").decode().replace("\0", "").splitlines()
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, lines))).strip()
    if means_none(text):
        raise IsdlcError(f"the {what} is empty", remedy="Say it in a few words.")
    if len(text) > MAX_TEXT:
        cause = f"the {what} has {len(text):,} characters, over the limit of {MAX_TEXT:,}"
        raise IsdlcError(cause, remedy="Shorten it, and keep the detail in a document.")
    return text


def start(root: str, purpose: str, *, replace: bool, conversation: str = "") -> str:
    """Open a goal, and return the one that it replaced, if any.

    Here and below, `conversation` is the one that runs the command. Its current reply gets no
    reminder.
    """
    purpose = clean(purpose, "goal")
    with changing(root, must_be_open=False) as current:
        earlier = current.purpose
        if earlier == purpose and not current.purpose_file.purpose:
            # A purpose that only `hook-activate` knew is taken over, not replaced.
            earlier = ""
        if earlier and not replace:
            cause = f"a goal is already open: {clip(one_line(earlier), 120)}"
            raise IsdlcError(cause, remedy="Close it, or pass --replace to archive it.")
        if earlier:
            archive(current)
        present = []
        for name, title in _TITLES.items():
            if os.path.lexists(goal.path_of(root, name)):
                present.append(name)
            else:
                goal.save(root, name, title)
        _write_purpose(root, purpose)
        decided = " ".join(map(storage.fingerprint, Goal(root).listed_decisions))
        found = {"earlier_decisions": decided, "earlier_files": " ".join(present)}
        _remind_of(root, purpose, goal_file=True, opened_in=conversation, **found)
    return earlier


def add_task(root: str, text: str) -> str:
    text = one_line(clean(text, "task"))
    with changing(root) as current:
        _ensure_purpose_is_written(current)
        if text not in current.open_tasks:
            goal.save(root, ACTIVE, _with_task(Document(_appendable(root, ACTIVE)), text))
    return text


def finish_task(root: str, text: str) -> str:
    with changing(root) as current:
        task = _find_task(current.tasks, one_line(clean(text, "task")))
        lines, index = list(current.active.lines), task.lines.start
        lines[index] = BOX.sub("[x]", lines[index], count=1)
        goal.save(root, ACTIVE, "\n".join(lines))
    return task.text


def add_note(root: str, text: str, *, is_decision: bool) -> None:
    text = escape(clean(text, "note"))
    name, mark = (DECISIONS, "") if is_decision else (ACTIVE, "[SYNC] ")
    heading = f"## {mark}{time.strftime('%Y-%m-%d %H:%M')}"
    with changing(root) as current:
        _ensure_purpose_is_written(current)
        goal.save(root, name, join(_appendable(root, name), heading, text))


def set_active(root: str, *, active: bool, conversation: str = "") -> str:
    with changing(root) as current:
        if not current.state:
            _remind_of(root, current.purpose, goal_file=True)
        goal.save_state(root, active=active, completed="", opened_in=conversation)
    return current.purpose


def activate(root: str, purpose: str, *, conversation: str = "") -> str:
    """Turn the reminder on for `purpose`, whatever the goal files say."""
    purpose = clean(purpose, "goal")
    with storage.lock(root):
        storage.hide_from_git(root)
        is_written = PurposeFile(goal.read(root, PURPOSE)).purpose == purpose
        _remind_of(root, purpose, goal_file=is_written, opened_in=conversation)
    return purpose


def deactivate(root: str) -> None:
    storage.remove(root, os.path.join(root, storage.STATE))


def _remind_of(root: str, purpose: str, **fields: str | bool) -> None:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    first = {"version": goal.STATE_FORMAT, "soul_purpose": purpose, "started_at": now}
    goal.save_state(root, is_new=True, active=True, **first, **fields)


def _ensure_purpose_is_written(current: Goal) -> None:
    """Write a `hook-activate` purpose to the goal file, so that its tasks are archived with it."""
    if not current.purpose_file.purpose:
        _write_purpose(current.root, current.purpose)


def _write_purpose(root: str, purpose: str) -> None:
    text = PurposeFile(_appendable(root, PURPOSE)).opened(purpose)
    if PurposeFile(text).purpose != purpose:
        cause = "the goal would not read back as it was typed"
        remedy = "Begin the file with `# Soul Purpose`, and close any `<!--` in it."
        raise IsdlcError(cause, path=goal.path_of(root, PURPOSE), remedy=remedy)
    goal.save(root, PURPOSE, text)


def _appendable(root: str, name: str) -> str:
    text = goal.read(root, name)
    return Document(text).with_fence_closed() if text.strip() else _TITLES[name]


def _with_task(active: Document, text: str) -> str:
    line = f"- [ ] {escape(text)}"
    section = _task_section(active)
    if not section:
        return join(active.text, f"## Progress\n{line}")
    end = active.trimmed(section.lines).stop
    following = active.lines[end:]
    if following and following[0].strip() and not following[0].startswith("#"):
        # An underlined heading would otherwise read as more of the task.
        following.insert(0, "")
    return "\n".join([*active.lines[:end], line, *following])


def _task_section(active: Document) -> GoalSection | None:
    named = (one for one in active.sections if one.heading.title.lower() in ("progress", "tasks"))
    return next(named, None)


def _find_task(tasks: list[GoalTask], text: str) -> GoalTask:
    wanted, open_tasks = text.casefold(), [task for task in tasks if not task.done]
    for task in [*open_tasks, *tasks]:
        if task.text.casefold() == wanted:
            return task
    partial = [task for task in open_tasks if wanted in task.text.casefold()]
    if len(partial) == 1:
        return partial[0]
    if partial:
        listed = "; ".join(task.text for task in partial[:5])
        raise IsdlcError(f"'{text}' matches several tasks: {listed}", remedy="Give more of it.")
    remedy = suggest(text, (task.text for task in open_tasks))
    raise IsdlcError(f"no open task '{text}'", remedy=remedy)


def archive(current: Goal) -> None:
    """Close the goal, or finish an interrupted close. The caller holds the lock.

    The copies are written first and the purpose goes last, so an interruption loses nothing.
    """
    root = current.root
    earlier_files = current.state.earlier_files.split() if current.state else []
    if current.purpose:
        _ensure_purpose_is_written(current)
        emptied, purpose = PurposeFile(goal.read(root, PURPOSE)).without_purpose()
        active, work = _take_work(current.active)
        earlier, decisions = _take_decisions(current)
        name = _archive_name(current, purpose + work + decisions)
        heading = f"## [CLOSED] — {time.strftime('%Y-%m-%d')}"
        _add_to_archive(root, f"{CLOSED}/{name}", heading, purpose, work)
        if decisions:
            _add_to_archive(root, f"{CLOSED_DECISIONS}/{name}", "", decisions)
            goal.save(root, DECISIONS, earlier)
        if work:
            goal.save(root, ACTIVE, active)
        goal.save(root, PURPOSE, emptied)
    for name, title in _TITLES.items():
        is_empty = goal.read(root, name).replace(NO_PURPOSE, "").split() == title.split()
        if is_empty and name not in earlier_files:
            files.remove(goal.path_of(root, name))
    deactivate(root)


def _archive_name(current: Goal, content: str) -> str:
    """Choose a name that sorts by time, and that no other branch gives to other content."""
    if current.state and re.fullmatch(storage.ARCHIVED, current.state.closing):
        return current.state.closing
    now = time.strftime("%Y-%m-%d-%H%M%S", time.gmtime())
    words = re.findall(r"[a-z0-9]+", current.purpose.lower()[:40])
    name = "-".join([now, *words, storage.fingerprint(content)]) + ".md"
    if not current.state:
        _remind_of(current.root, current.purpose, goal_file=True)
    goal.save_state(current.root, closing=name)
    return name


def _add_to_archive(root: str, name: str, heading: str, *texts: str) -> None:
    """Write an archive file. An interrupted close may have put some of the texts there already."""
    written = goal.read(root, name)
    missing = [text for text in texts if text.strip() not in written]
    goal.save(root, name, join(written or heading, *missing))


def _take_decisions(current: Goal) -> tuple[str, str]:
    """Split the decisions file into the text that stays, and what was noted for this goal."""
    document, own = current.decisions_file, current.own_decisions()
    taken: set[int] = set()
    for section in document.sections:
        # What people wrote by hand stays where it is.
        if goal.NOTED_AT.fullmatch(section.heading.title) and document.summary(section) in own:
            taken.update(section.lines)
    return document.without(taken), document.text_of(taken)


def _take_work(active: Document) -> tuple[str, str]:
    """Split the active context into the text that stays, and the tasks and notes to archive."""
    in_tasks = set().union(*(active.trimmed(task.lines) for task in active.tasks))
    tasks = active.text_of(in_tasks - active.note_lines)
    notes = [_demoted(active, section) for section in active.sections if section.is_note]
    kept = active.without(in_tasks | active.note_lines)
    if not _task_section(active):
        # A goal with tasks has added this heading, and one without must leave the same text.
        kept = join(kept, "## Progress")
    return kept, Document(join(tasks, *notes)).with_fence_closed().strip("\n")


def _demoted(active: Document, section: GoalSection) -> str:
    """Return the section with its heading one level down, to go inside a closed entry."""
    heading = active.lines[section.lines.start].strip()
    if not heading.startswith("##"):
        heading = f"## {section.heading.title}"
    body = active.lines[section.heading.lines.stop : section.lines.stop]
    return "\n".join([f"#{heading}", *body])
