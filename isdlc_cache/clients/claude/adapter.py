"""The adapter for Claude Code. Every hook imports it, so installer code is imported on use."""

import os
import stat
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from isdlc_cache.clients.base import (
    Finding,
    HookCounts,
    Reading,
    Registration,
    Setup,
    ShellTool,
)
from isdlc_cache.clients.claude import settings, wire
from isdlc_cache.clients.events import Handler

if TYPE_CHECKING:
    from isdlc_cache.context.sources import Sources


class Claude:
    name = "claude"
    title = "Claude Code"
    capacity = wire.CAPACITY
    command_sign = "/"
    agent_folders: tuple[str, ...] = (".claude/agents", "src/claude/agents")
    command_folders: tuple[str, ...] = (".claude/commands", "src/claude/commands")
    skill_folders: tuple[str, ...] = (".claude/skills",)
    agent_extension = ".md"
    built_in_agents: tuple[str, ...] = wire.BUILT_IN_AGENTS

    def answer(self, hook: str, fields: Mapping[str, Any], handle: Handler) -> str:
        return wire.answer(hook, fields, handle)

    def shell_tool(self) -> ShellTool:
        session = os.environ.get("CLAUDE_CODE_SESSION_ID", "")
        if not os.environ.get("CLAUDECODE"):
            return ShellTool(session)
        # The tool collects both streams in one file. A pipe or a redirection separates them.
        printed, warned = os.fstat(1), os.fstat(2)
        is_collected = stat.S_ISREG(printed.st_mode) and os.path.samestat(printed, warned)
        return ShellTool(session, needs_pages=is_collected)

    def registered(self, root: str) -> HookCounts:
        return settings.hook_counts(root)

    def reading(self, sources: "Sources") -> Reading:
        from isdlc_cache.clients.claude import autoloaded_files

        return autoloaded_files.describe(sources)

    def registration(self, setup: Setup) -> Registration:
        from isdlc_cache.clients.claude import registration

        return registration.describe(setup)

    def checks(self, setup: Setup) -> Iterable[Finding]:
        from isdlc_cache.clients.claude import checks

        return checks.examine(setup)
