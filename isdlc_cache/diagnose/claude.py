"""The driver for Claude Code."""

import json
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from isdlc_cache.diagnose.driver import Driver, Turn
from isdlc_cache.diagnose.server import Body, Request, Response

Block = dict[str, Any]


def tool_use(name: str, /, **arguments: Any) -> Block:
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": arguments}


def variables(url: str) -> dict[str, str]:
    """Return the variables with which Claude Code calls this URL and nothing else."""
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def text_of(body: Body) -> str:
    """Return the text that the model would read, without tool definitions and tool inputs."""
    return "\n".join(_texts([body.get("system", ""), body["messages"]]))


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


def message_for(request: Request, reply: str | list[Block]) -> Block:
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


class ClaudeDriver(Driver):
    program = "claude"
    endpoints = ("/v1/messages",)
    text_of = staticmethod(text_of)

    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        return variables(url) | {"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1"}

    def arguments(self, prompt: str, options: Sequence[str] = ()) -> list[str]:
        return ["-p", prompt, "--strict-mcp-config", *options]

    def define_agent(self, project: Path, name: str) -> list[str]:
        return ["--agents", json.dumps({name: {"description": "A check.", "prompt": "Reply ok."}})]

    def read(self, path: Path) -> Turn:
        return Turn(tool="Read", arguments={"file_path": str(path)})

    def delegation(self, agent: str, task: str) -> list[Turn]:
        call = {"subagent_type": agent, "description": "Check", "run_in_background": False}
        return [Turn(tool="Agent", arguments={**call, "prompt": task})]

    def is_from_subagent(self, request: Request, task: str) -> bool:
        return task in request.text

    def is_side_request(self, request: Request) -> bool:
        return not request.tools

    def response(self, path: str, request: Request, turn: Turn) -> Response:
        reply = [tool_use(turn.tool, **turn.arguments)] if turn.tool else turn.text
        return response_with(request, message_for(request, reply))
