"""PreCompact: tells the summariser to keep the goal and its open tasks."""

from isdlc_cache.goals import messages, snapshot
from isdlc_hooks.event import Event


def handle(event: Event) -> str:
    goal = snapshot.current(event.root)
    return messages.for_summariser(goal) if goal.purpose else ""
