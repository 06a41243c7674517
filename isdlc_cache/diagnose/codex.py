"""The driver for Codex, which calls the Responses API."""

import json
import shlex
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from isdlc_cache.clients import codex_install
from isdlc_cache.clients.codex_install import HOOKS
from isdlc_cache.diagnose import driver
from isdlc_cache.diagnose.driver import HookFileDriver, Turn
from isdlc_cache.diagnose.server import Body, Request, Response, event_stream


class Codex(HookFileDriver):
    program = "codex"
    hooks = HOOKS
    endpoints = ("/responses",)

    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        trust = {"projects": {str(project): {"trust_level": "trusted"}}}
        codex_install.configure(home, trust, url)
        hooks = codex_install.list_hooks(home, project)
        approvals = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
        codex_install.configure(home, {**trust, "hooks": {"state": approvals}}, url)
        return {"FAKE_API_KEY": "dummy"}

    def arguments(self, prompt: str, options: Sequence[str] = ()) -> list[str]:
        return ["exec", "--skip-git-repo-check", *options, prompt]

    def define_agent(self, project: Path, name: str) -> None:
        agent = {"name": name, "description": "A check.", "developer_instructions": "Reply ok."}
        driver.write(project / ".codex/agents/check.toml", tomlkit.dumps(agent))

    def read(self, path: Path) -> Turn:
        return Turn(tool="exec_command", arguments={"cmd": f"cat {shlex.quote(path.as_posix())}"})

    def delegation(self, agent: str, task: str) -> list[Turn]:
        """Leave out the parent's turns, so that the subagent has nothing but its brief."""
        call = {"task_name": "check", "agent_type": agent, "message": task, "fork_turns": "none"}
        return [
            Turn(tool="collaboration.spawn_agent", arguments=call),
            Turn(tool="collaboration.wait_agent"),
        ]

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


DRIVER = Codex()
