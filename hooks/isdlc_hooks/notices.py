"""Telling the user and the model what did not arrive."""

from collections.abc import Sequence

from isdlc_cache.clients import events
from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.context import markers
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.errors import IsdlcError, Problem
from isdlc_cache.formats.text import clip, one_line
from isdlc_cache.project import hooklog

_MOST_SHOWN = 2


def of_problems(problems: Sequence[Problem]) -> list[str]:
    """One line, shown each time, since the user may never run a command."""
    if not problems:
        return []
    line = "isdlc: " + clip(" ".join(map(str, problems[:_MOST_SHOWN])), 800)
    if more := len(problems[_MOST_SHOWN:]):
        line += f" ({more} more in `isdlc cache status`.)"
    return [line]


def failure(event: Event, error: Exception) -> Reply:
    """Log why a hook has no answer, and say so wherever context was expected."""
    hooklog.record(event.opened_in, event.hook, error)
    if event.kind in (events.STOP, events.BEFORE_COMPACTION) or event.is_built_in:
        return Reply()
    cause = cause_of(error)
    if event.kind != events.AGENT_CALL and not event.agent_id:
        status = (
            "# isdlc notice\nThis project's static context could not be sent, and any that is here"
            f" may be out of date: {cause}\n{markers.recovery_advice(event.cli)}"
        )
        return Reply(status=status, notices=[f"isdlc: no context was sent: {cause}"])
    agent = escape_markers(clip(one_line(event.agent), 100))
    status = (
        f"# isdlc notice\nYour brief could not be sent: {cause}\nFirst run `{event.cli} cache brief"
        f" '{agent}' --page 1`. If that fails, read the files that your instructions name."
    )
    notices = [f"isdlc: {agent} got no brief: {cause}"]
    if event.kind == events.AGENT_CALL:
        return Reply(prompt=f"{event.prompt}\n\n{status}", notices=notices)
    return Reply(status=status, notices=notices)


def cause_of(error: Exception) -> str:
    return escape_markers(clip(str(error) if isinstance(error, IsdlcError) else repr(error), 500))
