"""SessionStart: the goal, and after compaction also the guide to the cache."""

import os

from isdlc_cache import launchers
from isdlc_cache.context import tags
from isdlc_cache.context.delimiters import inert
from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals import messages, snapshot
from isdlc_cache.goals.places import FOLDER
from isdlc_hooks.event import Event, session_start_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    Answer = TypeVar("Answer")


def handle(event: Event) -> str:
    guide = _attempt(event, lambda: _guide(event)) or ""
    goal, notice = _attempt(event, lambda: _goal(event, len(guide))) or ("", "")
    return session_start_output("\n\n".join(filter(None, [goal, guide])), notice)


def _attempt(event: Event, work: "Callable[[], Answer]") -> "Answer | None":
    """A damaged goal must not cost the guide, nor the other way round."""
    try:
        return work()
    except (IsdlcError, OSError) as error:
        from isdlc_cache import hooklog

        hooklog.record(event.root, "session-start", error)
        return None


def _guide(event: Event) -> str:
    is_wanted = event.text("source") == "compact" and not event.is_user_wide
    if not is_wanted or not event.has_project:
        return ""
    from isdlc_cache import layout
    from isdlc_cache.context import store

    return store.current(layout.select(event.root, event.cwd))["compact_guide"]


def _goal(event: Event, used: int) -> tuple[str, str]:
    goal = snapshot.current(event.root)
    was_sent = event.text("source") == "resume" and os.path.isdir(os.path.join(event.root, FOLDER))
    earlier = tags.held_by(event.text("transcript_path")).get(tags.GOAL, []) if was_sent else []
    if not goal.purpose:
        return tags.tag("goal", messages.CLOSED, earlier) if earlier else "", ""
    home = os.path.expanduser("~") if event.is_user_wide else event.root
    runtime = launchers.registered(home).get(f"{'--user ' * event.is_user_wide}session-start")
    cli = launchers.cli_command(runtime, user=event.is_user_wide) if runtime else "isdlc"
    text = inert(messages.for_model(goal, cli, messages.ROOM - used))
    return tags.tag("goal", text, earlier), messages.for_user(goal)
