"""Runs a client with no account: a fake API server on loopback, and what a driver must know."""

import json
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple, Self

from isdlc_cache.base import isolation, jsonfile, processes
from isdlc_cache.clients.uncapped import unescape

Body = dict[str, Any]


class Request(NamedTuple):
    """One call to the model, whole, as the client sent it."""

    body: Body
    headers: dict[str, str]
    # What the model would read, without the tool definitions.
    text: str = ""

    @property
    def tools(self) -> list[str]:
        """List the names of the tools in a Messages API request."""
        return [tool["name"] for tool in self.body.get("tools", [])]

    def blocks(self, kind: str) -> list[Body]:
        """List a Messages API request's content blocks of one type, such as `tool_result`."""
        found: list[Body] = []
        for message in self.body["messages"]:
            if isinstance(message["content"], list):
                found += [block for block in message["content"] if block["type"] == kind]
        return found


class Response(NamedTuple):
    status: int
    content_type: str
    text: str


_NOT_SERVED = Response(404, "text/plain", "not served by the fake API server")


def event_stream(*events: Body | str) -> Response:
    lines = [event if isinstance(event, str) else json.dumps(event) for event in events]
    return Response(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines))


class FakeApi(ThreadingHTTPServer):
    """Answers each call to the model with `respond`'s reply, inside a `with` block."""

    request_queue_size = 64

    def __init__(self, api: "Driver", respond: Callable[[Request], "Turn"]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._api = api
        self.respond = respond
        self.requests: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, path: str, headers: dict[str, str], data: bytes) -> Response:
        if not path.endswith(self._api.endpoints):
            return _NOT_SERVED
        body = json.loads(data)
        request = Request(body, headers, self._api.text_of(body))
        self.requests.append(request)
        return self._api.response(path, request, self.respond(request))

    def proxy_variables(self) -> dict[str, str]:
        """Return variables that send a client's other traffic here, where it is refused."""
        return {"HTTPS_PROXY": self.url, "HTTP_PROXY": self.url, "NO_PROXY": "127.0.0.1"}


class _Handler(BaseHTTPRequestHandler):
    server: FakeApi

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.answer(self.path.partition("?")[0], headers, data)
        data = response.text.encode()
        # The client may have been stopped while it waited.
        with suppress(ConnectionError):
            self.send_response(response.status)
            self.send_header("Content-Type", response.content_type)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        """Keep the access log off the terminal."""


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
