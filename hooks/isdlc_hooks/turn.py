"""The model is about to be asked again: a start that is still owed, and a command's share."""

from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.project.conversations import AlreadySent, Conversation
from isdlc_hooks import notices, start


def handle(event: Event) -> Reply:
    if not event.root:
        return Reply()
    owed = _owed_start(event)
    if not event.command:
        return owed
    # A plain start must not pay for the catalog and the packer.
    from isdlc_hooks import command

    try:
        share = command.handle(event)
    except Exception as error:
        share = notices.failure(event, error)
    # A failure would otherwise be told twice.
    statuses = dict.fromkeys(filter(None, [owed.status, share.status]))
    for_user = dict.fromkeys([*owed.notices, *share.notices])
    return Reply([*owed.parts, *share.parts], "\n\n".join(statuses), list(for_user))


def _owed_start(event: Event) -> Reply:
    if not event.occasion:
        return Reply()
    conversation = Conversation(event.opened_in, event.session)
    # A hook with little room has one try, and leaves the rest to the next prompt.
    if event.room and not conversation.claim(f"{event.occasion} early"):
        return Reply()
    if not conversation.claim(event.occasion) and not event.lacks_start:
        return Reply()
    reply = start.handle(event)
    if event.fits(reply):
        return reply
    conversation.release(event.occasion)
    conversation.record(AlreadySent(event.history(), {}))
    return reply._replace(parts=())
