"""PreCompact: tells the summariser to keep the goal and its open tasks."""

from isdlc_cache.goals import messages
from isdlc_cache.goals.goal import Goal
from isdlc_hooks.event import Event


def handle(event: Event) -> str:
    goal = Goal(event.root)
    return messages.for_summariser(goal) if goal.purpose else ""
