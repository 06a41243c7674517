"""A conversation starts or resumes: send the startup context, the goal and the workflow status."""

import os
import shutil
import sys
from typing import NamedTuple

from isdlc_cache.base import hooklog, jsonfile, launchers, paths, program, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import join_truncated, units
from isdlc_cache.clients import table
from isdlc_cache.clients.events import Reply, Start
from isdlc_cache.context import markers
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.work.goals import reminders
from isdlc_hooks import instructions, notices
from isdlc_hooks.hook import Hook

# Room in the status for the list that tells a fork which of its inherited texts are current.
_FORK_ROOM = 2_600

_OUTDATED = "isdlc: an earlier release set up this project. Run `isdlc update`."


class _StartupContext(NamedTuple):
    parts: list[str]
    status: str
    notices: list[str]


def handle(hook: Hook, event: Start) -> Reply:
    already_sent = hook.session.history() if event.source == "resume" or event.key else []
    context = Reply()
    if hook.root:
        try:
            parts, note, warnings = _load_or_pack(hook, event)
            context = Reply(markers.label_parts(parts, already_sent), note, warnings)
            context = _with_changed_command_context(hook, event, context, already_sent)
        except Exception as error:
            context = notices.failure(hook, event, error)
    is_fork = event.source == "fork"
    workflow = _workflow_status(hook, already_sent)
    bearings = ""
    if hook.root and not already_sent:
        bearings = _bearings(hook, names_paths=bool(context.parts or workflow.status))
    used = units(context.status + workflow.status + bearings) + (_FORK_ROOM if is_fork else 0)
    try:
        goal = _goal_status(hook, already_sent, used)
        status = [goal.status, workflow.status, context.status]
    except (IsdlcError, OSError) as error:
        goal = _report_unreadable(hook, "goal", error)
        status = [workflow.status, context.status, goal.status]
    if is_fork and (hook.root or goal.status):
        # A fork has no transcript yet, so everything is sent. The client drops exact repeats.
        status.append(markers.name_current([*context.parts, goal.status, workflow.status]))
    if hook.root:
        hook.conversation.record([*already_sent, *context.parts])
        if event.key:
            # Otherwise a later turn would send it all again.
            hook.conversation.claim(event.key)
        launchers.save_if_missing(hook.opened_in)
    for_user = [*goal.notices, *workflow.notices, *context.notices]
    if event.is_outdated:
        for_user.append(_OUTDATED)
    status.append(bearings)
    reply = Reply(context.parts, "\n\n".join(filter(None, status)), for_user)
    return instructions.at_start(hook, reply) if hook.root else reply


def with_brief(hook: Hook, agent: str, reply: Reply) -> Reply:
    """Add what the conversation lacks of the brief of the agent that it runs as."""
    # Most starts run as no agent, and skip these imports.
    from isdlc_cache.work import briefing
    from isdlc_hooks import agent_start, catalogs

    selected = paths.select(hook.root, hook.session.cwd)
    # The start's hook may still be running, so we work out what it sends.
    sent = "\n".join([*_load_or_pack(hook, Start()).parts, *hook.session.history()])
    built = briefing.build(
        selected, catalogs.for_hook(hook, selected), hook.client, agent, "", sent
    )
    parts, problems = agent_start.pack_brief(built, hook.cli, hook.limits)
    return reply._replace(
        parts=[*reply.parts, *markers.label_command_parts(parts)],
        notices=[*reply.notices, *notices.of_problems(problems)],
    )


def _bearings(hook: Hook, *, names_paths: bool) -> str:
    """Tell the model where the project and our programs are, if it could not find them."""
    lines = []
    if names_paths and os.path.realpath(hook.session.cwd) != hook.workspace:
        lines.append(f"Paths from isdlc start at the project's root, {hook.workspace}.")
    # Claude Code's adapter puts them on PATH.
    if hook.client.name != table.DEFAULT and not shutil.which(program.AGENT):
        folder = os.path.dirname(sys.executable)
        if os.path.exists(os.path.join(folder, program.AGENT)):
            lines.append(f"`{program.AGENT}` and `{program.PERSON}` are in {folder}, not on PATH.")
    return escape_markers("\n".join(lines))


def _with_changed_command_context(
    hook: Hook, event: Start, context: Reply, already_sent: list[str]
) -> Reply:
    """Add the new text of what earlier commands sent, since the user may not run them again."""
    histories = hook.conversation.of_other_sessions() if event.source == "fork" else [already_sent]
    histories = [[*old, *context.parts] for old in histories if markers.command_deliveries(old)]
    if not histories:
        return context
    # Most conversations have run no command, and skip these imports.
    from isdlc_cache.context import command_context
    from isdlc_hooks import catalogs

    catalog = catalogs.current(paths.select(hook.root, hook.session.cwd), hook.deadline)
    changed = command_context.refresh(catalog, histories, hook.limits._replace(hooks=None))
    ignored = command_context.withdrawn(catalog, histories)
    parts, notes = [*context.parts, *changed.messages], [context.status]
    # One of the hooks is kept for the status.
    if hook.limits.hooks is not None and len(parts) >= hook.limits.hooks:
        parts = list(context.parts)
        ignored += sorted(set().union(*changed.packed.contents))
        notes.append(markers.recovery_advice(hook.cli))
    if ignored:
        names = escape_markers(join_truncated(ignored, 10))
        notes.append(f"What a command sent earlier of these is out of date: {names}.")
    return context._replace(parts=parts, status="\n".join(filter(None, notes)))


