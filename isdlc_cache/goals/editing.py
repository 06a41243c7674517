"""Changes to the goal files. Each touches only its own lines."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from isdlc_cache import files
from isdlc_cache.errors import IsdlcError, suggest
from isdlc_cache.goals import completion, goal, local_files, markup, snapshot, state
from isdlc_cache.goals.goal import Goal, Task
from isdlc_cache.goals.places import ACTIVE, DECISIONS, PURPOSE
from isdlc_cache.text import clip, one_line

MAX_TEXT = 2_000

_TITLES = {
    PURPOSE: "# Soul Purpose\n",
    ACTIVE: "# Active Context\n\n## Progress\n",
    DECISIONS: "# Decisions\n",
    "CLAUDE-patterns.md": "# Patterns\n",
    "CLAUDE-troubleshooting.md": "# Troubleshooting\n",
}


@contextmanager
def changing(root: str, *, must_be_open: bool = True) -> Iterator[Goal]:
    """The goal, locked against other commands."""
    # A refusal comes first, so that it leaves not even the lock behind.
    current = Goal(root)
    if must_be_open:
        current.require_open()
    local_files.hide_from_git(root)
    with local_files.lock(root):
        current = Goal(root)
        if must_be_open:
            current.require_open()
        yield current
    snapshot.refresh(root)


def clean(text: str, what: str) -> str:
    """Typed text in the form that reads back unchanged."""
    lines = text.encode(errors="replace").decode().replace("\0", "").splitlines()
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in lines)).strip()
    if goal.means_none(text):
        raise IsdlcError(f"the {what} is empty", remedy="Say it in a few words.")
    if len(text) > MAX_TEXT:
        cause = f"the {what} has {len(text):,} characters, over the limit of {MAX_TEXT:,}"
        raise IsdlcError(cause, remedy="Shorten it, and keep the detail in a document.")
    return text


def start(root: str, purpose: str, *, replace: bool, conversation: str = "") -> str:
    """Open a goal. Returns the one that it replaced, if any."""
    purpose = clean(purpose, "goal")
    with changing(root, must_be_open=False) as current:
        # A purpose that only `hook-activate` knew is taken over, not replaced.
        earlier = "" if current.purpose == purpose != current.written_purpose else current.purpose
        if earlier and not replace:
            cause = f"a goal is already open: {clip(one_line(earlier), 120)}"
            raise IsdlcError(cause, remedy="Close it, or pass --replace to archive it.")
        if earlier:
            archive(current)
        for name, title in _TITLES.items():
            if not os.path.lexists(goal.path_of(root, name)):
                _save(root, name, title)
        _save(root, PURPOSE, _with_purpose(goal.read(root, PURPOSE), markup.escape(purpose)))
        decided = [completion.fingerprint(decision) for decision in current.decisions()]
        state.activate(
            root, purpose, goal_file=True, conversation=conversation, earlier_decisions=decided
        )
    return earlier


def archive(current: Goal) -> None:
    """Move the purpose, tasks and notes into a closed entry. The caller holds the lock."""
    root = current.root
    _write_down(current)
    text = goal.read(root, PURPOSE)
    lines, (held, end) = text.split("\n"), goal.purpose_span(text)
    # A heading below the title belongs to the goal.
    first = min([held[0], *(span.start for _, span in markup.entries(text))])
    body = re.sub(r"\n+-{3,}$", "", "\n".join(lines[first:end]).strip())
    kept, moved = _take_work(goal.read(root, ACTIVE))
    heading = f"## [CLOSED] — {time.strftime('%Y-%m-%d')}"
    head, older = "\n".join(lines[:first]), "\n".join(lines[end:])
    _save(root, PURPOSE, _join(head, goal.NO_PURPOSE, "---", heading, body, moved, older))
    if moved:
        _save(root, ACTIVE, _join(kept))
    state.deactivate(root)


def add_task(root: str, text: str) -> str:
    text = one_line(clean(text, "task"))
    with changing(root) as current:
        _write_down(current)
        if text in current.open_tasks:
            return text
        content = goal.read(root, ACTIVE) or _TITLES[ACTIVE]
        line = f"- [ ] {markup.escape(text)}"
        spans = (
            s for title, s in markup.entries(content) if title.lower() in ("progress", "tasks")
        )
        if span := next(spans, None):
            lines = content.split("\n")
            last = max(index for index in span if lines[index].strip())
            _save(root, ACTIVE, "\n".join([*lines[: last + 1], line, *lines[last + 1 :]]))
        else:
            _save(root, ACTIVE, _join(content, f"## Progress\n{line}"))
    return text


def finish_task(root: str, text: str) -> str:
    with changing(root) as current:
        task = _find_task(current.tasks, one_line(clean(text, "task")))
        lines = goal.read(root, ACTIVE).split("\n")
        lines[task.line] = re.sub(r"\[[ !xX]\]", "[x]", lines[task.line], count=1)
        _save(root, ACTIVE, "\n".join(lines))
    return task.text


def add_note(root: str, text: str, *, is_decision: bool) -> None:
    text = markup.escape(clean(text, "note"))
    name, label = (DECISIONS, "") if is_decision else (ACTIVE, "[SYNC] ")
    with changing(root) as current:
        _write_down(current)
        heading = f"## {label}{time.strftime('%Y-%m-%d %H:%M')}"
        _save(root, name, _join(goal.read(root, name) or _TITLES[name], heading, text))


def set_active(root: str, *, active: bool, conversation: str = "") -> str:
    with changing(root) as current:
        if not current.state:
            state.activate(root, current.purpose, goal_file=True)
        state.update(root, active=active, completed="", opened_in=conversation)
    return current.purpose


def activate(root: str, purpose: str, *, conversation: str = "") -> str:
    """Turn the reminder on for `purpose`, whatever the goal files say."""
    purpose = clean(purpose, "goal")
    local_files.hide_from_git(root)
    with local_files.lock(root):
        is_written = goal.parse_purpose(goal.read(root, PURPOSE)) == purpose
        state.activate(root, purpose, goal_file=is_written, conversation=conversation)
    return purpose


def _write_down(current: Goal) -> None:
    """Work on a purpose that only `hook-activate` knew must not pass to the next goal."""
    if not current.written_purpose:
        text = goal.read(current.root, PURPOSE) or _TITLES[PURPOSE]
        _save(current.root, PURPOSE, _with_purpose(text, markup.escape(current.purpose)))


def _find_task(tasks: list[Task], text: str) -> Task:
    wanted = text.casefold()
    exact = sorted((t for t in tasks if t.text.casefold() == wanted), key=lambda t: t.done)
    partial = [t for t in tasks if wanted in t.text.casefold() and not t.done]
    if exact or len(partial) == 1:
        return (exact or partial)[0]
    if partial:
        listed = "; ".join(task.text for task in partial[:5])
        raise IsdlcError(f"'{text}' matches several tasks: {listed}", remedy="Give more of it.")
    names = (task.text for task in tasks if not task.done)
    raise IsdlcError(f"no open task '{text}'", remedy=suggest(text, names))


def _with_purpose(text: str, purpose: str) -> str:
    """`text`, which has no purpose or only a placeholder, with this one."""
    lines, (held, end) = text.split("\n"), goal.purpose_span(text)
    if held:
        shown = markup.visible_lines(text)[held[0]].strip()
        lines[held[0]] = lines[held[0]].replace(shown, purpose, 1)
        return "\n".join(lines)
    head, closed = "\n".join(lines[:end]).rstrip().removesuffix("\n---"), "\n".join(lines[end:])
    return _join(head, purpose, "---" if closed else "", closed)


def _take_work(text: str) -> tuple[str, str]:
    """The active context less its tasks and notes, and those by themselves."""
    lines = text.split("\n")
    notes = [span for title, span in markup.entries(text) if goal.is_note(title)]
    in_notes = {index for span in notes for index in span}
    listed: set[int] = set()
    for task in goal.parse_tasks(text):
        margin, index = _margin(lines[task.line]), task.line
        listed.add(index)
        while (index := index + 1) < len(lines) and _margin(lines[index]) > margin:
            listed.add(index)
    tasks = "\n".join(lines[index] for index in sorted(listed - in_notes))
    demoted = ("#" + "\n".join(lines[span.start : span.stop]).lstrip() for span in notes)
    kept = (line for i, line in enumerate(lines) if i not in listed and i not in in_notes)
    return "\n".join(kept), _join(tasks, *demoted).strip("\n")


def _margin(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else 0


def _join(*paragraphs: str) -> str:
    return "\n\n".join(p.strip("\n") for p in paragraphs if p.strip()) + "\n"


def _save(root: str, name: str, text: str) -> None:
    path = goal.path_of(root, name)
    data = files.encode_like(text, files.read_bytes(path) if os.path.exists(path) else b"")
    if len(data) > files.MAX_SOURCE_BYTES:
        cause = f"it would grow past the limit of {files.MAX_SOURCE_BYTES:,} bytes"
        raise IsdlcError(cause, path=path, remedy="Move its oldest entries to another file.")
    files.write_atomic(path, data, inside=root, locked=True)
