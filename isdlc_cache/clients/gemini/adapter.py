"""The adapter for Gemini CLI: its hook input and output.

Its SessionStart hook loses text on /clear and resume, so the startup context goes with a prompt.
"""

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from isdlc_cache.clients import events
from isdlc_cache.clients.base import Reading, ShellTool
from isdlc_cache.clients.events import Handler, Reply, text
from isdlc_cache.clients.gemini.history import REMINDER_TAG, Transcript
from isdlc_cache.clients.shared import wire
from isdlc_cache.clients.shared.adapter import Uncapped
from isdlc_cache.formats import jsonfile

if TYPE_CHECKING:
    from isdlc_cache.context.sources import Sources

_COMMANDS = ".gemini/commands"
_LITERAL_ENTITY = re.compile(r"&(?=(?:lt|gt|amp);)")
_ESCAPING = (
    "In this text each angle bracket is written as its HTML entity, also in the SECTION"
    " delimiters. Read it as the bracket itself, and write the bracket when you quote it."
)


class Gemini(Uncapped):
    name = "gemini"
    title = "Gemini CLI"
    own_files: tuple[str, ...] = ("GEMINI.md", ".gemini")
    agent_folders = (".gemini/agents",)
    command_folders = (_COMMANDS,)
    command_extension = ".toml"
    skill_folders = (".agents/skills", ".gemini/skills")
    built_in_agents = ("generalist", "codebase_investigator", "cli_help", "browser_agent")

    def answer(self, hook: str, fields: Mapping[str, Any], handle: Handler) -> str:
        session = text(fields, "session_id")
        transcript = Transcript(text(fields, "transcript_path"), session)
        parsers = {
            "BeforeAgent": _prompt,
            "AfterTool": _tool_result,
            "BeforeTool": _agent_call,
            "AfterAgent": _stop,
        }
        event = parsers[hook](fields, transcript)
        if event is None:
            return ""
        reply = handle(wire.session(session, fields, transcript.our_texts), event, None)
        return wire.with_notices(_render(hook, fields, reply), reply)

    def shell_tool(self) -> ShellTool:
        if not os.environ.get("GEMINI_CLI"):
            return ShellTool()
        # It distrusts a script whose path a command has printed, and refuses it when headless.
        return ShellTool(hides_session=True)

    def reading(
        self, sources: "Sources", folders: Sequence[str] = (), started_in: str = ""
    ) -> Reading:
        from isdlc_cache.clients.gemini import settings

        return settings.autoloaded_files(sources, folders, started_in)


def _prompt(fields: Mapping[str, Any], transcript: Transcript) -> events.Turn:
    prompt = text(fields, "prompt")
    command = wire.command_in(prompt)
    if not command and (skill := transcript.skill_just_activated()):
        # In a terminal, a typed skill is activated first, and its arguments follow as the prompt.
        command = events.Command(skill, prompt, is_second_hook=True)
    project = os.environ.get("GEMINI_PROJECT_DIR") or text(fields, "cwd")
    if not command and os.path.isdir(os.path.join(project, _COMMANDS)):
        from isdlc_cache.clients.gemini import commands

        name = commands.expanded_from(prompt, os.path.join(project, _COMMANDS))
        command = events.Command(name) if name else None
    # A rewind or a cancelled request can take the startup context away again.
    return events.Turn(_start(transcript), command, is_start_lost=not transcript.our_texts())


def _tool_result(fields: Mapping[str, Any], transcript: Transcript) -> events.Turn | None:
    tool = text(fields, "tool_name")
    if tool != "invoke_agent" and transcript.is_subagent_at_work():
        return None
    skill = text(jsonfile.members(fields, "tool_input"), "name") if tool == "activate_skill" else ""
    return events.Turn(_start(transcript), events.Command(skill) if skill else None)


def _start(transcript: Transcript) -> events.Start:
    return events.Start(transcript.source(), transcript.start_key())


def _agent_call(fields: Mapping[str, Any], transcript: Transcript) -> events.AgentCall:
    call = jsonfile.members(fields, "tool_input")
    return events.AgentCall(text(call, "agent_name"), text(call, "prompt"))


def _stop(fields: Mapping[str, Any], transcript: Transcript) -> events.Stop:
    # `stop_hook_active` is false again once the model has called a tool.
    is_continuing = bool(fields.get("stop_hook_active")) or transcript.is_after_reminder()
    return events.Stop(text(fields, "prompt_response"), is_continuing, is_headless=_is_headless)


def _is_headless() -> bool:
    from isdlc_cache.clients.gemini.headless import is_headless

    return is_headless()


def _render(hook: str, fields: Mapping[str, Any], reply: Reply) -> dict[str, Any]:
    if hook == "AfterAgent":
        return wire.block(reply.status and f"{REMINDER_TAG} {reply.status}")
    if reply.refusal:
        return wire.block(reply.refusal)
    if reply.prompt:
        call = {**fields["tool_input"], "prompt": reply.prompt}
        return {"hookSpecificOutput": {"tool_input": call}}
    # The client escapes brackets but not ampersands, so a literal `&lt;` would read as a bracket.
    added = _LITERAL_ENTITY.sub("&amp;", reply.context)
    return wire.context(hook, added and f"{_ESCAPING}\n\n{added}")
