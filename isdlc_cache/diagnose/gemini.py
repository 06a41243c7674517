"""The driver for Gemini CLI, which calls the Gemini API."""

import hashlib
import json
from pathlib import Path
from typing import Any

from isdlc_cache.base import frontmatter, jsonfile
from isdlc_cache.clients.gemini import PROJECT_FILE
from isdlc_cache.clients.gemini_install import HOOKS
from isdlc_cache.diagnose import driver
from isdlc_cache.diagnose.driver import HookFileDriver, Turn
from isdlc_cache.diagnose.server import Request, Response, event_stream

_OFFLINE = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


class Gemini(HookFileDriver):
    program = "gemini"
    hooks = HOOKS
    endpoints = (":streamGenerateContent", ":generateContent")
    finish = Turn(tool="complete_task", arguments={"result": "done"})

    def prepare(self, home: Path, project: Path, url: str) -> dict[str, str]:
        agents = {}
        for path in project.glob(".gemini/agents/*.md"):
            name = frontmatter.text_of(frontmatter.parse(path.read_text("utf-8"), path)[0], "name")
            agents[name] = hashlib.sha256(path.read_bytes()).hexdigest()
        driver.write(home / PROJECT_FILE, _OFFLINE)
        driver.write(home / ".gemini/trustedFolders.json", {str(project): "TRUST_FOLDER"})
        driver.write(home / ".gemini/acknowledgments/agents.json", {str(project): agents})
        return {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            # These two win over the machine's own settings.
            "GEMINI_TELEMETRY_ENABLED": "false",
            "GEMINI_MODEL": "gemini-2.5-pro",
        }

    def define_agent(self, project: Path, name: str) -> None:
        driver.write_markdown_agent(project / ".gemini/agents/check.md", _slug(name))

    def read(self, path: Path) -> Turn:
        return Turn(tool="read_file", arguments={"file_path": str(path)})

    def delegation(self, agent: str, task: str) -> list[Turn]:
        return [Turn(tool="invoke_agent", arguments={"agent_name": _slug(agent), "prompt": task})]

    def is_from_subagent(self, request: Request, task: str) -> bool:
        return any(task in text for text in jsonfile.strings(request.body["contents"][:1]))

    def response(self, path: str, request: Request, turn: Turn) -> Response:
        part: dict[str, Any] = {"text": turn.text}
        if turn.tool:
            part = {"functionCall": {"name": turn.tool, "args": turn.arguments}}
        answer = {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": turn.tokens, "totalTokenCount": turn.tokens + 1},
        }
        if path.endswith(self.endpoints[0]):
            return event_stream(answer)
        return Response(200, "application/json", json.dumps(answer))


def _slug(name: str) -> str:
    """Gemini CLI allows no capitals or spaces in an agent's name."""
    return "-".join(name.lower().split())


DRIVER = Gemini()
