"""The adapter for Codex: its hook input and output, and the files that it loads by itself."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from isdlc_cache.clients import events
from isdlc_cache.clients.base import Reading, Registration, Setup, ShellTool
from isdlc_cache.clients.codex import history, tools
from isdlc_cache.clients.events import Event, Handler, text
from isdlc_cache.clients.shared import wire
from isdlc_cache.clients.shared.adapter import Uncapped
from isdlc_cache.errors import IN_CODEX
from isdlc_cache.formats import jsonfile
from isdlc_cache.system.files import folders_upwards

if TYPE_CHECKING:
    from isdlc_cache.context.sources import Sources

# A skill is named anywhere in a prompt. Capitals are left to shell variables.
_SKILL = r"(?s)(?:.*?\s)??\$([a-z][\w:-]*(?:\.[\w:-]+)*)\s*(.*)"
_CONFIG = ".codex/config.toml"


class Codex(Uncapped):
    name = "codex"
    title = "Codex"
    command_sign = "$"
    own_files: tuple[str, ...] = ("AGENTS.md", ".codex")
    agent_folders = (".codex/agents",)
    skill_folders = (".agents/skills", ".codex/skills")
    agent_extension = ".toml"
    built_in_agents = ("default", "worker", "explorer")

    def answer(self, hook: str, fields: Mapping[str, Any], handle: Handler) -> str:
        sent = partial(history.our_texts, text(fields, "transcript_path"))
        session = wire.session(text(fields, "session_id"), fields, sent)._replace(
            agent=text(fields, "agent_type"), agent_id=text(fields, "agent_id")
        )
        reply = handle(session, _parse(hook, fields), None)
        output = wire.block(reply.status) if hook == "Stop" else wire.context(hook, reply.context)
        return wire.with_notices(output, reply)

    def shell_tool(self) -> ShellTool:
        session = os.environ.get("CODEX_SESSION_ID", "")
        if not session:
            return ShellTool()
        escalation = IN_CODEX if _is_in_sandbox() else ""
        return ShellTool(session, escalation=escalation)

    def registration(self, setup: Setup) -> Registration:
        from isdlc_cache.clients.codex import rules

        registration = super().registration(setup)
        owned = {**registration.owned, rules.PATH: rules.render(setup.runtime)}
        return registration._replace(owned=owned)

    def reading(
        self, sources: "Sources", folders: Sequence[str] = (), started_in: str = ""
    ) -> Reading:
        from isdlc_cache.clients.codex import autoloaded_files

        return autoloaded_files.describe(sources, started_in)

    def declared_agents(self, sources: "Sources") -> dict[str, str]:
        roles = sources.peek(_CONFIG, "roles", _roles_in) or {}
        return {name: path if sources.watch(path) else _CONFIG for name, path in roles.items()}


def _roles_in(config: str) -> dict[str, str]:
    """Read each `[agents.NAME]` table. Its `config_file` is relative to the configuration."""
    # Hooks import this module, and only a rebuild reads the configuration.
    import tomllib

    try:
        agents = jsonfile.members(tomllib.loads(config), "agents")
    except (ValueError, RecursionError):
        # Codex does not start with it either, and `doctor` reports it.
        return {}
    roles = {}
    for name, role in agents.items():
        if isinstance(role, dict):
            written = text(role, "config_file").replace("\\", "/") or "config.toml"
            roles[name] = posixpath.normpath(posixpath.join(".codex", written))
    return roles


def _is_in_sandbox() -> bool:
    """Look for a read-only `.codex` folder. Codex's variables are the same outside its sandbox."""
    nearest = (os.path.join(folder, ".codex") for folder in folders_upwards("."))
    in_home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    folders = (next(filter(os.path.isdir, nearest), in_home), in_home)
    return any(os.path.isdir(folder) and not os.access(folder, os.W_OK) for folder in folders)


def _parse(hook: str, fields: Mapping[str, Any]) -> Event:
    if hook == "Stop":
        # A reminder reaches the model with its tag escaped, and may come back so.
        message = wire.unescape(text(fields, "last_assistant_message"))
        is_headless = partial(history.is_headless, text(fields, "transcript_path"))
        return events.Stop(message, bool(fields.get("stop_hook_active")), is_headless=is_headless)
    if hook == "PostToolUse":
        command = text(jsonfile.members(fields, "tool_input"), "command")
        return events.Turn(touch=events.Touch(tools.paths_named(command, text(fields, "cwd"))))
    source = text(fields, "source")
    if hook == "SubagentStart" or (hook == "SessionStart" and text(fields, "agent_id")):
        return events.AgentStart(is_compacted=source == "compact")
    if hook == "SessionStart":
        # A fork's transcript leads to all that it has inherited, so it is like a resume.
        return events.Start("resume" if source == "fork" else source)
    return events.Turn(command=wire.command_in(text(fields, "prompt"), _SKILL))
