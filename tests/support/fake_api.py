"""The fake API server for Claude Code, with content blocks and failures as replies."""

import json
import os
from dataclasses import dataclass

from isdlc_cache.diagnose import driver, drivers


@dataclass(frozen=True)
class Refusal:
    """An HTTP error to answer with."""

    status: int
    message: str


class CutOff(str):
    """Text that ends at the model's limit on output."""


class _Messages:
    endpoints = drivers.ClaudeDriver.endpoints
    text_of = staticmethod(drivers.text_of)

    def response(self, path, request, reply):
        if isinstance(reply, Refusal):
            kind = "authentication_error" if reply.status == 401 else "invalid_request_error"
            error = {"type": "error", "error": {"type": kind, "message": reply.message}}
            return driver.Response(reply.status, "application/json", json.dumps(error))
        message = drivers.message_for(request, reply)
        if isinstance(reply, CutOff):
            message["stop_reason"] = "max_tokens"
        return drivers.response_with(request, message)


class FakeApi(driver.FakeApi):
    def __init__(self, respond=lambda request: "ok"):
        super().__init__(_Messages(), respond)

    def environment(self, home, path=os.defpath):
        """Build an environment from nothing, in which Claude Code calls this server."""
        environment = {"PATH": path, "HOME": str(home), **drivers.variables(self.url)}
        if os.name == "nt":
            system = {k: os.environ[k] for k in ("SYSTEMROOT", "COMSPEC") if k in os.environ}
            environment |= {"USERPROFILE": str(home), **system}
        return environment
