"""Runs a client once against a scripted stand-in for its model, and keeps what it sent."""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from isdlc_cache.clients.base import Finding
from isdlc_cache.clients.shared import wire
from isdlc_cache.formats import jsonfile
from isdlc_cache.livecheck.server import NOT_SERVED, Loopback, Response
from isdlc_cache.system import isolation, processes

Body = dict[str, Any]

_SECONDS = 120
_ESCAPED = re.compile(r"<hook_context>[^<]*</hook_context>")


@dataclass(frozen=True)
class Turn:
    """One answer of the model: some text, or a call of a tool."""

    text: str = ""
    tool: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # The input that it reports to have read. A large count sets off compaction.
    tokens: int = 10


@dataclass(frozen=True)
class Request:
    body: Body
    # Every string in it, the definitions of tools aside, with the client's escaping undone.
    text: str
    # Since the client was started.
    seconds: float


@dataclass(frozen=True)
class Run:
    requests: list[Request]
    said: str
    refused_hosts: list[str]


class Trial(NamedTuple):
    """What a live probe does: one start and, if there is an agent, one delegation to it."""

    agent: str
    task: str
    # Variables that our hooks must see, although the client itself gets a throw-away home.
    hook_environment: Mapping[str, str]
    # A command to type in another conversation, with its arguments and without the slash.
    command: str = ""


class Received(NamedTuple):
    """The text of the client's requests, with any escaping of its own undone."""

    start: str
    # None where the client cannot be made to delegate.
    subagent: str | None = None
    findings: Sequence[Finding] = ()
    # None where the client has no hook for a command.
    command: str | None = None


Respond = Callable[[Request], Turn]


class Rig(Protocol):
    """How to run one client with no account. A module with these names is a rig."""

    PROGRAM: str
    # The paths of its API that ask the model end so.
    ENDPOINTS: tuple[str, ...]
    # How a subagent ends its work.
    FINISH: Turn

    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        """Set up a throw-away home that trusts the project. Returns the client's variables."""

    def arguments(self, prompt: str) -> list[str]:
        """For one run without a terminal."""

    def define_agent(self, project: Path, name: str) -> None: ...

    def delegation(self, agent: str, task: str) -> list[Turn]:
        """The calls that start a subagent and wait for it."""

    def is_subagents(self, request: Request, task: str) -> bool:
        """Whether the task was handed to this conversation, and is not only in its own call."""

    def response(self, path: str, request: Request, turn: Turn) -> Response: ...


def converse(
    rig: Rig, home: Path, project: Path, arguments: Sequence[str], respond: Respond
) -> Run:
    with FakeApi(rig, respond) as fake_api:
        variables = rig.prepare(home, project, fake_api.url)
        return fake_api.run(arguments, project, isolation.environment(home) | variables)


def scripted(rig: Rig, turns: Sequence[Turn], task: str) -> Respond:
    """A model that takes these turns, then says ok. A subagent with the task finishes at once."""
    steps = iter(turns)

    def respond(request: Request) -> Turn:
        if rig.is_subagents(request, task):
            return rig.FINISH
        return next(steps, Turn("ok"))

    return respond


def event_stream(*events: Body | str) -> Response:
    lines = [event if isinstance(event, str) else json.dumps(event) for event in events]
    return Response(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines))


def write(path: Path, content: str | Body) -> None:
    """Only if it differs, because a rewritten settings file makes the cache stale."""
    data = (content if isinstance(content, str) else json.dumps(content)).encode()
    if not path.is_file() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def write_agent(path: Path, name: str) -> None:
    """For the clients that define an agent in Markdown."""
    write(path, f"---\nname: {json.dumps(name)}\ndescription: A check.\n---\nReply ok.\n")


class FakeApi(Loopback):
    def __init__(self, rig: Rig, respond: Respond) -> None:
        super().__init__()
        self._rig = rig
        self._respond = respond
        self._started = time.monotonic()
        self.requests: list[Request] = []

    def run(self, arguments: Sequence[str], folder: Path, env: Mapping[str, str]) -> Run:
        command = [isolation.find_program(self._rig.PROGRAM), *arguments]
        self._started = time.monotonic()
        result = processes.run(
            command, cwd=folder, env={**env, **self.proxy_variables()}, timeout=_SECONDS
        )
        said = (result.stdout + result.stderr).decode(errors="replace")
        return Run(self.requests, said, self.refused_hosts)

    def answer(self, path: str, headers: dict[str, str], data: bytes) -> Response:
        if not path.endswith(self._rig.ENDPOINTS):
            return NOT_SERVED
        seconds, body = time.monotonic() - self._started, json.loads(data)
        text = "\n".join(jsonfile.strings({**body, "tools": None}))
        request = Request(body, _ESCAPED.sub(lambda match: wire.unescape(match[0]), text), seconds)
        self.requests.append(request)
        return self._rig.response(path, request, self._respond(request))
