"""Runs the user's own client against the stand-in, and returns what its requests hold.

The client loads none of the project's settings, which could send it elsewhere or run other
tools' hooks. It gets a copy of our own entries instead.
"""

import json
import os
import shlex
import shutil
import tempfile
import uuid
from functools import partial
from pathlib import Path

from isdlc_cache import files, processes
from isdlc_cache.clients.base import Received, Setup, Trial
from isdlc_cache.clients.claude import running, settings
from isdlc_cache.clients.claude.loaded import LoadedSettings
from isdlc_cache.clients.claude.standin import Reply, Request, StandIn, agent_call
from isdlc_cache.errors import IsdlcError
from isdlc_cache.text import one_line

_SECONDS = 120
# Stop is left out: it would record a reminder.
_TRIED_EVENTS = ("SessionStart", "SubagentStart", "PreToolUse")


def probe(setup: Setup, trial: Trial) -> Received:
    requests = _converse(setup.root, trial, _our_settings(LoadedSettings(setup), trial))
    subagent = next((request.text for request in requests if trial.task in request.text), "")
    return Received(requests[0].text, subagent)


def _respond(trial: Trial, request: Request) -> Reply:
    is_parent = trial.task not in request.text and not request.blocks("tool_result")
    if trial.agent and is_parent and request.tools:
        return [agent_call(request, trial.agent, trial.task)]
    return "ok"


def _converse(root: str, trial: Trial, user_settings: settings.Settings) -> list[Request]:
    session = str(uuid.uuid4())
    options = ["--setting-sources", "user", "--strict-mcp-config", "--session-id", session]
    if trial.agent:
        agent = {"description": "A delivery check.", "prompt": "Reply ok."}
        options += ["--agents", json.dumps({trial.agent: agent})]
    with (
        tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as home,
        StandIn(partial(_respond, trial)) as standin,
    ):
        Path(home, ".claude").mkdir()
        Path(home, ".claude/settings.json").write_text(json.dumps(user_settings), "utf-8")
        env = standin.environment(Path(home), os.environ.get("PATH", os.defpath)) | {
            # Anything else that the client might fetch ends at the stand-in too.
            "HTTPS_PROXY": standin.url,
            "HTTP_PROXY": standin.url,
            "NO_PROXY": "127.0.0.1",
            "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
        }
        try:
            command = [running.find(), "-p", "Delivery check.", *options]
            result = processes.run(command, cwd=root, env=env, timeout=_SECONDS)
        finally:
            start = Path(root, ".isdlc/local/starts", session)
            if files.is_inside(start, root):
                shutil.rmtree(start, ignore_errors=True)
    if requests := [request for request in standin.requests if request.tools]:
        return requests
    said = one_line((result.stderr or result.stdout).decode(errors="replace"))[:300]
    raise IsdlcError(f"`claude` sent no request: {said}", remedy="Check that it starts.")


def _our_settings(loaded: LoadedSettings, trial: Trial) -> settings.Settings:
    exports = ""
    for name, value in trial.hook_environment.items():
        exports += f"export {name}={shlex.quote(value)}; "
    hooks: settings.Hooks = {}
    for hook in loaded.ours():
        if hook.event in _TRIED_EVENTS and settings.is_verbatim(hook.command):
            handler = {"type": "command", "command": exports + hook.command, "timeout": 5}
            entry = {"matcher": hook.matcher or "", "hooks": [handler]}
            hooks.setdefault(hook.event, []).append(entry)
    return {"hooks": hooks, "disableAllHooks": bool(loaded.switches())}
