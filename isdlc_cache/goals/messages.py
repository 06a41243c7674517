"""What the hooks say about a goal, to the model, the summariser and the user."""

from isdlc_cache.goals.goal import FOLDER, Goal
from isdlc_cache.text import clip, one_line, units

# The client's cap on one hook, less a margin for the headings.
ROOM = 9_200
CLOSED = "The goal has been closed, and none is open."

_PURPOSE_ROOM = 4_000
_RECENT = 3


def for_model(goal: Goal, cli: str, room: int = ROOM) -> str:
    purpose = clip(goal.purpose, _PURPOSE_ROOM)
    room -= units(purpose)
    progress = [*(f"Done: {task}" for task in goal.done_tasks[-_RECENT:]), *goal.notes[-_RECENT:]]
    paragraphs = [
        "# isdlc goal",
        "The user has paused this goal:" if goal.is_paused else "The goal of this work:",
        purpose,
        _listed("Open tasks", goal.open_tasks, room // 2),
        _listed("Recent progress, newest first", progress[::-1], room // 4),
        _listed("Recent decisions, newest first", goal.decisions()[: -_RECENT - 1 : -1], room // 4),
        f"The full record is in {FOLDER}/. Keep it current with `{cli} session task done 'TASK'`"
        " and `session note 'TEXT'`. Only the user closes a goal.",
    ]
    return "\n\n".join(filter(None, paragraphs))


def for_user(goal: Goal) -> str:
    counts = f" ({len(goal.open_tasks)} open, {len(goal.done_tasks)} done)" if goal.tasks else ""
    label = "Paused goal" if goal.is_paused else "Goal"
    return f"{label}: {clip(one_line(goal.purpose), 400)}{counts}"


def for_summariser(goal: Goal) -> str:
    purpose = clip(goal.purpose, _PURPOSE_ROOM)
    tasks = _listed(f"Open tasks ({len(goal.open_tasks)})", goal.open_tasks, ROOM - units(purpose))
    lead = "Keep this goal and its open tasks in the summary, word for word, with any progress."
    return "\n\n".join(filter(None, [lead, f"Goal: {purpose}", tasks]))


def reminder(goal: Goal, purpose: str) -> str:
    purpose = clip(purpose, _PURPOSE_ROOM)
    paragraphs = [
        f"This goal is still open: {purpose}",
        _listed("Open tasks", goal.open_tasks, 800),
        "Tell the user so in two lines, and start no new work. They can close it with"
        " `isdlc session close`, pause it with `isdlc session pause`, or simply go on.",
        f"Only if it is fully met, end your reply with <soul-complete>{purpose}</soul-complete>",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _listed(title: str, entries: list[str], room: int) -> str:
    lines = [f"{title}:"]
    for shown, entry in enumerate(entries):
        line = f"- {clip(entry, min(600, room // 2 + 100))}"
        room -= units(line) + 1
        if room < 0:
            lines.append(f"- and {len(entries) - shown:,} more")
            break
        lines.append(line)
    return "\n".join(lines) if entries else ""
