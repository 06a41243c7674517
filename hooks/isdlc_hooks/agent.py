"""An agent is called or started: check the workflow's gates, and send the agent its brief."""

import shlex

from isdlc_cache.base import paths, program
from isdlc_cache.base.text import canonical, clip, one_line
from isdlc_cache.clients.base import is_built_in
from isdlc_cache.clients.events import AgentCall, AgentStart, Reply
from isdlc_cache.context import briefs, markers
from isdlc_cache.context.items import SEPARATOR
from isdlc_cache.context.packing import Limits
from isdlc_cache.work import briefing
from isdlc_hooks import instructions
from isdlc_hooks.hook import Hook, joined, warning

# iSDLC's own hooks on an agent's call, which only check it.
_ISDLC_HOOKS = ("/pre-task-dispatcher.cjs", "/persona-extension-composer-validator.cjs")


def handle(hook: Hook, event: AgentCall | AgentStart) -> Reply:
    if not hook.root:
        return Reply()
    name = event.agent if isinstance(event, AgentCall) else hook.session.agent
    if isinstance(event, AgentStart):
        reply = hook.attempt("brief", fetch(name), lambda: _start(hook, event))
    else:
        reply = hook.attempt("brief", fetch(name), lambda: _call(hook, event))
    # Only a failure has a status. Most built-in agents have no brief, so for them it is no loss.
    if reply.status and is_built_in(hook.client, name):
        reply = Reply()
    if isinstance(event, AgentStart):
        return joined(reply, instructions.at_start(hook, reply.context))
    # Beside other hooks the call stays as it is, and the agent is told when it starts.
    if reply.status and not event.other_hooks:
        return reply._replace(prompt=event.prompt + SEPARATOR + reply.status)
    return reply


def fetch(name: str) -> str:
    """Return the arguments with which an agent can print its own brief."""
    return f"cache brief {shlex.quote(clip(one_line(name), 100))} --page 1"


def brief(hook: Hook, name: str, prompt: str, already_sent: str, used: int = 0) -> Reply:
    """Return a brief in untagged parts, for the hooks that are left once `used` are taken."""
    built = briefing.build(hook.layout, hook.catalog(), hook.client, name, prompt, already_sent)
    packed = built.brief.pack(Limits(hook.client.capacity, hook.count).less(used))
    return Reply(packed.parts, notices=warning([*built.problems, *packed.problems()]))


def _call(hook: Hook, event: AgentCall) -> Reply:
    """Add the brief to the agent's prompt, where no size limit applies."""
    name, prompt = event.agent, event.prompt
    hook.layout = paths.select(hook.root, hook.session.cwd, briefing.stated_project(prompt))
    if hook.layout.problem:
        raise hook.layout.problem
    gates = _check_gates(hook, name, prompt)
    if gates.refusal or canonical(name) not in (catalog := hook.catalog()).agents:
        return gates
    # Of two hooks that rewrite a call, the client keeps only the last to finish. No one can tell
    # what another hook will do, so then the brief waits for the agent's start.
    if not all(command.endswith(_ISDLC_HOOKS) for command in event.other_hooks):
        hook.conversation.note_call(name, prompt, has_brief=False)
        return gates
    built = briefing.build(hook.layout, catalog, hook.client, name, prompt, already_sent=prompt)
    reply = Reply(notices=[*gates.notices, *warning(built.problems)])
    if text := briefing.mask_for_isdlc(built.brief.text(), hook.root, built.assignment.active):
        reply = reply._replace(prompt=prompt + SEPARATOR + text)
    hook.conversation.note_call(name, reply.prompt or prompt, has_brief=True)
    return reply


def _start(hook: Hook, event: AgentStart) -> Reply:
    """Send the brief after a compaction, or at a start unless the prompt already has it."""
    session, conversation = hook.session, hook.conversation
    prompt, inherited, gates = briefs.without_brief(event.first_prompt), "", Reply()
    if not event.is_compacted:
        is_resumed = session.agent_id and conversation.already_sent() is not None
        if is_resumed or conversation.claim_brief(session.agent):
            return Reply()
        # In some clients a new subagent inherits its parent's conversation.
        inherited = "\n".join(session.history())
        prompt = SEPARATOR.join(conversation.claim_prompts(session.agent))
        # An agent that was called has passed the gates.
        if not prompt and not is_built_in(hook.client, session.agent):
            gates = _check_gates(hook, session.agent, "")
    if gates.refusal:
        # The agent is already running, so all that we can do is tell it to stop.
        stop = f"# isdlc notice\nDo no work. Reply only with this: {gates.refusal}"
        return Reply([stop], notices=[f"isdlc: {gates.refusal}"])
    hook.layout = paths.select(hook.root, session.cwd, briefing.stated_project(prompt))
    reply = brief(hook, session.agent, prompt, inherited)
    if session.agent_id:
        conversation.record(reply.parts)
    return joined(gates, reply._replace(parts=markers.label_command_parts(reply.parts)))


def _check_gates(hook: Hook, name: str, prompt: str) -> Reply:
    """Return a refusal or a warning if the workflow in progress does not want this agent now."""
    if not hook.may_have_workflow():
        return Reply()
    # Only a workflow in progress pays for importing the engine.
    from isdlc_cache.work.workflow import status

    phase = briefing.stated(prompt, "Phase key")
    ruling = status.judge_delegation(hook.layout, name, phase, program.AGENT)
    message = markers.escape_markers(ruling.message)
    if ruling.action == status.DENY:
        return Reply(refusal=message)
    return Reply(notices=[f"isdlc: {message}"] if message else [])
