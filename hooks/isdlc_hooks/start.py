"""A conversation starts or goes on: its parts, its goal and its workflow."""

import contextlib

from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.context import markers
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import units
from isdlc_cache.project import interpreter, paths
from isdlc_cache.project.conversations import AlreadySent, Conversation
from isdlc_cache.project.root import local_dir
from isdlc_cache.system import files, git
from isdlc_hooks import notices, progress, startup_cache

# Kept free in the status for the list of what a fork may rely on.
_FORK_ROOM = 2_600


def handle(event: Event) -> Reply:
    held = event.history() if event.source == "resume" or event.occasion else []
    cache = Reply()
    if event.root:
        try:
            cache = _cache(event, held)
        except Exception as error:
            cache = notices.failure(event, error)
    is_fork = event.source == "fork"
    workflow = progress.workflow(event, held)
    used = units(cache.status + workflow.status) + (_FORK_ROOM if is_fork else 0)
    try:
        goal = progress.goal(event, held, used)
        status = [goal.status, workflow.status, cache.status]
    except (IsdlcError, OSError) as error:
        goal = progress.damaged(event, "goal", error)
        status = [workflow.status, cache.status, goal.status]
    if is_fork and (event.root or goal.status):
        # Its transcript does not exist yet, so all is sent, and the client drops exact repeats.
        status.append(markers.name_current([*cache.parts, goal.status, workflow.status]))
    if event.root:
        conversation = Conversation(event.opened_in, event.session)
        conversation.record(AlreadySent([*held, *cache.parts], {}))
        if event.occasion:
            # So that no later turn takes it for still owed.
            conversation.claim(event.occasion)
        _record_interpreter(event.opened_in)
    for_user = [*goal.notices, *workflow.notices, *cache.notices]
    return Reply(cache.parts, "\n\n".join(filter(None, status)), for_user)


def _cache(event: Event, held: list[str]) -> Reply:
    selected = paths.select(event.root, event.cwd)
    found = startup_cache.load(event, selected)
    if not found:
        # Most starts find their parts stored, and need neither the catalog nor the packer.
        from isdlc_hooks import build_startup

        # One of the hooks is for the status.
        limits = event.limits.less(1)._replace(keeps_apart=event.limits.hooks is None)
        found = build_startup.pack(event, selected, limits)
        startup_cache.save(event, selected, found)
    return Reply(markers.label_parts(found.parts, held), found.status, found.notices)


def _record_interpreter(root: str) -> None:
    """A fresh clone found us on PATH. With a record, its later starts are the fast kind."""
    if interpreter.is_recorded(root):
        return
    path = f"{root}/{interpreter.PROJECT_RECORD}"
    with contextlib.suppress(OSError, IsdlcError):
        # Our token must not end up in a commit.
        if not git.is_tracked(local_dir(root)):
            files.write_atomic(path, interpreter.record(), inside=root, follow_link=False)
