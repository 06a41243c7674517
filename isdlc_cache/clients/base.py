"""The interface of a client adapter. Every hook imports this module, so it has to stay light."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from isdlc_cache.base.errors import IsdlcError, Problem, placed_cause
from isdlc_cache.base.text import canonical
from isdlc_cache.clients.events import Fields, Handler

if TYPE_CHECKING:
    from isdlc_cache.context.source_files import Installation, Sources

# The capacity of a client that takes a hook's output whole.
UNCAPPED = 10_000_000


class HookCounts(NamedTuple):
    """How many size-limited hooks each event needs. A client without a limit needs only one."""

    start: int
    compact: int
    brief: int
    command: int
    # Every hook is a process, so only the agents with a large brief get this many.
    large_brief: int = 0
    large_agents: tuple[str, ...] = ()

    def covering(self, other: "HookCounts") -> "HookCounts":
        """Return the counts that are enough for both."""
        return HookCounts(
            start=max(self.start, other.start),
            compact=max(self.compact, other.compact),
            brief=max(self.brief, other.brief),
            command=max(self.command, other.command),
            large_brief=max(self.large_brief, other.large_brief),
            large_agents=tuple(sorted({*self.large_agents, *other.large_agents})),
        )


class Setup(NamedTuple):
    """One install, as the installer describes it to a client."""

    # The project, or the home folder where the scope is `user`.
    root: str
    # `project` is for the team, `local` for this checkout, and `user` for every project.
    scope: str
    # Which launcher the hooks go through: a key of `launchers.SCRIPTS`.
    runtime: str
    # The hooks that the project's settings call for. These go into tracked files.
    team: HookCounts
    # The hooks that this user needs, given their own settings as well.
    personal: HookCounts
    # The clients that would lose the instruction file of a subfolder.
    losing_nested_files: Sequence[str] = ()
    # The folder from which `doctor` was run, which is where the user may start a client.
    run_from: str = "."

    @property
    def is_user(self) -> bool:
        return self.scope == "user"

    @property
    def update_remedy(self) -> str:
        return "Run `isdlc update --scope user`." if self.is_user else "Run `isdlc update`."


class SharedFile(NamedTuple):
    """A file that has both the user's entries and ours. As content, None means no file."""

    path: str
    # Returns the content with our entries up to date. A second call changes nothing.
    add: Callable[[bytes | None], bytes | None]
    # Returns the content without them. The second argument is the original content, if known.
    remove: Callable[[bytes, bytes | None], bytes | None]
    # Whether the file stays out of git, so that a healthy clone may lack our entries.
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

    @classmethod
    def turned_off(cls, setting: str, place: object) -> "Finding":
        return cls("error", "hooks", f"{setting} in {place} turns them off.", "Remove it.")


class Reading(NamedTuple):
    """The project files that a client loads by itself. One that it loads twice is listed twice."""

    # The files that it loads whole into every conversation, which we therefore never send.
    loaded: Sequence[str] = ()
    # Those that it loads once the model opens a file that they are about.
    on_touch: Sequence[str] = ()
    # Those that it cuts short.
    cut: Sequence[str] = ()
    # Whether a subagent gets the loaded files too, and the built-in agents that still do not.
    reaches_subagents: bool = True
    agents_without: Sequence[str] = ()
    # The settings that decided this and no others, by file. A live check gives its copy these.
    settings: Mapping[str, str] = {}
    # Says of a path whether the user's settings keep that file from the client on purpose.
    is_excluded: Callable[[str], bool] = lambda path: False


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
    # The client asks before a decision only if the command's text matches one of our rules.
    asks_by_text: bool = False
    # How to leave the sandbox, if the command is in one where the client may not have asked.
    escalation: str = ""


class Client(Protocol):
    """One coding agent. A new one is a class like this, or an `Uncapped`, and a line in `table`."""

    # As typed after `--client`, which is also the program to run.
    name: str
    title: str
    # The UTF-16 units of one hook's output that reach the model.
    capacity: int
    # What the user types before a command's name.
    command_sign: str
    # The files and folders that show that a project uses this client.
    own_files: tuple[str, ...]
    # Where it finds a project's agents, commands and skills.
    agent_folders: tuple[str, ...]
    command_folders: tuple[str, ...]
    skill_folders: tuple[str, ...]
    # The format of an agent's definition, and of a command's: `.md` or `.toml`.
    agent_extension: str
    command_extension: str
    built_in_agents: tuple[str, ...]

    def answer(self, hook: str, fields: Fields, handle: Handler) -> str:
        """Parse a hook's input into an event, pass it to `handle`, and render the reply."""

    def shell_tool(self) -> ShellTool:
        """Find out from the environment whether this client is running the current command."""

    def reading(
        self, sources: "Sources", folders: Sequence[str] = (), started_in: str = ""
    ) -> Reading:
        """Find the files that it loads when it starts in the root, or in the folder `started_in`.

        Of other folders' files, only those in `folders` are looked for. Read through `sources`,
        so that edits are noticed.
        """

    def registration(self, setup: Setup) -> Registration:
        """Describe the files that make the client run our hooks. Nothing is written here."""

    def checks(self, setup: Setup) -> Iterable[Finding]:
        """Find what would stop our hooks, without a conversation.

        Here `setup.personal` is the least that today's content needs.
        """


def is_built_in(client: Client, agent: str) -> bool:
    return canonical(agent) in map(canonical, client.built_in_agents)


@runtime_checkable
class DeclaresAgents(Protocol):
    """A client whose settings can define an agent, besides the files in its agent folders."""

    def declared_agents(self, sources: "Sources") -> dict[str, str]:
        """Return the path of each such agent's definition, by the agent's name."""


@runtime_checkable
class ReadsHome(Protocol):
    """A client that also finds agents and commands in the user's home folder."""

    def installations(self, sources: "Sources") -> list["Installation"]:
        """List the places, and watch whatever decides which there are."""


@runtime_checkable
class SizeLimited(Protocol):
    """A client that limits a hook's output, and so needs more hooks for more text."""

    def registered(self, root: str) -> HookCounts:
        """Count the hooks that the project has registered for each event."""
