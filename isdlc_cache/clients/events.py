"""The events that hooks handle, and the reply that they give. Adapters translate both."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

# A hook's input, as the client wrote it.
Fields = Mapping[str, Any]


class Session(NamedTuple):
    """The conversation that an event comes from."""

    id: str
    # The folder that the client was opened in, and the one that it works in now.
    opened_in: str
    cwd: str
    # Reads from the transcript what we have sent since the last compaction, oldest first.
    history: Callable[[], list[str]] = list
    # The agent that the conversation runs as, and its ID if it is a subagent.
    agent: str = ""
    agent_id: str = ""
    # The hook is registered for all of the user's projects, and so serves only the goal.
    is_user_wide: bool = False


class Start(NamedTuple):
    """The main conversation begins or goes on."""

    # One of startup, resume, fork, clear and compact.
    source: str = "startup"
    # Where several hooks may report one start, this names it, so that only the first answers.
    key: str = ""
    # The hooks are an earlier release's, whose permission rules do not know today's programs.
    is_outdated: bool = False
    # Whether a hook will run when the user types a command.
    has_command_hooks: bool = True


class CommandStart(NamedTuple):
    """The user has typed a command, or the model has invoked one."""

    name: str
    arguments: str = ""
    # Whether the hook for the start may still be running beside this one.
    races_start: bool = False
    # Whether a hook has just answered this same run of the command, without its arguments.
    is_second_hook: bool = False


class Touch(NamedTuple):
    """A tool has read or edited something, so its folder's instructions may be due."""

    paths: Sequence[str]
    # The instruction files that the client dropped at a compaction, and will not load again.
    dropped: Sequence[str] = ()


class BeforeRequest(NamedTuple):
    """The model is about to be asked again, after a prompt or a tool's result."""

    # The latest start, where the client has no reliable hook for it. It must have a key.
    start: Start | None = None
    command: CommandStart | None = None
    # The conversation no longer has its startup context, even if that was sent.
    is_start_lost: bool = False
    # How much this hook can add, if that is less than for the client's other hooks.
    max_bytes: int = 0
    touch: Touch | None = None
    # The agent that the main conversation runs as, where the start could not know it.
    agent: str = ""


class AgentCall(NamedTuple):
    """The model calls an agent. The prompt can still be changed, or the call refused."""

    agent: str
    prompt: str
    # The commands of other hooks that run beside ours on this call, and could change it too.
    other_hooks: Sequence[str] = ()


class AgentStart(NamedTuple):
    """The session's agent has been started, by whatever route, or has been compacted."""

    is_compacted: bool = False
    first_prompt: str = ""


class BeforeCompaction:
    """The conversation is about to be summarised."""


class Stop(NamedTuple):
    """The model has ended a reply."""

    last_message: str
    # A hook has already made the model continue this reply.
    is_continuing: bool = False
    # The reply has only paused for work in the background.
    is_waiting: bool = False
    # Finds out whether a script gets the reply, as with `claude -p`. This may be slow.
    is_headless: Callable[[], bool] = bool


Event = Start | CommandStart | BeforeRequest | AgentCall | AgentStart | BeforeCompaction | Stop


class Reply(NamedTuple):
    # For the model. Each part and the status fit one hook.
    parts: Sequence[str] = ()
    status: str = ""
    # For the user, a line each.
    notices: Sequence[str] = ()
    # For an `AgentCall`: the agent's whole new prompt, or why it must not start.
    prompt: str = ""
    refusal: str = ""

    @property
    def context(self) -> str:
        """Join all that is for the model, for a client with no size limit."""
        return "\n\n".join(filter(None, [*self.parts, self.status]))

    def fits(self, max_bytes: int) -> bool:
        """Check the context against a limit, where 0 means none."""
        return not max_bytes or len(self.context.encode(errors="replace")) <= max_bytes

    def with_notices(self, output: Mapping[str, Any]) -> str:
        """Write a hook's output in the JSON that all clients but Copilot CLI read."""
        if self.notices:
            output = {**output, "systemMessage": "\n".join(self.notices)}
        return json.dumps(output) if output else ""


# Makes the reply to an event. The last argument is the number of size-limited hooks that share
# the reply, or None where one hook takes all of it.
Handler = Callable[[Session, Event, int | None], Reply]


def text(fields: Fields, key: str) -> str:
    """Return a string field of a client's input. Any other value counts as empty."""
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def context_output(event_name: str, added: str) -> dict[str, Any]:
    """Return the part of a hook's JSON that adds text to the conversation."""
    if not added:
        return {}
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": added}}
