"""Codex's hook input and output."""

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from isdlc_cache.clients import events
from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.codex import history
from isdlc_cache.clients.events import Event, Reply, text
from isdlc_cache.clients.shared import wire
from isdlc_cache.clients.shared.adapter import Uncapped

if TYPE_CHECKING:
    from isdlc_cache.context.sources import Sources

_KINDS = {
    "SessionStart": events.START,
    "UserPromptSubmit": events.TURN,
    "SubagentStart": events.AGENT_START,
    "Stop": events.STOP,
}
_BUILT_IN = ("default", "worker", "explorer")
# A skill is named anywhere in a prompt. Capitals are left to shell variables.
_SKILL = re.compile(r"(?s)(?:.*?\s)??\$([a-z][\w:-]*(?:\.[\w:-]+)*)\s*(.*)")
# It loads no more of AGENTS.md than this, unless its settings say so.
_INSTRUCTION_BYTES = 32_768


class Codex(Uncapped):
    name = "codex"
    title = "Codex"
    command_sign = "$"
    agent_folders = (".codex/agents",)
    agent_extension = ".toml"
    built_in_agents = _BUILT_IN

    def parse(self, hook: str, fields: Mapping[str, Any]) -> Event | None:
        transcript, agent = text(fields, "transcript_path"), text(fields, "agent_type")
        source = text(fields, "source")
        event = wire.event(_KINDS[hook], hook, fields, text(fields, "session_id"))._replace(
            history=partial(history.our_texts, transcript),
            # A fork's transcript leads to all that it has inherited.
            source="resume" if source == "fork" else source,
            agent=agent,
            agent_id=text(fields, "agent_id"),
            is_built_in=agent in _BUILT_IN,
            # A reminder reaches the model with its tag escaped, and may come back so.
            last_message=wire.unescape(text(fields, "last_assistant_message")),
            is_continuing=bool(fields.get("stop_hook_active")),
        )
        return wire.with_command(event, text(fields, "prompt"), _SKILL)

    def render(self, event: Event, reply: Reply) -> Mapping[str, str]:
        if event.kind == events.STOP:
            return {event.hook: wire.with_notices(wire.block(reply.status), reply)}
        return {event.hook: wire.with_notices(wire.context(event.hook, reply.context), reply)}

    def reading(self, sources: "Sources") -> Reading:
        path = sources.first("AGENTS.override.md", "AGENTS.md")
        full = sources.full(path)
        is_whole = os.path.isfile(full) and os.path.getsize(full) <= _INSTRUCTION_BYTES
        return Reading([path] if is_whole else [])
