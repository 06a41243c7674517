"""Compaction is about to begin: tell the summariser to keep the goal and its open tasks."""

from isdlc_cache.clients.events import BeforeCompaction, Reply
from isdlc_cache.work.goals import reminders
from isdlc_hooks.hook import Hook


def handle(hook: Hook, event: BeforeCompaction) -> Reply:
    if hook.session.agent_id:
        return Reply()
    goal = reminders.current(hook.workspace)
    return Reply(status=reminders.for_summariser(goal)) if goal.purpose else Reply()