def _load_or_pack(hook: Hook, event: Start) -> _StartupContext:
    """Reuse the last start's parts while the catalog and the registered hooks are the same."""
    selected = paths.select(hook.root, hook.session.cwd)
    path = signing.local_path(selected, f"startup-{hook.client.name}")
    saved = signing.Memo(path, selected.root, key=[*hook.limits, hook.cli, hook.started_in])
    is_reusable = not hook.session.agent and event.source != "compact"
    if is_reusable and (stored := saved.load()):
        return _StartupContext(*stored)
    context, watched = _pack(hook, event, selected)
    # If the cache file could not be written, the next start must try again.
    if is_reusable and paths.CACHE in watched:
        saved.save(context, watched)
    return context


def _pack(hook: Hook, event: Start, selected: Layout) -> tuple[_StartupContext, dict[str, str]]:
    """Return the startup context, and the stamps of the files that it came from."""
    # Most starts find their parts stored, and skip these imports.
    from isdlc_cache.context import startup
    from isdlc_cache.work import briefing
    from isdlc_hooks import agent_start, catalogs

    catalog = catalogs.for_hook(hook, selected)
    is_compacted = event.source == "compact"
    # One of the hooks is kept for the status.
    limits = hook.limits.less(1)._replace(keeps_apart=hook.limits.hooks is None)
    planned = startup.plan(catalog, hook.client.name, limits, is_compacted=is_compacted)
    parts = planned.packed.parts
    problems = startup.shortfalls(catalog, planned, most=3)
    status = ""
    if is_compacted and not parts:
        status = startup.guide_after_compaction(catalog, hook.client.name)
    if not is_compacted:
        problems += catalog.problems
    if agent := hook.session.agent:
        # The main conversation runs as an agent, as with `claude --agent`.
        built = briefing.build(selected, catalog, hook.client, agent, already_sent="\n".join(parts))
        brief, more = agent_start.pack_brief(built, hook.cli, hook.limits.less(1 + len(parts)))
        parts, problems = parts + brief, problems + more
    return _StartupContext(parts, status, notices.of_problems(problems)), catalog.watched


def _goal_status(hook: Hook, already_sent: list[str], used: int) -> Reply:
    """Describe the goal. `used` is the length of the other text in the same hook's output."""
    current = reminders.current(hook.workspace)
    earlier = markers.identifiers(already_sent).get(markers.GOAL, [])
    if current.purpose:
        text = escape_markers(reminders.for_model(current, hook.cli, reminders.ROOM - used))
        status = markers.tag(markers.GOAL, text, earlier)
        return Reply(status=status, notices=[reminders.for_user(current)])
    if earlier:
        return Reply(status=markers.tag(markers.GOAL, reminders.CLOSED, earlier))
    return Reply()


def _workflow_status(hook: Hook, already_sent: list[str]) -> Reply:
    if not hook.has_own_install:
        return Reply()
    selected = paths.select(hook.root, hook.session.cwd)
    earlier = markers.identifiers(already_sent).get(markers.WORKFLOW, [])
    if not earlier and not _may_have_run(selected):
        return Reply()
    # The engine takes over 20 ms to import, and most starts have no workflow.
    from isdlc_cache.work.workflow import status, store

    try:
        current = status.own_status(store.Store(selected))
    except (IsdlcError, OSError) as error:
        return _report_unreadable(hook, "workflow", error)
    if current:
        text = escape_markers(status.for_model(current, hook.cli))
        tagged = markers.tag(markers.WORKFLOW, text, earlier)
        return Reply(status=tagged, notices=[status.headline(current)])
    if earlier:
        return Reply(status=markers.tag(markers.WORKFLOW, status.ENDED, earlier))
    return Reply()


def _may_have_run(selected: Layout) -> bool:
    path = os.path.join(selected.root, selected.state)
    try:
        return os.path.lexists(path) and bool(jsonfile.read_object(path).get("active_workflow"))
    except IsdlcError:
        # The engine says what is wrong with it.
        return True


def _report_unreadable(hook: Hook, what: str, error: Exception) -> Reply:
    hooklog.record(hook.opened_in, "session-start", error)
    line = f"The {what} could not be read: {notices.cause_of(error)}"
    return Reply(status=f"# isdlc notice\n{line}", notices=[f"isdlc: {line}"])
