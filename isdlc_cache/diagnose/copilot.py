"""The driver for Copilot CLI, which calls the Chat Completions API."""

import json
import uuid
from pathlib import Path
from typing import Any

from isdlc_cache.clients.copilot_install import HOOKS
from isdlc_cache.diagnose import driver
from isdlc_cache.diagnose.driver import HookFileDriver, Turn
from isdlc_cache.diagnose.server import Request, Response, event_stream


class Copilot(HookFileDriver):
    program = "copilot"
    hooks = HOOKS
    endpoints = ("/chat/completions",)

    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        driver.write(home / ".copilot/config.json", {"trustedFolders": [str(project)]})
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "fake",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "400000",
        }

    def define_agent(self, project: Path, name: str) -> None:
        driver.write_markdown_agent(project / ".github/agents/check.agent.md", name)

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
        if turn.tool:
            function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
            call = {"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}
            message["tool_calls"] = [call]
        choice = {"index": 0, "finish_reason": "tool_calls" if turn.tool else "stop"}
        usage = {
            "prompt_tokens": turn.tokens,
            "completion_tokens": 1,
            "total_tokens": turn.tokens + 1,
        }
        answer = {"id": uuid.uuid4().hex, "created": 1, "model": "fake", "usage": usage}
        if request.body.get("stream"):
            chunk = {"object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}
            return event_stream(answer | chunk, "[DONE]")
        whole = {"object": "chat.completion", "choices": [{**choice, "message": message}]}
        return Response(200, "application/json", json.dumps(answer | whole))


DRIVER = Copilot()
