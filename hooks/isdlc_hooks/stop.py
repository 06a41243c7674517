"""The model has ended a reply: remind it of the open goal, if a reminder is due."""

from isdlc_cache.base import paths, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.events import Reply, Stop
from isdlc_cache.work.goals import reminders
from isdlc_cache.work.workflow.store import Store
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
        is_headless=event.is_headless,
        is_in_workflow=lambda: _is_in_workflow(hook),
        cli=program.name(),
    )
    return Reply(status=reminder)


def _is_in_workflow(hook: Hook) -> bool:
    try:
        store = Store(paths.select(hook.workspace, hook.session.cwd))
        return bool(store.active_entry if store.is_kept_by_upstream else store.run_in_progress)
    except IsdlcError:
        # The state is damaged, which the session's start has reported.
        return True
