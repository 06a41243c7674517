"""A reply ends or a compaction begins: keep the open goal from being forgotten."""

from isdlc_cache.base import paths, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.events import BeforeCompaction, Reply, Stop
from isdlc_cache.work.goals import reminders
from isdlc_hooks.hook import Hook


def handle(hook: Hook, event: Stop | BeforeCompaction) -> Reply:
    if hook.session.agent_id:
        return Reply()
    if isinstance(event, BeforeCompaction):
        goal = reminders.current(hook.workspace)
        return Reply(status=reminders.for_summariser(goal)) if goal.purpose else Reply()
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
    # Only a reminder that is otherwise due pays for importing the engine.
    from isdlc_cache.work.workflow import active_entry
    from isdlc_cache.work.workflow.store import Store

    try:
        layout = paths.select(hook.workspace, hook.session.cwd)
        store = Store(layout)
        return bool(active_entry(layout) if store.is_kept_by_upstream else store.run_in_progress)
    except IsdlcError:
        # The state is damaged, which the session's start has reported.
        return True
