"""The model is about to be asked again: send any missing startup context, and a command's."""

from isdlc_cache.clients.events import Reply, Start, Turn
from isdlc_hooks import command, instructions, notices, start
from isdlc_hooks.hook import Hook


def handle(hook: Hook, event: Turn) -> Reply:
    if not hook.root:
        return Reply()
    first = _start_if_due(hook, event, event.start) if event.start else Reply()
    if event.agent:
        first = start.with_brief(hook, event.agent, first)
    if event.touch:
        return instructions.after_tool(hook, first, event.touch, event.max_bytes)
    if not event.command:
        return first
    try:
        second = command.handle(hook, event.command, event.max_bytes)
    except Exception as error:
        second = notices.failure(hook, event.command, error)
    # If both failed for one reason, say it once.
    statuses = dict.fromkeys(filter(None, [first.status, second.status]))
    for_user = dict.fromkeys([*first.notices, *second.notices])
    return Reply([*first.parts, *second.parts], "\n\n".join(statuses), list(for_user))


def _start_if_due(hook: Hook, turn: Turn, event: Start) -> Reply:
    conversation = hook.conversation
    # A hook with little room tries once, and leaves what does not fit to the next prompt.
    if turn.max_bytes and not conversation.claim(f"{event.key} early"):
        return Reply()
    if not conversation.claim(event.key) and not turn.is_start_lost:
        return Reply()
    reply = start.handle(hook, event)
    if reply.fits(turn.max_bytes):
        return reply
    conversation.release(event.key)
    conversation.record(hook.session.history())
    return reply._replace(parts=())
