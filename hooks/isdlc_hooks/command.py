"""A command is run: the items that it needs and the conversation lacks."""

import time

from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.context import audience, command_context, markers, startup
from isdlc_cache.project import paths
from isdlc_cache.project.conversations import AlreadySent, Conversation
from isdlc_hooks import catalogs, notices

_START_SECONDS = 2


def handle(event: Event) -> Reply:
    if not event.root:
        return Reply()
    catalog = catalogs.current(paths.select(event.root, event.cwd), event.deadline)
    reader = audience.of_command(catalog, event.command, event.arguments, event.client)
    conversation = Conversation(event.opened_in, event.session, event.agent_id)
    if event.races_start:
        _wait_for_start(conversation, event.deadline)
    held = conversation.already_sent() or AlreadySent(event.history(), {})
    share = command_context.plan(catalog, reader, held, event.limits)
    if not event.fits(Reply(share.messages)):
        names = ", ".join(sorted(set().union(*share.packed.contents)))
        notice = f"# isdlc notice\nThis command needs {names}, too long to be sent with it."
        return Reply(status=f"{notice}\n{markers.recovery_advice(event.cli)}")
    if share.messages:
        conversation.record(share.held)
    return Reply(
        share.messages, notices=notices.of_problems(startup.packing_shortfalls(share.packed))
    )


def _wait_for_start(conversation: Conversation, deadline: float) -> None:
    """Until it has recorded what it sends, a share would repeat some of that."""
    deadline = min(deadline, time.monotonic() + _START_SECONDS)
    while conversation.already_sent() is None and time.monotonic() < deadline:
        time.sleep(0.01)
