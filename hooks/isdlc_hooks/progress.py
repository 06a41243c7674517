"""Where the work stands, for a conversation that starts: its goal and its workflow."""

from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.context import markers
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals import messages, snapshot
from isdlc_cache.project import hooklog, paths
from isdlc_cache.workflow import quick_check
from isdlc_hooks import notices


def goal(event: Event, held: list[str], used: int) -> Reply:
    """`used` is what else stands in the same hook."""
    current = snapshot.current(event.workspace)
    earlier = markers.identifiers(held).get(markers.GOAL, [])
    if current.purpose:
        text = escape_markers(messages.for_model(current, event.cli, messages.ROOM - used))
        status = markers.tag(markers.GOAL, text, earlier)
        return Reply(status=status, notices=[messages.for_user(current)])
    if earlier:
        return Reply(status=markers.tag(markers.GOAL, messages.CLOSED, earlier))
    return Reply()


def workflow(event: Event, held: list[str]) -> Reply:
    if not event.has_own_install:
        return Reply()
    selected = paths.select(event.root, event.cwd)
    earlier = markers.identifiers(held).get(markers.WORKFLOW, [])
    if not earlier and not quick_check.may_be_in_progress(selected):
        return Reply()
    # Only a project with a workflow in progress pays for the workflow engine.
    from isdlc_cache.workflow import status, store

    try:
        current = status.own_status(store.Store(selected))
    except (IsdlcError, OSError) as error:
        return damaged(event, "workflow", error)
    if current:
        text = markers.tag(
            markers.WORKFLOW, escape_markers(status.for_model(current, event.cli)), earlier
        )
        return Reply(status=text, notices=[status.headline(current)])
    if earlier:
        return Reply(status=markers.tag(markers.WORKFLOW, status.ENDED, earlier))
    return Reply()


def damaged(event: Event, what: str, error: Exception) -> Reply:
    hooklog.record(event.opened_in, "session-start", error)
    line = f"The {what} could not be read: {notices.cause_of(error)}"
    return Reply(status=f"# isdlc notice\n{line}", notices=[f"isdlc: {line}"])
