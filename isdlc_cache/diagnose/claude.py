"""The driver for Claude Code."""

import json
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from isdlc_cache.base import files
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.diagnose import claude_settings
from isdlc_cache.diagnose.driver import PROMPT, Driver, Launch, Sandbox, Trial, Turn, write
from isdlc_cache.diagnose.server import Body, Request, Response

ENDPOINTS = ("/v1/messages",)

Block = dict[str, Any]
Reply = str | list[Block]


def tool_use(name: str, /, **arguments: Any) -> Block:
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": arguments}


def agent_call(request: Request, agent: str, prompt: str, **more: Any) -> Block:
    """Return a call that starts a subagent. Older releases name the tool `Task`."""
    name = "Agent" if "Agent" in request.tools else "Task"
    fields = {"description": "Delegated work", "run_in_background": False, **more}
    return tool_use(name, subagent_type=agent, prompt=prompt, **fields)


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


class Claude(Driver):
    program = "claude"
    endpoints = ENDPOINTS

    def install(self, sandbox: Sandbox, setup: Setup, trial: Trial) -> Launch:
        """Run in the real project, but load settings only from the temporary home."""
        ours, rejected = claude_settings.our_hooks(self, setup, sandbox)
        write(sandbox.home / ".claude/settings.json", ours)
        findings = []
        for path, cause in rejected.items():
            message = f"Claude Code rejects {path}, so nothing in it applies: {cause}."
            findings.append(Finding("error", "settings", message, "Correct it."))
        options = ["--setting-sources", "user"]
        if trial.agent:
            agent = {"description": "A delivery check.", "prompt": "Reply ok."}
            options += ["--agents", json.dumps({trial.agent: agent})]
        if trial.command:
            # The real command may run programs, so an empty one takes its name.
            name = trial.command.partition(" ")[0].removeprefix("/").replace(":", "/")
            path = sandbox.home / ".claude/commands" / f"{name}.md"
            files.write_atomic(path, PROMPT.encode(), inside=sandbox.home)
        return Launch(Path(setup.root), options, findings)

    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        return variables(url) | {"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1"}

    def arguments(self, prompt: str, options: Sequence[str] = ()) -> list[str]:
        return ["-p", prompt, "--strict-mcp-config", *options]

    def read(self, path: Path) -> Turn:
        return Turn(tool="Read", arguments={"file_path": str(path)})

    def delegation(self, agent: str, task: str) -> list[Turn]:
        return [Turn(tool="Agent", arguments={"agent": agent, "prompt": task})]

    def is_from_subagent(self, request: Request, task: str) -> bool:
        return task in request.text

    def is_side_request(self, request: Request) -> bool:
        return not request.tools

    def text_of(self, body: Body) -> str:
        return text_of(body)

    def response(self, path: str, request: Request, turn: Turn) -> Response:
        reply: Reply = turn.text
        if turn.tool == "Agent":
            reply = [agent_call(request, **turn.arguments)]
        elif turn.tool:
            reply = [tool_use(turn.tool, **turn.arguments)]
        return response_with(request, message_for(request, reply))


DRIVER = Claude()
