"""A subagent has started or been compacted: send its brief, unless its prompt already has it."""

from isdlc_cache.base import paths
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.text import canonical
from isdlc_cache.clients.base import is_built_in
from isdlc_cache.clients.events import AgentStart, Reply
from isdlc_cache.context import briefs, markers, startup
from isdlc_cache.context.packing import Limits
from isdlc_cache.work import briefing
from isdlc_cache.work.briefing import Briefing
from isdlc_cache.work.workflow import status
from isdlc_hooks import agent_call, catalogs, instructions, notices
from isdlc_hooks.hook import Hook


def handle(hook: Hook, event: AgentStart) -> Reply:
    if not hook.root:
        return Reply()
    return instructions.at_start(hook, _brief_if_due(hook, event))


def _brief_if_due(hook: Hook, event: AgentStart) -> Reply:
    if event.is_compacted:
        return _send_brief(hook, event)
    agent = hook.session.agent
    is_resumed = hook.session.agent_id and hook.conversation.already_sent() is not None
    if is_resumed or hook.conversation.claim_call(canonical(agent)):
        return Reply()
    if prompts := hook.conversation.claim_prompts(canonical(agent)):
        # The gates were checked when it was called.
        return _send_brief(hook, event._replace(first_prompt="\n\n".join(prompts)))
    if is_built_in(hook.client, agent):
        return _send_brief(hook, event)
    ruling = agent_call.check_gates(hook, paths.select(hook.root, hook.session.cwd), agent)
    warnings = [f"isdlc: {ruling.message}"] if ruling.message else []
    if ruling.action == status.DENY:
        # The agent is already running, so all that we can do is tell it to stop.
        stop = f"# isdlc notice\nDo no work. Reply only with this: {ruling.message}"
        return Reply([stop], notices=warnings)
    reply = _send_brief(hook, event)
    return reply._replace(notices=[*warnings, *reply.notices])


def pack_brief(built: Briefing, cli: str, limits: Limits) -> tuple[list[str], list[Problem]]:
    """Split a brief into parts that each fit one hook, and list what went wrong on the way."""
    packed = built.brief.pack(cli, limits)
    return packed.parts, [*built.problems, *startup.packing_shortfalls(packed)]


def _send_brief(hook: Hook, event: AgentStart) -> Reply:
    session = hook.session
    prompt = briefs.without_brief(event.first_prompt)
    selected = paths.select(hook.root, session.cwd, briefing.stated_project(prompt))
    catalog = catalogs.for_hook(hook, selected)
    # In some clients a new subagent inherits its parent's conversation.
    inherited = "" if event.is_compacted else "\n".join(session.history())
    built = briefing.build(selected, catalog, hook.client, session.agent, prompt, inherited)
    parts, problems = pack_brief(built, hook.cli, hook.limits)
    if session.agent_id:
        hook.conversation.record(parts)
    return Reply(markers.label_command_parts(parts), notices=notices.of_problems(problems))
