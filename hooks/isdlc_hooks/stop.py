"""The model has ended a reply: remind it of the open goal, if a reminder is due."""

from isdlc_cache.clients.events import Reply, Stop
from isdlc_cache.goals import reminders
from isdlc_cache.project import program
from isdlc_hooks.hook import Hook


def handle(hook: Hook, event: Stop) -> Reply:
    if hook.session.agent_id:
        return Reply()
    reminder = reminders.due(
        hook.workspace,
        hook.session.id,
        event.last_message,
        is_continuing=event.is_continuing,
        is_waiting=event.is_waiting,
        cli=program.name(),
    )
    return Reply(status=reminder)
