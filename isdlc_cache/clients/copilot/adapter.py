"""The adapter for Copilot CLI: its hook input and output, and the files that it loads by itself."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from isdlc_cache.clients import events
from isdlc_cache.clients.base import Reading, ShellTool
from isdlc_cache.clients.copilot.history import Transcript
from isdlc_cache.clients.events import Event, Handler, text
from isdlc_cache.clients.shared import wire
from isdlc_cache.clients.shared.adapter import Uncapped
from isdlc_cache.formats import jsonfile

if TYPE_CHECKING:
    from isdlc_cache.context.sources import Sources

_BUILT_IN = (
    *("explore", "task", "general-purpose", "code-review"),
    *("rubber-duck", "research", "security-review"),
)
# In a terminal, a typed skill reaches the hook already expanded.
_EXPANDED_SKILL = (
    r'(?s)The user explicitly invoked the "/([^"]+)" skill\..*?'
    r"(?:\nARGUMENTS: (.*))?\n</skill-context>\s*"
)
# What follows a tool's result is cut at 10 KB.
_AFTER_TOOL_BYTES = 9_800
# A command's output of over 20 KiB is replaced with a short preview.
_PAGE_BYTES = 19_500


class Copilot(Uncapped):
    name = "copilot"
    title = "Copilot CLI"
    own_files: tuple[str, ...] = (
        ".github/copilot-instructions.md",
        ".github/instructions",
        ".github/agents",
    )
    agent_folders = (".github/agents", ".claude/agents")
    skill_folders = (".agents/skills", ".github/skills")
    built_in_agents = _BUILT_IN

    def answer(self, hook: str, fields: Mapping[str, Any], handle: Handler) -> str:
        session = wire.session(text(fields, "sessionId"), fields)
        agent_id = text(fields, "agentId")
        if hook == "subagentStart":
            session = session._replace(agent=text(fields, "agentName"), agent_id=agent_id)
            reply = handle(session, events.AgentStart(), None)
        elif agent_id:
            # A subagent's prompt, tools and stop come to these hooks too.
            return ""
        else:
            # At a start, all that went before has been written, so there is nothing to wait for.
            timestamp = None if hook == "sessionStart" else fields.get("timestamp")
            transcript = Transcript(session.id, timestamp)
            session = session._replace(history=transcript.our_texts)
            reply = handle(session, _parse(hook, fields, transcript), None)
        outputs = [{"type": "progress", "message": line} for line in reply.notices]
        if hook == "agentStop":
            outputs.append(wire.block(reply.status))
        elif reply.context:
            outputs.append({"additionalContext": reply.context})
        return "\n".join(json.dumps(output) for output in outputs if output)

    def shell_tool(self) -> ShellTool:
        page_bytes = _PAGE_BYTES if os.environ.get("COPILOT_CLI") else 0
        return ShellTool(os.environ.get("COPILOT_AGENT_SESSION_ID", ""), page_bytes=page_bytes)

    def reading(
        self, sources: "Sources", folders: Sequence[str] = (), started_in: str = ""
    ) -> Reading:
        from isdlc_cache.clients.copilot import autoloaded_files

        return autoloaded_files.describe(sources, folders, started_in)


def _parse(hook: str, fields: Mapping[str, Any], transcript: Transcript) -> Event:
    if hook == "agentStop":
        is_active = bool(fields.get("stop_hook_active"))
        return events.Stop(transcript.last_message(), is_active, is_headless=transcript.is_headless)
    compaction = transcript.compaction()
    if hook == "sessionStart":
        source = text(fields, "source")
        return events.Start("startup" if source == "new" else source, compaction)
    # No hook runs after a compaction, so the next prompt or tool's result makes up for it.
    start = events.Start("compact", compaction) if compaction else None
    if hook == "userPromptSubmitted":
        prompt = text(fields, "prompt")
        typed = wire.command_in(prompt, _EXPANDED_SKILL) or wire.command_in(prompt)
        command = typed._replace(races_start=True) if typed else None
        # The transcript names the agent only after the start's hook has run.
        return events.Turn(start, command, agent=transcript.selected_agent())
    path = text(jsonfile.members(fields, "toolArgs"), "path")
    if compaction and path and (dropped := transcript.dropped_instructions()):
        touch = events.Touch([os.path.join(text(fields, "cwd"), path)], dropped)
        return events.Turn(start, max_bytes=_AFTER_TOOL_BYTES, touch=touch)
    is_skill = text(fields, "toolName") == "skill"
    skill = text(jsonfile.members(fields, "toolArgs"), "skill") if is_skill else ""
    return events.Turn(start, events.Command(skill) if skill else None, max_bytes=_AFTER_TOOL_BYTES)
