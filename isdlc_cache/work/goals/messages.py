"""Words what the hooks say about a goal to the model, the summariser and the user."""

from collections.abc import Sequence

from isdlc_cache.base.text import clip, one_line, units
from isdlc_cache.work.goals.snapshot import RECENT, Snapshot
from isdlc_cache.work.goals.storage import FOLDER

# Claude Code limits a hook to 10,000 characters. This leaves a margin for the headings.
ROOM = 9_200
CLOSED = "The goal has been closed, and none is open."

_PURPOSE_ROOM = 4_000


def for_model(goal: Snapshot, cli: str, room: int = ROOM) -> str:
    purpose = clip(goal.purpose, _PURPOSE_ROOM)
    room -= units(purpose)
    progress = [f"Done: {task}" for task in goal.done_tasks[-RECENT:]]
    progress += goal.recent_notes
    return _paragraphs(
        "# isdlc goal",
        "The user has paused this goal:" if goal.is_paused else "The goal of this work:",
        purpose,
        _listed("Open tasks", goal.open_tasks, room // 2),
        _listed("Recent progress, newest first", progress[::-1], room // 4),
        _listed("Recent decisions, newest first", goal.recent_decisions[::-1], room // 4),
        f"The full record is in {FOLDER}/. Keep it current with `{cli} session task done 'TASK'`"
        " and `session note 'TEXT'`. Only the user closes a goal.",
    )


def for_user(goal: Snapshot) -> str:
    label = "Paused goal" if goal.is_paused else "Goal"
    line = f"{label}: {clip(one_line(goal.purpose), 400)}"
    if goal.open_tasks or goal.done_tasks:
        line += f" ({len(goal.open_tasks)} open, {len(goal.done_tasks)} done)"
    return line


def for_summariser(goal: Snapshot) -> str:
    purpose = clip(goal.purpose, _PURPOSE_ROOM)
    return _paragraphs(
        "Keep this goal and its open tasks in the summary, word for word, with any progress.",
        f"Goal: {purpose}",
        _listed(f"Open tasks ({len(goal.open_tasks)})", goal.open_tasks, ROOM - units(purpose)),
    )


def reminder(goal: Snapshot, cli: str) -> str:
    purpose = clip(goal.reminded_purpose, _PURPOSE_ROOM)
    return _paragraphs(
        f"This goal is still open: {purpose}",
        _listed("Open tasks", goal.open_tasks, 800),
        "Tell the user so in two lines, and start no new work. They can close it with"
        f" `{cli} session close`, pause it with `{cli} session pause`, or simply go on.",
        f"Only if it is fully met, end your reply with <soul-complete>{purpose}</soul-complete>",
    )


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def _listed(title: str, entries: Sequence[str], room: int) -> str:
    if not entries:
        return ""
    lines = [f"{title}:"]
    for shown, entry in enumerate(entries):
        line = f"- {clip(entry, min(600, room // 2 + 100))}"
        room -= units(line) + 1
        if room < 0:
            lines.append(f"- and {len(entries) - shown:,} more")
            break
        lines.append(line)
    return "\n".join(lines)
