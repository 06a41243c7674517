"""Runs the user's own client against the stand-in, and measures what its requests hold.

The client loads none of the project's settings, which could send it elsewhere or run other
tools' hooks. It gets a copy of our own entries instead.
"""

import json
import os
import shlex
import shutil
import tempfile
import uuid
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isdlc_cache import processes
from isdlc_cache.clients.claude import running
from isdlc_cache.clients.claude.standin import Reply, Request, StandIn, agent_call
from isdlc_cache.context import briefs, delimiters, status, workflow
from isdlc_cache.context.upstream import JOINER
from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals.goal import Goal
from isdlc_cache.layout import Layout
from isdlc_cache.text import clip, one_line
from isdlc_installer import settings
from isdlc_installer.doctor.client_settings import ClientSettings
from isdlc_installer.target import Target

_TASK = "Delivery check for a subagent."
_SECONDS = 120
# The client has a throw-away home, but our hooks must see the user's own settings.
_FOR_HOOKS = ("HOME", "USERPROFILE", "XDG_CONFIG_HOME")


@dataclass(frozen=True)
class Arrival:
    """How many of a section's characters were in the request."""

    to: str
    section: str
    expected: int
    arrived: int


def measure(selected: Layout) -> list[Arrival]:
    index = status.check(selected).upcoming
    agents = sorted(briefs.recipients(index["catalog"]))
    agent = next((name for name in ("software-developer", *agents) if name in agents), "")
    requests = _converse(selected, agent)
    start = requests[0].text
    arrivals = _compare("main", "\n".join(index["parts"]), start)
    if purpose := delimiters.inert(clip(Goal(selected.root).purpose, 2_000)).removesuffix("…"):
        arrivals.append(Arrival("main", "goal", len(purpose), len(purpose) * (purpose in start)))
    if agent:
        brief = briefs.compose(
            index["catalog"], workflow.Assignment(selected, index["catalog"], agent)
        )
        received = next((request.text for request in requests if _TASK in request.text), "")
        arrivals += _compare(agent, brief, received.replace(JOINER, ""))
    return arrivals


def _compare(to: str, sent: str, received: str) -> list[Arrival]:
    found = delimiters.extract(received)
    arrivals = []
    for section, pieces in delimiters.extract(sent).items():
        expected, arrived = _lines(pieces), _lines(found.get(section, []))
        sizes = (sum(map(len, lines.elements())) for lines in (expected, expected & arrived))
        arrivals.append(Arrival(to, section, *sizes))
    return arrivals


def _lines(pieces: list[str]) -> Counter[str]:
    # The client escapes its own tag, which loses nothing.
    lines = (
        line for piece in pieces for line in piece.split("\n") if "system-reminder" not in line
    )
    return Counter(lines)


def _converse(selected: Layout, agent: str) -> list[Request]:
    def respond(request: Request) -> Reply:
        is_parent = _TASK not in request.text and not request.blocks("tool_result")
        return (
            [agent_call(request, agent, _TASK)] if agent and is_parent and request.tools else "ok"
        )

    session = str(uuid.uuid4())
    described = (
        {agent: {"description": "A delivery check.", "prompt": "Reply ok."}} if agent else {}
    )
    options = [
        *("--setting-sources", "user", "--strict-mcp-config"),
        *("--session-id", session, "--agents", json.dumps(described)),
    ]
    with (
        tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as home,
        StandIn(respond) as standin,
    ):
        Path(home, ".claude").mkdir()
        Path(home, ".claude/settings.json").write_text(json.dumps(_our_settings(selected)), "utf-8")
        env = standin.environment(Path(home), os.environ.get("PATH", os.defpath)) | {
            # Anything else that the client might fetch ends at the stand-in too.
            **dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), standin.url),
            "NO_PROXY": "127.0.0.1",
            "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
            "ISDLC_PROJECT": selected.member,
        }
        try:
            command = [running.find(), "-p", "Delivery check.", *options]
            result = processes.run(command, cwd=selected.root, env=env, timeout=_SECONDS)
        finally:
            shutil.rmtree(Path(selected.root, ".isdlc/local/starts", session), ignore_errors=True)
    if requests := [request for request in standin.requests if request.tools]:
        return requests
    said = one_line((result.stderr or result.stdout).decode(errors="replace"))[:300]
    raise IsdlcError(f"`claude` sent no request: {said}", remedy="Check that it starts.")


def _our_settings(selected: Layout) -> dict[str, Any]:
    client = ClientSettings(Target(Path(selected.root)))
    real = " ".join(f"{n}={shlex.quote(os.environ[n])}" for n in _FOR_HOOKS if n in os.environ)
    hooks: settings.Hooks = {}
    # Stop is left out: it would record a reminder.
    for hook in client.ours():
        if hook.event in ("SessionStart", "PreToolUse") and settings.is_verbatim(hook.command):
            command = f"export {real}; {hook.command}" if real else hook.command
            listed = [{"type": "command", "command": command, "timeout": 5}]
            hooks.setdefault(hook.event, []).append(
                {"matcher": hook.matcher or "", "hooks": listed}
            )
    return {"hooks": hooks, "disableAllHooks": bool(client.switches())}
