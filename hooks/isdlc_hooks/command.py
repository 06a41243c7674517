"""A command or skill is run: send the context that it needs and the start did not send."""

import time

from isdlc_cache.base import paths
from isdlc_cache.clients.events import Command, Reply
from isdlc_cache.context import audience, command_context, markers, startup
from isdlc_hooks import catalogs, notices
from isdlc_hooks.hook import Hook

_START_SECONDS = 2


def handle(hook: Hook, event: Command, max_bytes: int = 0) -> Reply:
    if not hook.root:
        return Reply()
    catalog = catalogs.for_hook(hook, paths.select(hook.root, hook.session.cwd))
    recipient = audience.of_command(catalog, event.name, event.arguments, hook.client.name)
    if event.is_second_hook:
        first = audience.of_command(catalog, event.name, "", hook.client.name)
        sent = set(audience.select(catalog.items, first))
        catalog = catalog._replace(items=[item for item in catalog.items if item not in sent])
    if event.races_start:
        _wait_for_start(hook)
    already_sent = hook.conversation.already_sent() or hook.session.history()
    planned = command_context.plan(catalog, recipient, hook.limits, already_sent)
    if not Reply(planned.messages).fits(max_bytes):
        names = ", ".join(sorted(set().union(*planned.packed.contents)))
        notice = f"# isdlc notice\nThis command needs {names}, too long to be sent with it."
        return Reply(status=f"{notice}\n{markers.recovery_advice(hook.cli)}")
    if planned.messages:
        earlier = [text for text in already_sent if text not in planned.messages]
        hook.conversation.record([*earlier, *planned.messages])
    problems = startup.packing_shortfalls(planned.packed)
    return Reply(planned.messages, notices=notices.of_problems(problems))


def _wait_for_start(hook: Hook) -> None:
    """Wait until the startup hook has recorded what it sent, so that none of it is repeated."""
    deadline = min(hook.deadline, time.monotonic() + _START_SECONDS)
    while hook.conversation.already_sent() is None and time.monotonic() < deadline:
        time.sleep(0.01)
