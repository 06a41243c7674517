"""A loopback stand-in for the Messages API that keeps every request it gets."""

import json
import os
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isdlc_cache.livecheck.server import NOT_SERVED, Loopback, Response

Block = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """One call to the model, as the client sent it."""

    body: dict[str, Any]
    headers: dict[str, str]

    @property
    def text(self) -> str:
        """All that the model would read, tool definitions and tool inputs aside."""
        return "\n".join(_texts([self.body.get("system", ""), self.body["messages"]]))

    @property
    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.body.get("tools", [])]

    def blocks(self, kind: str) -> list[Block]:
        """The conversation's content blocks of one type, such as `tool_result`."""
        found: list[Block] = []
        for message in self.body["messages"]:
            if isinstance(message["content"], list):
                found += [block for block in message["content"] if block["type"] == kind]
        return found


Reply = str | list[Block]


def tool_use(name: str, /, **arguments: Any) -> Block:
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": arguments}


def agent_call(request: Request, agent: str, prompt: str, **more: Any) -> Block:
    """A call that starts a subagent, under the tool name that this client uses."""
    name = "Agent" if "Agent" in request.tools else "Task"
    fields = {"description": "Delegated work", "run_in_background": False, **more}
    return tool_use(name, subagent_type=agent, prompt=prompt, **fields)


class FakeApi(Loopback):
    """Serves `respond`'s replies on a free loopback port while the context is open."""

    def __init__(self, respond: Callable[[Request], Reply] = lambda request: "ok") -> None:
        super().__init__()
        self.respond = respond
        self.requests: list[Request] = []

    def answer(self, path: str, headers: dict[str, str], data: bytes) -> Response:
        if not path.endswith("/v1/messages"):
            return NOT_SERVED
        request = Request(json.loads(data), headers)
        self.requests.append(request)
        return self.render(request, self.respond(request))

    def render(self, request: Request, reply: Reply) -> Response:
        return response_with(request, message_for(request, reply))

    def environment(self, home: Path, path: str = os.defpath) -> dict[str, str]:
        """An environment built from nothing, in which the client talks to this stand-in."""
        environment = {
            "PATH": path,
            "HOME": str(home),
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        if os.name == "nt":
            system = {k: os.environ[k] for k in ("SYSTEMROOT", "COMSPEC") if k in os.environ}
            environment |= {"USERPROFILE": str(home), **system}
        return environment


def _texts(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for element in content:
            yield from _texts(element)
    elif isinstance(content, dict):
        yield from _texts(content.get("text") or content.get("content"))


def response_with(request: Request, message: Block) -> Response:
    if not request.body.get("stream"):
        return Response(200, "application/json", json.dumps(message))
    events = [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(message)]
    return Response(200, "text/event-stream", "".join(events))


def message_for(request: Request, reply: Reply) -> Block:
    blocks = [{"type": "text", "text": reply}] if isinstance(reply, str) else reply
    calls_tool = any(block["type"] == "tool_use" for block in blocks)
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request.body.get("model"),
        "content": blocks,
        "stop_reason": "tool_use" if calls_tool else "end_turn",
        "stop_sequence": None,
        # The usual estimate of four characters a token.
        "usage": {
            "input_tokens": len(request.text) // 4,
            "output_tokens": len(json.dumps(blocks)) // 4,
        },
    }


def _events(message: Block) -> Iterator[Block]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
    yield {"type": "message_stop"}
