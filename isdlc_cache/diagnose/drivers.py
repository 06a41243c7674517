"""The drivers for Claude Code, Codex, Gemini CLI and Copilot CLI."""

import hashlib
import json
import shlex
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from isdlc_cache.base import frontmatter, jsonfile
from isdlc_cache.clients import programs
from isdlc_cache.diagnose.driver import Body, Driver, Request, Response, Turn, event_stream, write

_AGENT = "---\nname: {}\ndescription: A check.\n---\nReply ok.\n"
_GEMINI_OFFLINE = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


class CodexDriver(Driver):
    program = "codex"
    endpoints = ("/responses",)

    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        trust = {"projects": {str(project): {"trust_level": "trusted"}}}
        hooks = programs.codex_hooks(str(project), trust)
        approvals = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
        programs.configure_codex(home, {**trust, "hooks": {"state": approvals}}, url)
        return {"FAKE_API_KEY": "dummy"}

    def arguments(self, prompt: str, options: Sequence[str] = ()) -> list[str]:
        return ["exec", "--skip-git-repo-check", *options, prompt]

    def define_agent(self, project: Path, name: str) -> list[str]:
        agent = {"name": name, "description": "A check.", "developer_instructions": "Reply ok."}
        write(project / ".codex/agents/check.toml", tomlkit.dumps(agent))
        return []

    def read(self, path: Path) -> Turn:
        return Turn(tool="exec_command", arguments={"cmd": f"cat {shlex.quote(path.as_posix())}"})

    def delegation(self, agent: str, task: str) -> list[Turn]:
        """Leave out the parent's turns, so that the subagent has nothing but its brief."""
        call = {"task_name": "check", "agent_type": agent, "message": task, "fork_turns": "none"}
        wait = Turn(tool="collaboration.wait_agent")
        return [Turn(tool="collaboration.spawn_agent", arguments=call), wait]

    def tools_of(self, body: Body) -> list[Body]:
        """Codex puts some models' tools among the messages."""
        return super().tools_of(body) + [item for item in body["input"] if "tools" in item]

    def text_of(self, body: Body) -> str:
        messages = [item for item in body["input"] if "tools" not in item]
        return super().text_of({**body, "input": messages})

    def is_from_subagent(self, request: Request, task: str) -> bool:
        handed = [item for item in request.body["input"] if item.get("type") != "function_call"]
        return task in json.dumps(handed)

    def response(self, path: str, request: Request, turn: Turn) -> Response:
        item: dict[str, Any] = {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": turn.text}]
        if turn.tool:
            namespace, _, name = turn.tool.rpartition(".")
            item = {"type": "function_call", "call_id": uuid.uuid4().hex, "name": name}
            item |= {"namespace": namespace or None, "arguments": json.dumps(turn.arguments)}
        usage = {"input_tokens": turn.tokens, "output_tokens": 1, "total_tokens": turn.tokens + 1}
        about = {"id": uuid.uuid4().hex}
        return event_stream(
            {"type": "response.created", "response": about},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {**about, "usage": usage}},
        )


class GeminiDriver(Driver):
    program = "gemini"
    endpoints = (":streamGenerateContent", ":generateContent")
    finish = Turn(tool="complete_task", arguments={"result": "done"})

    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        agents = {}
        for path in project.glob(".gemini/agents/*.md"):
            name = frontmatter.text_of(frontmatter.split(path.read_text("utf-8"))[0], "name")
            agents[name] = hashlib.sha256(path.read_bytes()).hexdigest()
        write(home / ".gemini/settings.json", _GEMINI_OFFLINE)
        write(home / ".gemini/trustedFolders.json", {str(project): "TRUST_FOLDER"})
        write(home / ".gemini/acknowledgments/agents.json", {str(project): agents})
        return {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            # These two win over the machine's own settings.
            "GEMINI_TELEMETRY_ENABLED": "false",
            "GEMINI_MODEL": "gemini-2.5-pro",
        }

    def define_agent(self, project: Path, name: str) -> list[str]:
        write(project / ".gemini/agents/check.md", _AGENT.format(json.dumps(_slug(name))))
        return []

    def read(self, path: Path) -> Turn:
        return Turn(tool="read_file", arguments={"file_path": str(path)})

    def delegation(self, agent: str, task: str) -> list[Turn]:
        return [Turn(tool="invoke_agent", arguments={"agent_name": _slug(agent), "prompt": task})]

    def is_from_subagent(self, request: Request, task: str) -> bool:
        return task in "\n".join(jsonfile.strings(request.body["contents"][:1]))

    def response(self, path: str, request: Request, turn: Turn) -> Response:
        part: dict[str, Any] = {"text": turn.text}
        if turn.tool:
            part = {"functionCall": {"name": turn.tool, "args": turn.arguments}}
        answer = {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": turn.tokens, "totalTokenCount": turn.tokens + 1},
        }
        if path.endswith(":streamGenerateContent"):
            return event_stream(answer)
        return Response(200, "application/json", json.dumps(answer))


class CopilotDriver(Driver):
    program = "copilot"
    endpoints = ("/chat/completions",)

    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        write(home / ".copilot/config.json", {"trustedFolders": [str(project)]})
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "fake",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "400000",
        }

    def define_agent(self, project: Path, name: str) -> list[str]:
        write(project / ".github/agents/check.agent.md", _AGENT.format(json.dumps(name)))
        return []

    def read(self, path: Path) -> Turn:
        return Turn(tool="view", arguments={"path": str(path)})

    def delegation(self, agent: str, task: str) -> list[Turn]:
        call = {"agent_type": agent, "name": "check", "description": "Check", "mode": "sync"}
        return [Turn(tool="task", arguments={**call, "prompt": task})]

    def is_from_subagent(self, request: Request, task: str) -> bool:
        handed = [message for message in request.body["messages"] if message["role"] == "user"]
        return task in json.dumps(handed)

    def response(self, path: str, request: Request, turn: Turn) -> Response:
        message: dict[str, Any] = {"role": "assistant", "content": turn.text}
        choice = {"index": 0, "finish_reason": "stop"}
        if turn.tool:
            function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
            call = {"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}
            message["tool_calls"], choice["finish_reason"] = [call], "tool_calls"
        usage = {"prompt_tokens": turn.tokens, "completion_tokens": 0, "total_tokens": turn.tokens}
        answer = {"id": uuid.uuid4().hex, "created": 1, "model": "fake", "usage": usage}
        if request.body.get("stream"):
            chunk = {"object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}
            return event_stream(answer | chunk, "[DONE]")
        whole = {"object": "chat.completion", "choices": [{**choice, "message": message}]}
        return Response(200, "application/json", json.dumps(answer | whole))


def _slug(name: str) -> str:
    """Gemini CLI allows no capitals or spaces in an agent's name."""
    return "-".join(name.lower().split())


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
