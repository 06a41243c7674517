"""What a client's driver must provide, and the parts that all drivers share.

A driver is a subclass of `Driver`, kept as `DRIVER` in the module that has the client's name.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from isdlc_cache.base import isolation, jsonfile, processes
from isdlc_cache.clients import wire
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.hookfile import HookFile
from isdlc_cache.diagnose.server import Body, FakeApi, Request, Response

PROMPT = "Delivery check."

_SECONDS = 120
_ESCAPED = re.compile(r"<hook_context>[^<]*</hook_context>")


class Turn(NamedTuple):
    """One answer of the model: some text, or a tool call."""

    text: str = ""
    tool: str = ""
    arguments: Mapping[str, Any] = {}
    # The input tokens that it reports. A large count makes the client compact the conversation.
    tokens: int = 10


class Run(NamedTuple):
    """What one run of a client sent and printed."""

    requests: list[Request]
    said: str
    refused_hosts: list[str]


class Trial(NamedTuple):
    """What a live check tries besides starting a conversation. An empty name is not tried."""

    agent: str = ""
    # As the user would type it, such as `/isdlc analyze`.
    command: str = ""
    # The files that the model reads in the main conversation.
    reads: Sequence[Path] = ()


class Sandbox(NamedTuple):
    """The temporary folders of one live check."""

    home: Path
    project: Path
    # Turns one of our hook commands into a command that runs it in the real project.
    relay: Callable[[str], str]


class Launch(NamedTuple):
    """Where and how to start the client once our hooks are in the sandbox."""

    folder: Path
    options: Sequence[str] = ()
    findings: Sequence[Finding] = ()


Respond = Callable[[Request], Turn]


class Driver(ABC):
    """Runs one client with no account, and speaks its model API."""

    program: str
    # The endings of the URL paths at which the client calls the model.
    endpoints: tuple[str, ...]
    # How a subagent ends its work.
    finish = Turn("done")

    @abstractmethod
    def install(self, sandbox: Sandbox, setup: Setup, trial: Trial) -> Launch:
        """Put our registered hooks, and the trial's agent, where the client will load them."""

    @abstractmethod
    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        """Make a temporary home trust the project, and return the client's variables."""

    @abstractmethod
    def read(self, path: Path) -> Turn:
        """Return the tool call that reads a file."""

    @abstractmethod
    def delegation(self, agent: str, task: str) -> list[Turn]:
        """Return the tool calls that start a subagent and wait for it."""

    @abstractmethod
    def is_from_subagent(self, request: Request, task: str) -> bool:
        """Tell the subagent's requests from its parent's, which has the task in a tool call."""

    @abstractmethod
    def response(self, path: str, request: Request, turn: Turn) -> Response:
        """Write a turn in the API's format."""

    @abstractmethod
    def text_of(self, body: Body) -> str:
        """Return the text that the model would read, without the tool definitions."""

    def tools_of(self, body: Body) -> list[Body]:
        """Return the tool definitions."""
        return list(body.get("tools") or [])

    def is_side_request(self, request: Request) -> bool:
        """Return whether the request is part of no conversation, like one for a title."""
        return False

    def arguments(self, prompt: str, options: Sequence[str] = ()) -> list[str]:
        """Return the arguments for one run without a terminal."""
        return [*options, "--prompt", prompt]

    def script(self, turns: Sequence[Turn], task: str) -> Respond:
        """Return a model that takes these turns and then says ok. Its subagent finishes at once."""
        remaining = iter(turns)

        def respond(request: Request) -> Turn:
            if self.is_side_request(request):
                return Turn("ok")
            if self.is_from_subagent(request, task):
                return self.finish
            return next(remaining, Turn("ok"))

        return respond

    def run(
        self,
        home: Path,
        folder: Path,
        arguments: Sequence[str],
        respond: Respond,
        stdin: bytes = b"",
        *,
        started_in: str = "",
    ) -> Run:
        """Run the client once in a temporary home, with `respond` as its model."""
        with FakeApi(self, respond) as fake_api:
            env = isolation.environment(home) | self.prepare(home, folder, fake_api.url)
            return self.run_against(fake_api, folder / started_in, arguments, env, stdin)

    def run_against(
        self,
        fake_api: FakeApi,
        folder: Path,
        arguments: Sequence[str],
        env: dict[str, str],
        stdin: bytes = b"",
    ) -> Run:
        command = [isolation.find_program(self.program), *arguments]
        env = env | fake_api.proxy_variables()
        result = processes.run(command, cwd=folder, env=env, stdin=stdin, timeout=_SECONDS)
        said = (result.stdout + result.stderr).decode(errors="replace")
        return Run(fake_api.requests, said, fake_api.refused_hosts)


class HookFileDriver(Driver):
    """The driver of a client whose hooks are in a `HookFile`. It runs in an empty project."""

    hooks: HookFile

    @abstractmethod
    def define_agent(self, project: Path, name: str) -> None:
        """Write the smallest definition of an agent."""

    def text_of(self, body: Body) -> str:
        """Join every string but the tool definitions, and undo the client's escaping of ours."""
        text = "\n".join(jsonfile.strings({**body, "tools": None}))
        return _ESCAPED.sub(lambda match: wire.unescape(match[0]), text)

    def install(self, sandbox: Sandbox, setup: Setup, trial: Trial) -> Launch:
        ours = self.hooks.copy_of_ours(setup, lambda event, command: sandbox.relay(command))
        write(sandbox.project / self.hooks.path, ours)
        if trial.agent:
            self.define_agent(sandbox.project, trial.agent)
        return Launch(sandbox.project)


def find(client: str) -> Driver | None:
    """Return the driver of the client with this name, if it has one."""
    module = f"{__package__}.{client}"
    return import_module(module).DRIVER if find_spec(module) else None


def write(path: Path, content: str | Body) -> None:
    """Write text or JSON unless it is there already, since a rewrite makes the cache stale."""
    data = (content if isinstance(content, str) else json.dumps(content)).encode()
    if not path.is_file() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def write_markdown_agent(path: Path, name: str) -> None:
    write(path, f"---\nname: {json.dumps(name)}\ndescription: A check.\n---\nReply ok.\n")
