"""Moves a goal into files of its own, so that branches which each close one merge cleanly.

What the goal added to the shared files is taken out again, which leaves them the same on every
branch.
"""

import re
import time

from isdlc_cache.goals import goal, state
from isdlc_cache.goals.document import Document, Section, join
from isdlc_cache.goals.goal import Goal
from isdlc_cache.goals.purpose import PurposeFile
from isdlc_cache.goals.storage import ACTIVE, CLOSED, CLOSED_DECISIONS, DECISIONS, PURPOSE

TASK_SECTIONS = ("progress", "tasks")


def archive(current: Goal) -> None:
    """Archive the purpose, tasks, notes and decisions. The caller holds the lock."""
    root = current.root
    purpose_file = PurposeFile(goal.read(root, PURPOSE))
    emptied, purpose = purpose_file.without_purpose()
    active, work = _take_work(current.active)
    earlier, decisions = _take_decisions(current)
    entry = join(f"## [CLOSED] — {time.strftime('%Y-%m-%d')}", purpose, work)
    name = _file_name(current.purpose, entry + decisions)
    # The copies come first, so that an interruption loses nothing.
    goal.save(root, f"{CLOSED}/{name}", entry)
    if decisions:
        goal.save(root, f"{CLOSED_DECISIONS}/{name}", join(decisions))
        goal.save(root, DECISIONS, earlier)
    goal.save(root, PURPOSE, emptied)
    if work:
        goal.save(root, ACTIVE, active)
    state.deactivate(root)


def _file_name(purpose: str, content: str) -> str:
    """Make a name that sorts by time, and that no other branch gives to other content."""
    now = time.strftime("%Y-%m-%d-%H%M%S", time.gmtime())
    words = re.findall(r"[a-z0-9]+", purpose.lower()[:40])
    return "-".join([now, *words, state.fingerprint(content)]) + ".md"


def _take_decisions(current: Goal) -> tuple[str, str]:
    """Split the decisions file into the text that stays, and what was noted for this goal."""
    document, own = current.decisions_file, current.own_decisions()
    taken: set[int] = set()
    for section in document.sections:
        # What people wrote by hand stays where it is.
        if goal.NOTED_AT.fullmatch(section.heading.title) and document.summary(section) in own:
            taken.update(section.lines)
    return _without(document, taken), "\n".join(document.lines[index] for index in sorted(taken))


def _take_work(active: Document) -> tuple[str, str]:
    """Split the active context into the text that stays, and the tasks and notes to archive."""
    in_tasks: set[int] = set()
    for task in active.tasks:
        last = max(index for index in task.lines if active.lines[index].strip())
        in_tasks.update(range(task.lines.start, last + 1))
    tasks = "\n".join(active.lines[index] for index in sorted(in_tasks - active.note_lines))
    notes = []
    for section in active.sections:
        if section.is_note:
            notes.append(_demoted(active, section))
    kept = _without(active, in_tasks | active.note_lines)
    if not any(section.heading.title.lower() in TASK_SECTIONS for section in active.sections):
        # A goal with tasks has added this heading, and one without must leave the same text.
        kept = join(kept, "## Progress")
    work = Document(join(tasks, *notes)).with_fence_closed()
    return kept, work.strip("\n")


def _without(document: Document, taken: set[int]) -> str:
    return join("\n".join(line for index, line in enumerate(document.lines) if index not in taken))


def _demoted(active: Document, section: Section) -> str:
    """Return the section with its heading one level down, to go inside a closed entry."""
    heading = active.lines[section.lines.start].strip()
    if not heading.startswith("##"):
        heading = f"## {section.heading.title}"
    return "\n".join(
        [f"#{heading}", *active.lines[section.heading.lines.stop : section.lines.stop]]
    )
