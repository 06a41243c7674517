"""The stand-in, with the ways to fail that only tests need."""

import json
from dataclasses import dataclass

from isdlc_cache.livecheck import claude_api


@dataclass(frozen=True)
class Refusal:
    """An HTTP error to answer with."""

    status: int
    message: str


class CutOff(str):
    """Text that ends at the model's limit on output."""


class FakeApi(claude_api.FakeApi):
    def render(self, request, reply):
        if isinstance(reply, Refusal):
            kind = "authentication_error" if reply.status == 401 else "invalid_request_error"
            error = {"type": "error", "error": {"type": kind, "message": reply.message}}
            return claude_api.Response(reply.status, "application/json", json.dumps(error))
        if isinstance(reply, CutOff):
            message = claude_api.message_for(request, reply) | {"stop_reason": "max_tokens"}
            return claude_api.response_with(request, message)
        return super().render(request, reply)
