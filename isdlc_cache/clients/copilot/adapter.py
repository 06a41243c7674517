"""Copilot CLI's hook input and output."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from isdlc_cache.clients import events
from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.copilot.history import Transcript
from isdlc_cache.clients.events import Event, Reply, text
from isdlc_cache.clients.shared import wire
from isdlc_cache.clients.shared.adapter import Uncapped
from isdlc_cache.formats import jsonfile

if TYPE_CHECKING:
    from isdlc_cache.context.sources import Sources

_KINDS = {
    "sessionStart": events.START,
    "userPromptSubmitted": events.TURN,
    "postToolUse": events.TURN,
    "subagentStart": events.AGENT_START,
    "agentStop": events.STOP,
}
_BUILT_IN = (
    *("explore", "task", "general-purpose", "code-review"),
    *("rubber-duck", "research", "security-review"),
)
# In a terminal, a typed skill reaches the hook already expanded.
_EXPANDED_SKILL = re.compile(
    r'(?s)The user explicitly invoked the "/([^"]+)" skill\..*?'
    r"(?:\nARGUMENTS: (.*))?\n</skill-context>\s*"
)
# What follows a tool's result is cut at 10 KB.
_AFTER_TOOL_BYTES = 9_800


class Copilot(Uncapped):
    name = "copilot"
    title = "Copilot CLI"
    agent_folders = (".github/agents", ".claude/agents")
    built_in_agents = _BUILT_IN

    def parse(self, hook: str, fields: Mapping[str, Any]) -> Event | None:
        agent, agent_id = text(fields, "agentName"), text(fields, "agentId")
        kind = _KINDS[hook]
        if agent_id and kind != events.AGENT_START:
            # A subagent's prompt, tools and stop come to these hooks too.
            return None
        event = wire.event(kind, hook, fields, text(fields, "sessionId"))
        if kind == events.AGENT_START:
            return event._replace(agent=agent, agent_id=agent_id, is_built_in=agent in _BUILT_IN)
        # At a start, all that went before has been written.
        timestamp = None if kind == events.START else fields.get("timestamp")
        transcript = Transcript(event.session, timestamp)
        event = event._replace(history=transcript.our_texts, occasion=transcript.compaction())
        if kind == events.START:
            source = text(fields, "source")
            return event._replace(source="startup" if source == "new" else source)
        if kind == events.STOP:
            return event._replace(
                last_message=transcript.last_message(),
                is_continuing=bool(fields.get("stop_hook_active")),
            )
        event = event._replace(source="compact")
        if hook == "userPromptSubmitted":
            prompt = text(fields, "prompt")
            event = event._replace(races_start=True)
            return wire.with_command(wire.with_command(event, prompt), prompt, _EXPANDED_SKILL)
        if text(fields, "toolName") == "skill":
            event = event._replace(command=text(jsonfile.members(fields, "toolArgs"), "skill"))
        return event._replace(room=_AFTER_TOOL_BYTES)

    def render(self, event: Event, reply: Reply) -> Mapping[str, str]:
        outputs = [{"type": "progress", "message": line} for line in reply.notices]
        if event.kind == events.STOP:
            outputs.append(wire.block(reply.status))
        elif reply.context:
            outputs.append({"additionalContext": reply.context})
        return {event.hook: "\n".join(json.dumps(output) for output in outputs if output)}

    def reading(self, sources: "Sources") -> Reading:
        from isdlc_cache.clients.copilot import autoloaded_files

        return autoloaded_files.describe(sources)
