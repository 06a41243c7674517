"""A fake API server on a free loopback port, which keeps every request that a client sends."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Protocol, Self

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


class ApiFormat(Protocol):
    """How one provider's API is read and written. Every `Driver` is one."""

    endpoints: tuple[str, ...]

    def text_of(self, body: Body) -> str: ...

    def response(self, path: str, request: Request, reply: Any, /) -> Response: ...


class FakeApi(ThreadingHTTPServer):
    """Answers each call to the model with `respond`'s reply, inside a `with` block."""

    request_queue_size = 64

    def __init__(self, api: ApiFormat, respond: Callable[[Request], object]) -> None:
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
