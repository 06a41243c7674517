"""An HTTP server on a free loopback port, for the stand-ins of each model API."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self


@dataclass(frozen=True)
class Response:
    status: int
    content_type: str
    text: str


NOT_SERVED = Response(404, "text/plain", "not served by the stand-in")


class Loopback:
    """Answers each POST while the context is open."""

    def __init__(self) -> None:
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        # The hosts that a client asked for through `proxy_variables`. None is contacted.
        self.refused_hosts: list[str] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path: str, headers: dict[str, str], data: bytes) -> Response:
        raise NotImplementedError

    def proxy_variables(self) -> dict[str, str]:
        """With these, anything else that a client might fetch ends here too."""
        return {"HTTPS_PROXY": self.url, "HTTP_PROXY": self.url, "NO_PROXY": "127.0.0.1"}


class _Server(ThreadingHTTPServer):
    owner: Loopback
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self._send(self.server.owner.answer(self.path.partition("?")[0], headers, data))

    def do_CONNECT(self) -> None:
        self.server.owner.refused_hosts.append(self.path)
        self._send(NOT_SERVED)

    def _send(self, response: Response) -> None:
        data = response.text.encode()
        try:
            self.send_response(response.status)
            self.send_header("Content-Type", response.content_type)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            # The client was stopped while it waited.
            self.close_connection = True

    def log_message(self, format: str, *args: object) -> None:
        """Keep the access log off the terminal."""
