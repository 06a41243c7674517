"""A command or skill is run: send the context that it needs and the start did not send."""

import time

from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import events
from isdlc_cache.clients.events import Reply
from isdlc_cache.context import audience, command_context, markers
from isdlc_cache.context.packing import Limits
from isdlc_hooks.hook import Hook, warning

_START_SECONDS = 2


def handle(hook: Hook, event: events.CommandStart, max_bytes: int = 0) -> Reply:
    if not hook.root:
        return Reply()
    return hook.attempt("context", "cache show", lambda: _context(hook, event, max_bytes))


def changes(hook: Hook, histories: list[list[str]], used: int) -> Reply:
    """Return the new text of what earlier commands sent, since the user may not run them again."""
    catalog = hook.catalog()
    changed = command_context.refresh(catalog, histories, Limits(hook.client.capacity))
    # The number keeps the client from dropping a text that it has seen before.
    messages = markers.label_command_parts(changed.parts, f" Revision {max(map(len, histories))}.")
    outdated = command_context.withdrawn(catalog, histories)
    # One of the hooks is kept for the status.
    if hook.count is not None and used + len(messages) >= hook.count:
        messages, outdated = [], outdated + changed.sections
    if not outdated:
        return Reply(messages)
    names = markers.escape_markers(join_truncated(outdated, 10))
    note = f"What a command sent earlier of these is out of date: {names}."
    return Reply(messages, f"{note}\n{markers.RECOVERY_ADVICE}")


def _context(hook: Hook, event: events.CommandStart, max_bytes: int) -> Reply:
    catalog, client, conversation = hook.catalog(), hook.client, hook.conversation
    recipient = audience.of_command(catalog, event.name, event.arguments, client.name)
    if event.is_second_hook:
        first = audience.of_command(catalog, event.name, "", client.name)
        sent = set(audience.select(catalog.items, first))
        catalog = catalog._replace(items=[item for item in catalog.items if item not in sent])
    # Wait until the start has recorded what it sent, so that none of that is repeated.
    deadline = min(hook.deadline, time.monotonic() + _START_SECONDS)
    while event.races_start and conversation.already_sent() is None and time.monotonic() < deadline:
        time.sleep(0.01)
    history = conversation.already_sent() or hook.session.history()
    planned = command_context.plan(catalog, recipient, Limits(client.capacity, hook.count), history)
    reply = Reply(markers.label_command_parts(planned.parts), notices=warning(planned.problems()))
    if not reply.fits(max_bytes):
        names = ", ".join(planned.sections)
        notice = f"# isdlc notice\nThis command needs {names}, too long to be sent with it."
        return Reply(status=f"{notice}\n{markers.RECOVERY_ADVICE}")
    if reply.parts:
        conversation.record([*(text for text in history if text not in reply.parts), *reply.parts])
    return reply
