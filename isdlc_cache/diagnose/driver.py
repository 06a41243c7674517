"""What it takes to run one client with no account, and to play its model."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from isdlc_cache.base import isolation, jsonfile, processes
from isdlc_cache.clients.uncapped import unescape
from isdlc_cache.diagnose.server import Body, FakeApi, Request, Response

PROMPT = "Delivery check."


class Turn(NamedTuple):
    """One answer of the model: some text, or a tool call."""

    text: str = ""
    tool: str = ""
    arguments: Mapping[str, Any] = {}
    # The input tokens that it reports. A large count makes the client compact the conversation.
    tokens: int = 10


class ClientRun(NamedTuple):
    """What one run of a client sent and printed."""

    requests: list[Request]
    said: str


Respond = Callable[[Request], Turn]


class Driver(ABC):
    program: str
    # The endings of the URL paths at which the client calls the model.
    endpoints: tuple[str, ...]
    # How a subagent ends its work.
    finish = Turn("done")

    @abstractmethod
    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        """Make a temporary home trust the project, and return the client's variables."""

    @abstractmethod
    def define_agent(self, project: Path, name: str) -> list[str]:
        """Define the smallest possible agent, and return any options that this takes."""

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

    def text_of(self, body: Body) -> str:
        """Join every string but the tool definitions, and undo the client's escaping of ours."""
        text = "\n".join(jsonfile.strings({**body, "tools": None}))
        return re.sub("<hook_context>[^<]*</hook_context>", lambda match: unescape(match[0]), text)

    def tools_of(self, body: Body) -> list[Body]:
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

    def run_against(
        self, api: FakeApi, cwd: Path, arguments: list[str], env: dict[str, str], stdin: bytes = b""
    ) -> ClientRun:
        command = [isolation.find_program(self.program), *arguments]
        env = env | api.proxy_variables()
        result = processes.run(command, cwd=cwd, env=env, stdin=stdin, timeout=120)
        said = (result.stdout + result.stderr).decode(errors="replace")
        return ClientRun(api.requests, said)


def write(path: Path, content: str | Body) -> None:
    """Write text or JSON unless it is there already, since a rewrite makes the cache stale."""
    data = (content if isinstance(content, str) else json.dumps(content)).encode()
    if not path.is_file() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
