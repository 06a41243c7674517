"""What a hook is given and what it answers, in no client's wire format."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from isdlc_cache.context.limits import Limits

# A conversation begins or goes on: `source` is startup, resume, fork, clear or compact.
START = "start"
# The user has typed a command, or the model has invoked one.
COMMAND = "command"
# The model is about to be asked again, after a prompt or a tool's result. This may bring a
# command, and a start for which the client had no hook.
TURN = "turn"
# The model calls an agent, whose prompt can still be changed.
AGENT_CALL = "agent call"
# An agent has been started, by whatever route.
AGENT_START = "agent start"
BEFORE_COMPACTION = "before compaction"
# The model has ended a reply.
STOP = "stop"


class Event(NamedTuple):
    kind: str
    # The name under which this hook is registered.
    hook: str
    session: str
    # The folder that the client was opened in, and the one that it works in now.
    opened_in: str
    cwd: str
    # Our texts in the conversation since its last compaction, oldest first, by its transcript.
    history: Callable[[], list[str]] = list
    # Registered for every project, so it serves only the goal.
    is_user_wide: bool = False
    source: str = ""
    # On a start: whether a hook will run when the user types a command.
    hears_commands: bool = True
    # The agent that is called or runs, and its id if it runs as a subagent.
    agent: str = ""
    agent_id: str = ""
    is_built_in: bool = False
    prompt: str = ""
    command: str = ""
    arguments: str = ""
    # What calls for a start, such as one compaction. Each occasion is served once.
    occasion: str = ""
    # On a turn: the conversation has no start, whatever was served before.
    lacks_start: bool = False
    # Whether the start's hook may still be running beside this one.
    races_start: bool = False
    # The bytes that this hook can carry, where it can carry less than the client's others.
    room: int = 0
    last_message: str = ""
    # A hook has already prolonged this reply; the reply has only paused for background work.
    is_continuing: bool = False
    is_waiting: bool = False
    # Where several capped hooks share one answer: their names, and what tells this occasion
    # from every other for that many seconds.
    carriers: Sequence[str] = ()
    batch: str = ""
    batch_seconds: float = 0
    # The client's own input, for its adapter to render the reply with.
    fields: Mapping[str, Any] = {}

    # The rest is filled in by the runner, not by the adapter.
    client: str = ""
    limits: Limits = Limits(0)
    # The checkout that the work is in, and the one whose install serves it. Empty if none does.
    workspace: str = ""
    root: str = ""
    # How the model runs our commands.
    cli: str = ""
    # By `time.monotonic`: when to stop waiting for the sources.
    deadline: float = 0

    @property
    def has_own_install(self) -> bool:
        """A worktree that borrows the main checkout's install has no part in its workflow."""
        return bool(self.root) and self.root == self.workspace

    def fits(self, reply: "Reply") -> bool:
        return not self.room or len(reply.context.encode(errors="replace")) <= self.room


class Reply(NamedTuple):
    # For the model. Each part and the status fit one hook.
    parts: Sequence[str] = ()
    status: str = ""
    # For the user, a line each.
    notices: Sequence[str] = ()
    # The called agent's whole new prompt, or why it must not start.
    prompt: str = ""
    refusal: str = ""

    @property
    def context(self) -> str:
        """All that is for the model, for a client with no cap."""
        return "\n\n".join(filter(None, [*self.parts, self.status]))


def text(fields: Mapping[str, Any], key: str) -> str:
    """A string field of a client's input. Anything else counts as empty."""
    value = fields.get(key)
    return value if isinstance(value, str) else ""
