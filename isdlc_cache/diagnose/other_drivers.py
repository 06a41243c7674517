"""The drivers for Codex, Gemini CLI and Copilot CLI."""

import hashlib
import json
import shlex
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from isdlc_cache.base import frontmatter, jsonfile
from isdlc_cache.clients import programs
from isdlc_cache.diagnose.driver import Driver, Turn, write
from isdlc_cache.diagnose.server import Body, Request, Response, event_stream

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
