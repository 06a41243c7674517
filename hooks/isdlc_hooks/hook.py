"""What every event's module knows about the running hook: its client, session and project."""

import os

from isdlc_cache.base import program
from isdlc_cache.base.paths import checkout_of, find_workspace
from isdlc_cache.clients.base import Client
from isdlc_cache.clients.events import Session
from isdlc_cache.context.conversations import Conversation
from isdlc_cache.context.packing import Limits


class Hook:
    def __init__(
        self, client: Client, name: str, session: Session, limits: Limits, deadline: float
    ) -> None:
        self.client = client
        self.name = name
        self.session = session
        self.limits = limits
        # When to stop waiting for the sources, by `time.monotonic`.
        self.deadline = deadline
        # The checkout that the client was opened in, and the one that it works in now.
        self.opened_in = find_workspace(session.opened_in)
        self.workspace = checkout_of(self.opened_in, session.cwd)
        # The checkout whose install serves this hook, or "" if there is none.
        # A worktree from before the install was committed has none of its own.
        checkouts = [] if session.is_user_wide else [self.workspace, self.opened_in]
        self.root = next((path for path in checkouts if os.path.isdir(f"{path}/.isdlc")), "")
        # The command with which the model runs isdlc.
        self.cli = program.AGENT
        self.conversation = Conversation(self.opened_in, session.id, session.agent_id)

    @property
    def started_in(self) -> str:
        """Return the subfolder that the client was started in, or "" for the root."""
        folder = os.path.realpath(os.environ.get("ISDLC_STARTED_IN") or self.session.opened_in)
        is_below = folder.startswith(os.path.join(self.opened_in, ""))
        return os.path.relpath(folder, self.opened_in).replace(os.sep, "/") if is_below else ""

    @property
    def has_own_install(self) -> bool:
        """A worktree that borrows the main checkout's install has no part in its workflow."""
        return bool(self.root) and self.root == self.workspace
