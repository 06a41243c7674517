"""A reply ends or a compaction begins: keep the open goal from being forgotten."""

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
    reminder = reminders.due(hook.workspace, hook.session.id, event, lambda: _is_in_workflow(hook))
    return Reply(status=reminder)


def _is_in_workflow(hook: Hook) -> bool:
    if not hook.may_have_workflow():
        return False
    # Only a workflow in progress pays for importing the engine.
    from isdlc_cache.work.workflow.store import Store

    try:
        store = Store(hook.layout)
        return bool(store.is_kept_by_upstream or store.run_in_progress)
    except IsdlcError:
        # The state is damaged, which the session's start has reported.
        return True
