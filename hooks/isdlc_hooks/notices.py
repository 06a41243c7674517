"""The messages that tell the user and the model that some context did not arrive."""

from collections.abc import Sequence

from isdlc_cache.base import hooklog
from isdlc_cache.base.errors import IsdlcError, Problem
from isdlc_cache.base.text import clip, one_line
from isdlc_cache.clients.base import is_built_in
from isdlc_cache.clients.events import AgentCall, BeforeCompaction, Event, Reply, Stop
from isdlc_cache.context import markers
from isdlc_cache.context.markers import escape_markers
from isdlc_hooks.hook import Hook

_MOST_SHOWN = 2


def of_problems(problems: Sequence[Problem]) -> list[str]:
    """Sum up problems in one line. It is shown every time, as the user may never run `doctor`."""
    if not problems:
        return []
    line = "isdlc: " + clip(" ".join(map(str, problems[:_MOST_SHOWN])), 800)
    if more := len(problems[_MOST_SHOWN:]):
        line += f" ({more} more in `isdlc cache status`.)"
    return [line]


def failure(hook: Hook, event: Event, error: Exception) -> Reply:
    """Log why a hook has no answer, and say so wherever context was expected."""
    hooklog.record(hook.opened_in, hook.name, error)
    if isinstance(event, Stop | BeforeCompaction):
        return Reply()
    cause = cause_of(error)
    if not isinstance(event, AgentCall) and not hook.session.agent_id:
        status = (
            "# isdlc notice\nThis project's static context could not be sent, and any that is here"
            f" may be out of date: {cause}\n{markers.recovery_advice(hook.cli)}"
        )
        notice = f"isdlc: no context was sent: {cause} `{hook.cli} cache show` fetches it."
        return Reply(status=status, notices=[notice])
    agent = event.agent if isinstance(event, AgentCall) else hook.session.agent
    if is_built_in(hook.client, agent):
        return Reply()
    agent = escape_markers(clip(one_line(agent), 100))
    fetch = f"{hook.cli} cache brief '{agent}' --page 1"
    status = (
        f"# isdlc notice\nYour brief could not be sent: {cause}\nFirst run `{fetch}`."
        " If that fails, read the files that your instructions name."
    )
    notices = [f"isdlc: {agent} got no brief: {cause} It was told to run `{fetch}`."]
    if isinstance(event, AgentCall) and not event.other_hooks:
        return Reply(prompt=f"{event.prompt}\n\n{status}", notices=notices)
    # Beside other hooks the call stays as it is, and the agent is told when it starts.
    return Reply(status=status, notices=notices)


def cause_of(error: Exception) -> str:
    return escape_markers(clip(str(error) if isinstance(error, IsdlcError) else repr(error), 500))
