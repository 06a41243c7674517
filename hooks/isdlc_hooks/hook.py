"""What every event's module shares: the running hook, its deadline, and how it reports trouble."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from isdlc_cache.base import hooklog, launchers, paths, program
from isdlc_cache.base.errors import IsdlcError, Problem
from isdlc_cache.base.paths import checkout_of, find_workspace
from isdlc_cache.base.text import clip
from isdlc_cache.clients.base import Client
from isdlc_cache.clients.events import Reply, Session
from isdlc_cache.context import markers
from isdlc_cache.context.conversations import Conversation
from isdlc_cache.work.workflow import active_entry

if TYPE_CHECKING:
    from isdlc_cache.context.catalog import Catalog

_Result = TypeVar("_Result")


class _Overdue(IsdlcError):
    """Some work is not done by the hook's deadline."""


class Hook:
    def __init__(
        self, client: Client, session: Session, count: int | None, deadline: float
    ) -> None:
        self.client = client
        self.session = session
        # How many size-limited hooks share the reply, or None where one takes all of it.
        self.count = count
        # When to stop waiting for the sources, by `time.monotonic`.
        self.deadline = deadline
        # The checkout that the client was opened in, and the one that it works in now.
        self.opened_in = find_workspace(session.opened_in)
        self.workspace = checkout_of(self.opened_in, session.cwd)
        # The checkout whose install serves this hook, or "" if there is none. A worktree from
        # before the install was committed borrows the main checkout's.
        checkouts = [] if session.is_user_wide else [self.workspace, self.opened_in]
        self.root = next((path for path in checkouts if os.path.isdir(f"{path}/.isdlc")), "")
        self.conversation = Conversation(self.opened_in, session.id, session.agent_id)

    @cached_property
    def layout(self) -> paths.Layout:
        return paths.select(self.root or self.workspace, self.session.cwd)

    @property
    def started_in(self) -> str:
        """Return the subfolder that the client was started in, or "" for the root."""
        folder = os.path.realpath(os.environ.get("ISDLC_STARTED_IN") or self.session.opened_in)
        if not folder.startswith(os.path.join(self.opened_in, "")):
            return ""
        return os.path.relpath(folder, self.opened_in).replace(os.sep, "/")

    def may_have_workflow(self) -> bool:
        """Check cheaply for a workflow in progress. A borrowed install's is not this worktree's."""
        try:
            return self.layout.root == self.workspace and bool(active_entry(self.layout))
        except IsdlcError:
            # The engine says what is wrong with it.
            return True

    def catalog(self) -> "Catalog":
        """Return the catalog of the sources as they are now, or fail in time to say so."""
        # A start that finds its parts stored does without these imports.
        from isdlc_cache.context.source_files import Sources
        from isdlc_cache.sources import freshness

        try:
            catalog = self.in_time(lambda: freshness.current_catalog(self.layout))
        except _Overdue:
            from isdlc_cache.base import processes

            # This rebuild outlives the hook, so that the next one finds it done.
            env = {**os.environ, "ISDLC_PROJECT": self.layout.member}
            processes.detach(launchers.python_command("cache", "rebuild"), cwd=self.root, env=env)
            raise
        if not self.started_in:
            return catalog
        # Started in a subfolder, a client loads less: Claude Code drops the root file's imports.
        sources = Sources(self.root)
        loaded = set(self.client.reading(sources, (), self.started_in).loaded)
        native = {key: sorted(loaded.intersection(own)) for key, own in catalog.native.items()}
        return catalog._replace(native=native, watched=catalog.watched | sources.watched)

    def in_time(self, work: Callable[[], _Result]) -> _Result:
        """Do the work in a thread, and raise `_Overdue` if it is not done by the deadline."""
        outcomes: list[_Result | Exception] = []

        def run() -> None:
            try:
                outcomes.append(work())
            except Exception as error:
                outcomes.append(error)

        worker = threading.Thread(target=run, daemon=True)
        worker.start()
        worker.join(max(0.3, self.deadline - time.monotonic()))
        outcome = outcomes[0] if outcomes else _Overdue("reading it takes longer than a hook may")
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def attempt(self, what: str, fetch: str, work: Callable[[], Reply]) -> Reply:
        """Return the work's reply, or else tell the user and the model how to `fetch` the text."""
        try:
            return work()
        except Exception as error:
            hooklog.record(self.opened_in, what, error)
            cause = str(error) if isinstance(error, IsdlcError) else repr(error)
            line = (
                f"The {what} could not be sent: {clip(cause, 500)} Run `{program.AGENT} {fetch}`."
            )
            advice = "If that fails, read its files. Any earlier text of it may be out of date."
            status = markers.escape_markers(f"# isdlc notice\n{line} {advice}")
            return Reply(status=status, notices=[f"isdlc: {line}"])


def joined(*replies: Reply) -> Reply:
    """Make one reply of several. What two of them say alike is said once."""
    parts, statuses, notices = list[str](), [], list[str]()
    for reply in replies:
        parts += reply.parts
        statuses.append(reply.status)
        notices += reply.notices
    # A transcript shows a text as ours only if it opens with a tag.
    statuses.sort(key=lambda status: status.startswith("[isdlc "), reverse=True)
    status = "\n\n".join(dict.fromkeys(filter(None, statuses)))
    return Reply(parts, status, list(dict.fromkeys(notices)))


def warning(problems: Sequence[Problem]) -> list[str]:
    """Sum up problems in one line. It is shown every time, as the user may never run `doctor`."""
    if not problems:
        return []
    line = "isdlc: " + clip(" ".join(map(str, problems[:2])), 800)
    if more := len(problems[2:]):
        line += f" ({more} more in `isdlc cache status`.)"
    return [line]
