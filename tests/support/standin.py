"""The stand-in, with the ways to fail that only tests need."""

import json
from dataclasses import dataclass

from isdlc_cache.clients.claude import standin


@dataclass(frozen=True)
class Refusal:
    """An HTTP error to answer with."""

    status: int
    message: str


class CutOff(str):
    """Text that ends at the model's limit on output."""


class StandIn(standin.StandIn):
    def render(self, request, reply):
        if isinstance(reply, Refusal):
            kind = "authentication_error" if reply.status == 401 else "invalid_request_error"
            error = {"type": "error", "error": {"type": kind, "message": reply.message}}
            return standin.Response(reply.status, "application/json", json.dumps(error))
        if isinstance(reply, CutOff):
            message = standin.message_for(request, reply) | {"stop_reason": "max_tokens"}
            return standin.response_with(request, message)
        return super().render(request, reply)
