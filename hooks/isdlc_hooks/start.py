"""A conversation starts or resumes: send the startup context, the goal and the workflow status."""

import os
import sys

from isdlc_cache.base import files, launchers, paths, signing
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.program import AGENT, PERSON
from isdlc_cache.base.text import units
from isdlc_cache.clients import table
from isdlc_cache.clients.events import Reply, Start
from isdlc_cache.context import markers
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.work.goals import reminders
from isdlc_hooks import instructions
from isdlc_hooks.hook import Hook, joined, warning

# Room in the status for the list that tells a fork which of its inherited texts are current.
_FORK_ROOM = 2_600
_OUTDATED = "isdlc: an earlier release set up this project. Run `isdlc update`."
_NO_COMMAND_HOOKS = Problem(
    "", "Some context comes only with a command, and no hook runs for one", "Run `isdlc update`."
)


def handle(hook: Hook, event: Start) -> Reply:
    history = hook.session.history() if event.source == "resume" or event.key else []
    reply = Reply(notices=[_OUTDATED] if event.is_outdated else [])
    if hook.root:
        workflow = hook.attempt("workflow", "workflow status", lambda: _workflow(hook, history))
        context = hook.attempt("context", "cache show", lambda: _context(hook, event, history))
        reply = joined(workflow, context, reply)
        if not history:
            reply = joined(reply, _bearings(hook, names_paths=bool(reply.context)))
        hook.conversation.record([*history, *context.parts])
        launchers.save_if_missing(hook.opened_in)
        reply = joined(reply, instructions.at_start(hook, reply.context))
    room = reminders.ROOM - units(reply.status) - (_FORK_ROOM if event.source == "fork" else 0)
    goal = hook.attempt("goal", "session status", lambda: _goal(hook, history, room))
    reply = joined(goal, reply)
    if event.source == "fork" and (hook.root or reply.status):
        # A fork has no transcript yet, so everything is sent. The client drops exact repeats.
        reply = joined(reply, Reply(status=markers.name_current(reply.context)))
    if hook.root and event.key:
        # Otherwise a later turn would send it all again.
        hook.conversation.claim(event.key)
    return reply


def startup_context(hook: Hook, event: Start) -> Reply:
    """Return the parts, untagged. The last start's are reused while no source has changed."""
    path = signing.local_path(hook.layout, f"startup-{hook.client.name}")
    memo = signing.Memo(path, hook.root, key=[hook.count, hook.started_in, event.has_command_hooks])
    is_compacted = event.source == "compact"
    if not is_compacted and (stored := memo.load()):
        return Reply(*stored)
    # This and the later imports are for work that most starts do not have.
    from isdlc_cache.context import packing, startup

    catalog, client = hook.catalog(), hook.client.name
    # One of the hooks is kept for the status.
    limits = packing.Limits(hook.client.capacity, hook.count, hook.count is None).less(1)
    planned = startup.plan(catalog, client, limits, is_compacted=is_compacted)
    problems = startup.shortfalls(catalog, planned, most=3)
    if is_compacted:
        return Reply(planned.packed.parts, notices=warning(problems))
    if not event.has_command_hooks and startup.relies_on_commands(catalog):
        problems.append(_NO_COMMAND_HOOKS)
    reply = Reply(planned.packed.parts, notices=warning([*problems, *catalog.problems]))
    # If the cache file could not be written, the next start must try again.
    if paths.CACHE in catalog.watched:
        memo.save(reply, catalog.watched)
    return reply


def _context(hook: Hook, event: Start, history: list[str]) -> Reply:
    """Return those parts of the static context that the conversation lacks."""
    reply = startup_context(hook, event)
    if name := hook.session.agent:
        # The main conversation runs as an agent, as with `claude --agent`.
        from isdlc_hooks import agent

        reply = joined(reply, agent.brief(hook, name, "", reply.context, 1 + len(reply.parts)))
    reply = reply._replace(parts=markers.label_parts(reply.parts, history))
    histories = hook.conversation.of_other_sessions() if event.source == "fork" else [history]
    if with_commands := list(filter(markers.command_deliveries, histories)):
        from isdlc_hooks import command

        reply = joined(reply, command.changes(hook, with_commands, len(reply.parts)))
    return reply


def _workflow(hook: Hook, history: list[str]) -> Reply:
    earlier = markers.identifiers(history).get(markers.WORKFLOW, [])
    if not earlier and not hook.may_have_workflow():
        return Reply()
    from isdlc_cache.work.workflow import status, store

    if current := status.own_status(store.Store(hook.layout)):
        text = escape_markers(status.for_model(current, AGENT))
        return Reply([], markers.tag(markers.WORKFLOW, text, earlier), [status.headline(current)])
    return Reply(status=markers.tag(markers.WORKFLOW, status.ENDED, earlier) if earlier else "")


def _goal(hook: Hook, history: list[str], room: int) -> Reply:
    earlier = markers.identifiers(history).get(markers.GOAL, [])
    goal = reminders.current(hook.workspace)
    if goal.purpose:
        text = escape_markers(reminders.for_model(goal, AGENT, room))
        return Reply([], markers.tag(markers.GOAL, text, earlier), [reminders.for_user(goal)])
    return Reply(status=markers.tag(markers.GOAL, reminders.CLOSED, earlier) if earlier else "")


def _bearings(hook: Hook, *, names_paths: bool) -> Reply:
    """Tell the model where the project and our programs are, if it could not find them."""
    lines = []
    if names_paths and os.path.realpath(hook.session.cwd) != hook.workspace:
        lines.append(f"Paths from isdlc start at the project's root, {hook.workspace}.")
    # Claude Code's adapter puts them on PATH.
    if hook.client.name != table.DEFAULT and not files.locate_program(AGENT):
        folder = os.path.dirname(sys.executable)
        if os.path.exists(os.path.join(folder, AGENT)):
            lines.append(f"`{AGENT}` and `{PERSON}` are in {folder}, not on PATH.")
    return Reply(status=escape_markers("\n".join(lines)))
