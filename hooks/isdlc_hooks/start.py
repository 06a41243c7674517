"""A conversation starts or goes on: its parts, its goal and its workflow."""

import contextlib

from isdlc_cache import files, hooklog, interpreter, layout
from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.context import starts, tags
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.delimiters import inert
from isdlc_cache.context.packing import Limits
from isdlc_cache.conversations import Conversation, Held
from isdlc_cache.errors import IsdlcError, Problem
from isdlc_cache.goals import messages, snapshot
from isdlc_cache.layout import Layout
from isdlc_cache.project import local_dir
from isdlc_cache.text import units
from isdlc_cache.workflow import assignment, standing
from isdlc_cache.workflow.state import Store
from isdlc_hooks import agent_start, catalogs, notices

# Kept free in the status for the list of what a fork may rely on.
_FORK_ROOM = 2_600


def handle(event: Event) -> Reply:
    if event.agent_id:
        # A subagent has compacted. The goal is its parent's business.
        return agent_start.brief_again(event)
    held = event.history() if event.source == "resume" else []
    cache = Reply()
    if event.root:
        try:
            cache = _cache(event, held)
        except Exception as error:
            cache = notices.failure(event, error)
    is_fork = event.source == "fork"
    workflow = _workflow(event, held)
    room = messages.ROOM - units(cache.status + workflow.status) - (_FORK_ROOM if is_fork else 0)
    try:
        goal = _goal(event, held, room)
        status = [goal.status, workflow.status, cache.status]
    except (IsdlcError, OSError) as error:
        goal = _damaged(event, "goal", error)
        status = [workflow.status, cache.status, goal.status]
    if is_fork and (event.root or goal.status):
        # Its transcript does not exist yet, so all is sent, and the client drops exact repeats.
        status.append(tags.name_current([*cache.parts, goal.status, workflow.status]))
    if event.root:
        Conversation(event.opened_in, event.session).record(Held([*held, *cache.parts], {}))
        _record_interpreter(event.opened_in)
    for_user = [*goal.notices, *workflow.notices, *cache.notices]
    return Reply(cache.parts, "\n\n".join(filter(None, status)), for_user)


def _cache(event: Event, held: list[str]) -> Reply:
    selected = layout.select(event.root, event.cwd)
    catalog = catalogs.current(selected)
    is_compacted = event.source == "compact"
    # One of the hooks is for the status.
    limits = _fewer(event.limits, 1)
    start = starts.plan(catalog, event.client, limits, is_compacted=is_compacted)
    parts = start.packed.parts
    problems = starts.shortfalls(catalog, start, most=3)
    status = ""
    if is_compacted and not parts:
        status = starts.guide_after_compaction(catalog, event.client)
    if not is_compacted:
        problems += catalog.problems
    if event.agent:
        brief, its_problems = _own_brief(event, selected, catalog, parts)
        parts, problems = parts + brief, problems + its_problems
    return Reply(tags.label(parts, held), status, notices.of_problems(problems))


def _own_brief(
    event: Event, selected: Layout, catalog: Catalog, parts: list[str]
) -> tuple[list[str], list[Problem]]:
    """For a main conversation that runs as one of the agents."""
    task = assignment.assign(selected, catalog, event.agent)
    brief = assignment.brief(
        selected, catalog, task, event.client, is_built_in=event.is_built_in, held="\n".join(parts)
    )
    packed = brief.pack(event.cli, _fewer(event.limits, 1 + len(parts)))
    return packed.parts, [*task.problems, *brief.problems(), *starts.packing_shortfalls(packed)]


def _fewer(limits: Limits, used: int) -> Limits:
    if limits.hooks is None:
        return limits
    return limits._replace(hooks=max(0, limits.hooks - used))


def _goal(event: Event, held: list[str], room: int) -> Reply:
    goal = snapshot.current(event.workspace)
    earlier = tags.identifiers(held).get(tags.GOAL, [])
    if goal.purpose:
        text = inert(messages.for_model(goal, event.cli, room))
        return Reply(status=tags.tag(tags.GOAL, text, earlier), notices=[messages.for_user(goal)])
    if earlier:
        return Reply(status=tags.tag(tags.GOAL, messages.CLOSED, earlier))
    return Reply()


def _workflow(event: Event, held: list[str]) -> Reply:
    if not event.has_own_install:
        return Reply()
    try:
        current = standing.own_status(Store(layout.select(event.root, event.cwd)))
    except (IsdlcError, OSError) as error:
        return _damaged(event, "workflow", error)
    earlier = tags.identifiers(held).get(tags.WORKFLOW, [])
    if current:
        status = tags.tag(tags.WORKFLOW, inert(standing.for_model(current, event.cli)), earlier)
        return Reply(status=status, notices=[standing.headline(current)])
    if earlier:
        return Reply(status=tags.tag(tags.WORKFLOW, standing.ENDED, earlier))
    return Reply()


def _damaged(event: Event, what: str, error: Exception) -> Reply:
    hooklog.record(event.opened_in, "session-start", error)
    line = f"The {what} could not be read: {notices.cause_of(error)}"
    return Reply(status=f"# isdlc notice\n{line}", notices=[f"isdlc: {line}"])


def _record_interpreter(root: str) -> None:
    """A fresh clone found us on PATH. With a record, its later starts are the fast kind."""
    if interpreter.is_recorded(root):
        return
    # A warm hook must not pay for `subprocess`.
    from isdlc_cache import git

    path = f"{root}/{interpreter.PROJECT_RECORD}"
    with contextlib.suppress(OSError, IsdlcError):
        # Our token must not end up in a commit.
        if not git.is_tracked(local_dir(root)):
            files.write_atomic(path, interpreter.record(), inside=root, follow_link=False)
