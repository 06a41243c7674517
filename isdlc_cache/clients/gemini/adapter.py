"""Gemini CLI's hook input and output.

Its SessionStart loses text on /clear and resume, so a start goes with the first prompt instead.
"""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from isdlc_cache.clients import events
from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.events import Event, Reply, text
from isdlc_cache.clients.gemini.history import REMINDER_TAG, Transcript
from isdlc_cache.clients.shared import wire
from isdlc_cache.clients.shared.adapter import Uncapped
from isdlc_cache.formats import jsonfile

if TYPE_CHECKING:
    from isdlc_cache.context.sources import Sources

_BUILT_IN = ("generalist", "codebase_investigator", "cli_help", "browser_agent")
_LITERAL_ENTITY = re.compile(r"&(?=(?:lt|gt|amp);)")
_ESCAPING = (
    "In this text each angle bracket is written as its HTML entity, also in the SECTION"
    " delimiters. Read it as the bracket itself, and write the bracket when you quote it."
)


class Gemini(Uncapped):
    name = "gemini"
    title = "Gemini CLI"
    agent_folders = (".gemini/agents",)
    built_in_agents = _BUILT_IN

    def parse(self, hook: str, fields: Mapping[str, Any]) -> Event | None:
        session = text(fields, "session_id")
        transcript = Transcript(text(fields, "transcript_path"), session)
        event = wire.event(events.TURN, hook, fields, session)._replace(
            history=transcript.our_texts
        )
        parsers = {
            "BeforeAgent": _prompt,
            "AfterTool": _tool_result,
            "BeforeTool": _agent_call,
            "AfterAgent": _stop,
        }
        return parsers[hook](event, transcript)

    def render(self, event: Event, reply: Reply) -> Mapping[str, str]:
        output: dict[str, Any] = {}
        if event.kind == events.STOP:
            output = wire.block(reply.status and f"{REMINDER_TAG} {reply.status}")
        elif reply.refusal:
            output = wire.block(reply.refusal)
        elif reply.prompt:
            call = {**event.fields["tool_input"], "prompt": reply.prompt}
            output = {"hookSpecificOutput": {"tool_input": call}}
        elif reply.context:
            # It escapes brackets and not ampersands, which alone could not be undone.
            added = _LITERAL_ENTITY.sub("&amp;", reply.context)
            output = wire.context(event.hook, f"{_ESCAPING}\n\n{added}")
        return {event.hook: wire.with_notices(output, reply)}

    def reading(self, sources: "Sources") -> Reading:
        from isdlc_cache.clients.gemini import settings

        return settings.autoloaded_files(sources)


def _prompt(event: Event, transcript: Transcript) -> Event:
    # A rewind or a cancelled request can take a start away again.
    event = event._replace(
        source=transcript.source(),
        occasion=transcript.occasion(),
        lacks_start=not transcript.our_texts(),
    )
    prompt = text(event.fields, "prompt")
    # In a terminal, a typed skill is activated first, and its arguments follow as the prompt.
    event = event._replace(command=transcript.skill_just_activated(), arguments=prompt)
    return wire.with_command(event, prompt)


def _tool_result(event: Event, transcript: Transcript) -> Event | None:
    tool = text(event.fields, "tool_name")
    if tool != "invoke_agent" and transcript.is_subagent_at_work():
        return None
    event = event._replace(source=transcript.source(), occasion=transcript.occasion())
    if tool == "activate_skill":
        return event._replace(command=text(jsonfile.members(event.fields, "tool_input"), "name"))
    return event


def _agent_call(event: Event, transcript: Transcript) -> Event:
    call = jsonfile.members(event.fields, "tool_input")
    agent = text(call, "agent_name")
    return event._replace(
        kind=events.AGENT_CALL,
        agent=agent,
        prompt=text(call, "prompt"),
        is_built_in=agent in _BUILT_IN,
    )


def _stop(event: Event, transcript: Transcript) -> Event:
    # `stop_hook_active` is false again once the model has called a tool.
    is_continuing = bool(event.fields.get("stop_hook_active")) or transcript.is_after_reminder()
    return event._replace(
        kind=events.STOP,
        last_message=text(event.fields, "prompt_response"),
        is_continuing=is_continuing,
    )
