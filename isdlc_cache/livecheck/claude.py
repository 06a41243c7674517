"""Runs the user's own client against the stand-in, and returns what its requests hold.

The real settings could send the client elsewhere or run other tools' hooks, so it never loads
them. One run shows which files it accepts, from harmless copies. The other has our hooks from
those files, and nothing else.
"""

import json
import os
import shlex
import tempfile
import uuid
from collections.abc import Collection
from functools import partial
from pathlib import Path

from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.claude import running, settings
from isdlc_cache.clients.claude.settings import SettingsFile
from isdlc_cache.clients.shared import hook_entries
from isdlc_cache.clients.shared.hook_entries import Settings
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import one_line
from isdlc_cache.livecheck import claude_settings
from isdlc_cache.livecheck.claude_api import FakeApi, Reply, Request, agent_call
from isdlc_cache.livecheck.driver import Received, Trial
from isdlc_cache.project import conversations, launchers
from isdlc_cache.system import files, processes

_SECONDS = 120
_PROMPT = "Delivery check."
# Stop is left out: it would record a reminder.
_TRIED_EVENTS = ("SessionStart", "SubagentStart", "PreToolUse", "UserPromptExpansion")


def probe(setup: Setup, trial: Trial) -> Received:
    loaded = settings.read(setup.root)
    rejected = {Path(file.path): file.error.cause for file in loaded if file.error}
    rejected |= _rejected(loaded)
    findings = []
    for path, cause in rejected.items():
        message = f"Claude Code rejects {path}, so nothing in it applies: {cause}."
        findings.append(Finding("error", "settings", message, "Correct it."))
    ours = _our_settings(setup, loaded, rejected, trial)
    requests = _converse(setup.root, trial._replace(command=""), ours)
    subagent = next((request.text for request in requests if trial.task in request.text), "")
    command = None
    if trial.command:
        command = _converse(setup.root, trial._replace(agent=""), ours)[0].text
    return Received(requests[0].text, subagent, findings, command)


def _rejected(loaded: list[SettingsFile]) -> dict[Path, str]:
    """Each file that the client drops, and why. A hook in each copy shows whether it loaded."""
    with _scratch() as scratch, FakeApi() as fake_api:
        home, project = Path(scratch, "home").resolve(), Path(scratch, "project").resolve()
        home.mkdir()
        project.mkdir()
        copier = claude_settings.Copier(fake_api.url, str(project))
        copies = {}
        for file in loaded:
            path, content = Path(file.path), file.content
            # The client reads the managed file itself.
            if file.scope != "managed" and not file.error:
                folder = home if file.scope == "user" else project
                copies[path] = folder / ".claude" / path.name
                _write(copies[path], _with_witness(copier.copy(content), _mark_of(copies[path])))
        control = home / "control.json"
        _write(control, _with_witness({}, _mark_of(control)))
        said = _run(fake_api, home, project, ["--settings", str(control)])
        if not _mark_of(control).exists():
            cause = f"`claude` ran no hook with a copy of your settings: {one_line(said)[:300]}"
            raise IsdlcError(cause, remedy="Check that it starts, and that hooks are allowed.")
        return {
            path: _reason(said, copy)
            for path, copy in copies.items()
            if not _mark_of(copy).exists()
        }


def _mark_of(copy: Path) -> Path:
    return copy.with_suffix(".loaded")


def _with_witness(copy: Settings, mark: Path) -> Settings:
    handler = {"type": "command", "command": f"echo >{shlex.quote(mark.as_posix())}"}
    entries = [*hook_entries.events(copy).get("SessionStart", []), {"hooks": [handler]}]
    return copy | {"hooks": {**(copy.get("hooks") or {}), "SessionStart": entries}}


def _reason(said: str, copy: Path) -> str:
    for line in said.splitlines():
        if str(copy) in line:
            return line.partition(str(copy))[2].strip(" :.")[:300]
    return "a key has the wrong shape, which `claude doctor` names"


def _our_settings(
    setup: Setup, loaded: list[SettingsFile], rejected: Collection[Path], trial: Trial
) -> Settings:
    exports = ""
    for name, value in trial.hook_environment.items():
        exports += f"export {name}={shlex.quote(value)}; "
    accepted = []
    for file in loaded:
        if file.scope in settings.PROJECT_SCOPES and Path(file.path) not in rejected:
            accepted += file.hooks()
    hooks: hook_entries.Hooks = {}
    for hook in accepted:
        # Only the launcher that doctor has checked, with nothing of anyone else's added.
        verbatim = launchers.hook_command(setup.runtime, settings.arguments_of(hook.command))
        if hook.command == verbatim and hook.event in _TRIED_EVENTS:
            handler = {"type": "command", "command": exports + hook.command, "timeout": 5}
            entry = {"matcher": hook.matcher or "", "hooks": [handler]}
            hooks.setdefault(hook.event, []).append(entry)
    return {"hooks": hooks, "disableAllHooks": bool(settings.disabled_hooks(loaded))}


def _converse(root: str, trial: Trial, user_settings: Settings) -> list[Request]:
    session = str(uuid.uuid4())
    options = ["--setting-sources", "user", "--session-id", session]
    if trial.agent:
        agent = {"description": "A delivery check.", "prompt": "Reply ok."}
        options += ["--agents", json.dumps({trial.agent: agent})]
    with _scratch() as home, FakeApi(partial(_respond, trial)) as fake_api:
        _write(Path(home, ".claude/settings.json"), user_settings)
        prompt = _stage_command(Path(home), trial.command) if trial.command else _PROMPT
        try:
            said = _run(fake_api, Path(home), Path(root), options, prompt)
        finally:
            conversations.forget(root, session)
    if requests := [request for request in fake_api.requests if request.tools]:
        return requests
    cause = f"`claude` sent no request: {one_line(said)[:300]}"
    raise IsdlcError(cause, remedy="Check that it starts.")


def _stage_command(home: Path, typed: str) -> str:
    """An empty command of that name stands in for the real one, which may run programs."""
    name = typed.partition(" ")[0]
    path = home / ".claude/commands" / f"{name.replace(':', '/')}.md"
    files.write_atomic(path, _PROMPT.encode(), inside=home)
    return f"/{typed}"


def _respond(trial: Trial, request: Request) -> Reply:
    is_parent = trial.task not in request.text and not request.blocks("tool_result")
    if trial.agent and is_parent and request.tools:
        return [agent_call(request, trial.agent, trial.task)]
    return "ok"


def _run(
    fake_api: FakeApi, home: Path, folder: Path, options: list[str], prompt: str = _PROMPT
) -> str:
    """Run the client once, and return what it had to say."""
    env = fake_api.environment(home, os.environ.get("PATH", os.defpath))
    env |= fake_api.proxy_variables() | {"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1"}
    command = [running.find(), "-p", prompt, "--strict-mcp-config", *options]
    result = processes.run(command, cwd=folder, env=env, timeout=_SECONDS)
    return (result.stderr or result.stdout).decode(errors="replace")


def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True)


def _write(path: Path, content: Settings) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content), "utf-8")
