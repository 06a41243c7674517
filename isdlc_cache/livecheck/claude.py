"""The driver for Claude Code."""

import json
from collections.abc import Sequence
from pathlib import Path

from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.livecheck import claude_api, claude_settings
from isdlc_cache.livecheck.driver import PROMPT, Driver, Launch, Sandbox, Trial, Turn, write
from isdlc_cache.livecheck.server import Body, Request, Response
from isdlc_cache.system import files


class Claude(Driver):
    program = "claude"
    endpoints = claude_api.ENDPOINTS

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
        return claude_api.variables(url) | {"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1"}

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
        return claude_api.text_of(body)

    def response(self, path: str, request: Request, turn: Turn) -> Response:
        reply: claude_api.Reply = turn.text
        if turn.tool == "Agent":
            reply = [claude_api.agent_call(request, **turn.arguments)]
        elif turn.tool:
            reply = [claude_api.tool_use(turn.tool, **turn.arguments)]
        return claude_api.response_with(request, claude_api.message_for(request, reply))


DRIVER = Claude()
