"""Running Codex with no account, against a stand-in for the Responses API."""

import json
import subprocess
import threading
import uuid
from pathlib import Path
from typing import Any

import tomlkit

from isdlc_cache.errors import IsdlcError
from isdlc_cache.livecheck import driver
from isdlc_cache.livecheck.driver import Request, Turn
from isdlc_cache.livecheck.server import Response
from isdlc_cache.system import processes

PROGRAM = "codex"
ENDPOINTS = ("/responses",)
FINISH = Turn("done")
# For a run that asks no model.
NOWHERE = "http://stand-in.invalid"

_SECONDS = 30
_CLIENT = {"name": "isdlc", "version": "0"}
_ONLINE_FEATURES = (
    *("api_key_model_discovery", "apps", "daemon_auto_start", "daemon_updates"),
    *("in_app_updates", "plugins", "remote_plugin", "unbounded_connection_retries"),
)
_OFFLINE = {
    # Its tools for subagents depend on the model's name.
    "model": "gpt-6.3-astra",
    "model_provider": "fake_api",
    "check_for_update_on_startup": False,
    "web_search": "disabled",
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
    "otel": {"exporter": "none", "metrics_exporter": "none"},
    "features": dict.fromkeys(_ONLINE_FEATURES, False),
}


def configure(home: Path, url: str, more: dict[str, Any]) -> None:
    provider = {"name": "stand-in", "base_url": f"{url}/v1", "env_key": "STANDIN_KEY"}
    retries = {"request_max_retries": 0, "stream_max_retries": 0}
    config = {**_OFFLINE, "model_providers": {"fake_api": provider | retries}, **more}
    driver.write(home / ".codex/config.toml", tomlkit.dumps(config))


def prepare(home: Path, project: Path, url: str) -> dict[str, str]:
    trust = {"projects": {str(project): {"trust_level": "trusted"}}}
    configure(home, url, trust)
    hooks = list_hooks(home, project)
    approvals = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
    configure(home, url, {**trust, "hooks": {"state": approvals}})
    return {"STANDIN_KEY": "dummy"}


def list_hooks(home: Path, project: Path) -> list[dict[str, Any]]:
    """What /hooks would show. The server ends with its input, so that stays open meanwhile."""
    questions = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": _CLIENT}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(project)]}},
    ]
    with subprocess.Popen(
        [driver.find(PROGRAM), "app-server"],
        cwd=home,
        env=driver.environment(home),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
        **processes.own_group(),
    ) as server:
        limit = threading.Timer(_SECONDS, processes.signal_group, [server.pid], {"force": True})
        limit.start()
        try:
            answers = [_ask(server, question) for question in questions]
            return list(answers[-1]["data"][0]["hooks"])
        except (OSError, ValueError, LookupError):
            remedy = "Update Codex, and see /hooks in it."
            raise IsdlcError("`codex app-server` did not list its hooks", remedy=remedy) from None
        finally:
            limit.cancel()
            processes.end_group(server)


def _ask(server: "subprocess.Popen[str]", question: dict[str, Any]) -> Any:
    print(json.dumps(question), file=server.stdin, flush=True)
    for message in map(json.loads, server.stdout or ()):
        if message.get("id") == question["id"]:
            return message["result"]
    raise LookupError(question["method"])


def arguments(prompt: str) -> list[str]:
    return ["exec", "--skip-git-repo-check", prompt]


def define_agent(project: Path, name: str) -> None:
    agent = {"name": name, "description": "A check.", "developer_instructions": "Reply ok."}
    driver.write(project / ".codex/agents/check.toml", tomlkit.dumps(agent))


def delegation(agent: str, task: str) -> list[Turn]:
    """Without the parent's turns, so that the subagent has nothing but its brief."""
    call = {"task_name": "check", "agent_type": agent, "message": task, "fork_turns": "none"}
    return [
        Turn(tool="collaboration.spawn_agent", arguments=call),
        Turn(tool="collaboration.wait_agent"),
    ]


def is_subagents(request: Request, task: str) -> bool:
    handed = [item for item in request.body["input"] if item.get("type") != "function_call"]
    return task in json.dumps(handed)


def response(path: str, request: Request, turn: Turn) -> Response:
    item: dict[str, Any] = {"type": "message", "role": "assistant"}
    item["content"] = [{"type": "output_text", "text": turn.text}]
    if turn.tool:
        namespace, _, name = turn.tool.rpartition(".")
        item = {"type": "function_call", "call_id": uuid.uuid4().hex, "name": name}
        item |= {"namespace": namespace or None, "arguments": json.dumps(turn.arguments)}
    usage = {"input_tokens": turn.tokens, "output_tokens": 1, "total_tokens": turn.tokens + 1}
    about = {"id": uuid.uuid4().hex}
    return driver.event_stream(
        {"type": "response.created", "response": about},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {**about, "usage": usage}},
    )
