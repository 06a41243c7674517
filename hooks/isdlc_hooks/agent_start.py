"""An agent has started: its brief, unless its prompt already has it."""

from isdlc_cache.agents import briefing
from isdlc_cache.clients import events, table
from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.context import briefs, markers, startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.errors import Problem
from isdlc_cache.formats.text import canonical
from isdlc_cache.project import paths
from isdlc_cache.project.conversations import AlreadySent, Conversation
from isdlc_cache.project.paths import Layout
from isdlc_cache.workflow import quick_check
from isdlc_hooks import agent_call, catalogs, notices


def handle(event: Event) -> Reply:
    if not event.root:
        return Reply()
    if event.source == "compact":
        return _brief(event)
    conversation = Conversation(event.opened_in, event.session, event.agent_id)
    is_resumed = bool(event.agent_id and conversation.already_sent())
    if is_resumed or conversation.claim_call(canonical(event.agent)):
        return Reply()
    if event.is_built_in:
        return _brief(event)
    ruling = agent_call.judge(event, paths.select(event.root, event.cwd))
    warnings = [f"isdlc: {ruling.message}"] if ruling.message else []
    if ruling.action == quick_check.DENY:
        # It came by a route on which no hook can refuse it.
        stop = f"# isdlc notice\nDo no work. Reply only with this: {ruling.message}"
        return Reply([stop], notices=warnings)
    reply = _brief(event)
    return reply._replace(notices=[*warnings, *reply.notices])


def _brief(event: Event) -> Reply:
    """The whole brief, in parts. Its first prompt, if known, still says what the task is."""
    prompt = briefs.without_brief(event.prompt)
    member = briefing.stated(prompt, "MONOREPO CONTEXT", "--project ")
    selected = paths.select(event.root, event.cwd, member)
    catalog = catalogs.current(selected, event.deadline)
    # In some clients a new subagent inherits its parent's conversation.
    inherited = "\n".join(event.history()) if event.kind == events.AGENT_START else ""
    brief, task = briefing.build(
        selected, catalog, table.find(event.client), event.agent, prompt, inherited
    )
    packed = brief.pack(event.cli, event.limits)
    parts = markers.label_command_parts(packed.parts)
    if event.agent_id:
        Conversation(event.opened_in, event.session, event.agent_id).record(AlreadySent(parts, {}))
    problems = [*task.problems, *brief.problems(), *startup.packing_shortfalls(packed)]
    return Reply(parts, notices=notices.of_problems(problems))


def beside_start(
    event: Event, selected: Layout, catalog: Catalog, parts: list[str]
) -> tuple[list[str], list[Problem]]:
    """The brief's parts, for a main conversation that runs as one of the agents."""
    brief, task = briefing.build(
        selected, catalog, table.find(event.client), event.agent, "", "\n".join(parts)
    )
    packed = brief.pack(event.cli, event.limits.less(1 + len(parts)))
    return packed.parts, [*task.problems, *brief.problems(), *startup.packing_shortfalls(packed)]
