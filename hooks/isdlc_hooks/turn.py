"""The model is about to be asked again: send what a client with fewer events has missed so far."""

from isdlc_cache.clients import events
from isdlc_cache.clients.events import Reply, Start
from isdlc_cache.context import markers
from isdlc_hooks import agent, command, instructions, start
from isdlc_hooks.hook import Hook, joined


def handle(hook: Hook, event: events.BeforeRequest) -> Reply:
    if not hook.root:
        return Reply()
    reply = _start_if_due(hook, event)
    if event.agent:
        brief = hook.attempt("brief", agent.fetch(event.agent), lambda: _brief(hook, event.agent))
        reply = joined(reply, brief)
    if event.touch:
        return instructions.after_tool(hook, reply, event.touch, event.max_bytes)
    if event.command:
        return joined(reply, command.handle(hook, event.command, event.max_bytes))
    return reply


def _start_if_due(hook: Hook, event: events.BeforeRequest) -> Reply:
    conversation, due = hook.conversation, event.start
    # A hook with little room tries once, and leaves what does not fit to the next prompt.
    if not due or (event.max_bytes and not conversation.claim(f"{due.key} early")):
        return Reply()
    if not conversation.claim(due.key) and not event.is_start_lost:
        return Reply()
    reply = start.handle(hook, due)
    if reply.fits(event.max_bytes):
        return reply
    conversation.release(due.key)
    conversation.record(hook.session.history())
    return reply._replace(parts=())


def _brief(hook: Hook, name: str) -> Reply:
    # The start's hook may still be running, so we work out what it sends.
    sent = "\n".join([*start.startup_context(hook, Start()).parts, *hook.session.history()])
    reply = agent.brief(hook, name, "", sent)
    return reply._replace(parts=markers.label_command_parts(reply.parts))
