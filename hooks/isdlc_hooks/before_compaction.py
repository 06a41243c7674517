"""Compaction is about to begin: the summariser is told to keep the goal and its open tasks."""

from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.goals import messages, snapshot


def handle(event: Event) -> Reply:
    if event.agent_id:
        return Reply()
    goal = snapshot.current(event.workspace)
    return Reply(status=messages.for_summariser(goal)) if goal.purpose else Reply()
