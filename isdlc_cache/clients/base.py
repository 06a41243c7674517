"""What a client adapter is. Every hook imports this module, so it holds only light types."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from isdlc_cache.clients.events import Handler
from isdlc_cache.errors import IsdlcError, Problem, placed_cause
from isdlc_cache.formats.text import canonical

if TYPE_CHECKING:
    from isdlc_cache.context.sources import Sources

# The capacity of a client that takes a hook's output whole.
UNCAPPED = 10_000_000


class HookCounts(NamedTuple):
    """How many capped hooks each occasion takes. A client without a cap needs only one."""

    start: int
    compact: int
    brief: int
    command: int
    # Whether some items reach the conversation only with a command.
    relies_on_commands: bool = False


class Setup(NamedTuple):
    """One install, as the installer describes it to a client."""

    # The project, or the home folder where the scope is `user`.
    root: str
    # `project` is for the team, `local` for this checkout, and `user` for every project.
    scope: str
    # Which launcher the hooks go through: a key of `launchers.SCRIPTS`.
    runtime: str
    # By the project's settings alone, which decide what goes into tracked files.
    team: HookCounts
    # With this person's own settings as well.
    personal: HookCounts

    @property
    def is_user(self) -> bool:
        return self.scope == "user"

    @property
    def update_remedy(self) -> str:
        return "Run `isdlc update --scope user`." if self.is_user else "Run `isdlc update`."


class SharedFile(NamedTuple):
    """A file in which our entries stand among the user's. None stands for no file."""

    path: str
    # The file with exactly our entries in it. Applied twice, it changes nothing more.
    add: Callable[[bytes | None], bytes | None]
    # The file without them, given also what it held before the install, if that is known.
    remove: Callable[[bytes, bytes | None], bytes | None]
    # Whether the file stays out of git, so that a sound clone may lack our entries.
    is_personal: bool = False


class Registration(NamedTuple):
    """What the installer writes for a client. Paths are from the root, with forward slashes."""

    # Files that are wholly ours, by path.
    owned: Mapping[str, bytes] = {}
    shared: Sequence[SharedFile] = ()
    # Shown when the registration changes, such as a step that the user must take in the client.
    notes: Sequence[str] = ()
    # Where the client would find our /start skill, if it has skills.
    start_skill: str = ""
    # Other places in which the user may have a /start of their own.
    rival_starts: Sequence[str] = ()
    # For a client that does not read Claude Code's files: where all our commands go, as skills.
    skill_folder: str = ""


class Finding(NamedTuple):
    """One line of `isdlc doctor`."""

    # ok, warning, or error: something of ours is not working.
    level: str
    check: str
    message: str
    remedy: str = ""

    @classmethod
    def from_error(cls, level: str, check: str, error: IsdlcError | Problem) -> "Finding":
        return cls(level, check, f"{placed_cause(error)}.", error.remedy)


class Reading(NamedTuple):
    """What a client does with a project's files by itself."""

    # The files that it loads into every conversation, which we therefore never send.
    loaded: Sequence[str] = ()
    # Each says, of a full path, whether the user's rules forbid reading it.
    denials: Sequence[Callable[[str], bool]] = ()
    # Whether a subagent gets the loaded files too.
    reaches_subagents: bool = True


class ShellTool(NamedTuple):
    """What a command can tell about a client's shell tool. The defaults mean it is not in one."""

    # The ID of the conversation that runs the command.
    session: str = ""
    # The client runs the command, but does not say for which conversation.
    hides_session: bool = False
    # The most that one page of output may have, if the limit is in bytes.
    page_bytes: int = 0
    # The output goes straight to the model, which gets only a preview if it is long.
    needs_pages: bool = False


class Client(Protocol):
    """One coding agent. A new one is a class like this and a line in `table.py`."""

    # As typed after `--client`, which is also the program to run.
    name: str
    title: str
    # The UTF-16 units of one hook's output that reach the model.
    capacity: int
    # What the user types before a command's name.
    command_sign: str
    # Where it finds a project's agents, commands and skills.
    agent_folders: tuple[str, ...]
    command_folders: tuple[str, ...]
    skill_folders: tuple[str, ...]
    # The format of an agent's definition: `.md` or `.toml`.
    agent_extension: str
    built_in_agents: tuple[str, ...]

    def answer(self, hook: str, fields: Mapping[str, Any], handle: Handler) -> str:
        """Parse a hook's input into an event, pass it to `handle`, and render the reply."""

    def shell_tool(self) -> ShellTool:
        """Find out from the environment whether this client is running the current command."""

    def reading(self, sources: "Sources") -> Reading:
        """Look through `sources`, so that an edit to what was read makes the cache stale."""

    def registration(self, setup: Setup) -> Registration:
        """Describe the files that make the client run our hooks. Nothing is written here."""

    def checks(self, setup: Setup) -> Iterable[Finding]:
        """Find what would stop our hooks, without a conversation.

        Here `setup.personal` is the least that today's content needs.
        """


def is_built_in(client: Client, agent: str) -> bool:
    return canonical(agent) in map(canonical, client.built_in_agents)


@runtime_checkable
class Capped(Protocol):
    """A client that needs more hooks for more text."""

    def registered(self, root: str) -> HookCounts:
        """How many the project has for each occasion."""
