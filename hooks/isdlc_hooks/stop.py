"""A reply has ended: one reminder a conversation while a goal is open."""

from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.goals import reminders
from isdlc_cache.project import program


def handle(event: Event) -> Reply:
    if event.agent_id:
        return Reply()
    reminder = reminders.due(
        event.workspace,
        event.session,
        event.last_message,
        is_continuing=event.is_continuing,
        is_waiting=event.is_waiting,
        cli=program.name(),
    )
    return Reply(status=reminder)
