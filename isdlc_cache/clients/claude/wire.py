"""Claude Code's hook input and output."""

import json
import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from isdlc_cache.clients import events
from isdlc_cache.clients.claude import history, settings
from isdlc_cache.clients.events import Event, Reply, text
from isdlc_cache.formats.text import canonical
from isdlc_cache.project import conversations

# Past this many UTF-16 units, the client replaces a hook's output with a short preview.
CAPACITY = 10_000

BUILT_IN_AGENTS = (
    "general-purpose",
    "Explore",
    "Plan",
    "claude",
    "claude-code-guide",
    "statusline-setup",
)
_STATUS_HOOK = "session-start"
# Just over the hooks' timeout, after which none of them can still be running.
_BATCH_SECONDS = 6
# Older clients do not name their process, so only time tells one resume from the next.
_NAMELESS_START_SECONDS = 1.5


def parse(hook: str, fields: Mapping[str, Any]) -> Event | None:
    cwd = text(fields, "cwd")
    opened_in = os.environ.get("CLAUDE_PROJECT_DIR") or cwd or "."
    is_user_wide, hook = hook.startswith("--user "), hook.removeprefix("--user ")
    if is_user_wide and settings.is_served_by_project(opened_in, hook):
        return None
    agent_id = text(fields, "agent_id")
    transcript = history.path_of(text(fields, "transcript_path"), agent_id)
    event = Event(
        kind="",
        hook=hook,
        session=text(fields, "session_id"),
        opened_in=opened_in,
        cwd=cwd or opened_in,
        history=partial(history.our_texts, transcript),
        agent=text(fields, "agent_type"),
        agent_id=agent_id,
        fields=fields,
        is_user_wide=is_user_wide,
    )
    parsers = {
        "part": _start,
        _STATUS_HOOK: _start,
        "subagent": _agent_start,
        "command": _command,
        "brief": _agent_call,
        "pre-compact": _before_compaction,
        "stop": _stop,
    }
    parser = parsers.get(hook.partition(" ")[0])
    parsed = parser(event, transcript) if parser else None
    return parsed and parsed._replace(
        is_built_in=canonical(parsed.agent) in map(canonical, BUILT_IN_AGENTS)
    )


def render(event: Event, reply: Reply) -> dict[str, str]:
    if event.kind == events.BEFORE_COMPACTION:
        return {event.hook: reply.status}
    if event.kind == events.AGENT_CALL:
        return {event.hook: _output(event, _decision(event, reply), reply)}
    carriers = event.carriers or [event.hook]
    texts = dict(zip(carriers, reply.parts, strict=False))
    # The last one has the status, and the lines for the user.
    last = texts.pop(carriers[-1], reply.status)
    outputs = {carriers[-1]: _output(event, {"additionalContext": last} if last else {}, reply)}
    for name, part in texts.items():
        is_plain = event.kind == events.START
        outputs[name] = part if is_plain else _output(event, {"additionalContext": part}, Reply())
    return outputs


def _start(event: Event, transcript: str) -> Event:
    source = text(event.fields, "source") or "startup"
    event = event._replace(kind=events.START, source=source)
    if event.is_user_wide:
        return event
    event = _in_batch(event, "SessionStart", source, "part")
    event = event._replace(carriers=[*event.carriers, _STATUS_HOOK])
    if "CLAUDE_PID" not in os.environ:
        event = event._replace(batch_seconds=_NAMELESS_START_SECONDS)
    if event.agent_id:
        return event._replace(prompt=history.first_prompt(transcript))
    return event


def _agent_start(event: Event, transcript: str) -> Event:
    return _in_batch(event._replace(kind=events.AGENT_START), "SubagentStart", "", "subagent")


def _command(event: Event, transcript: str) -> Event:
    event = event._replace(kind=events.COMMAND)
    call = event.fields.get("tool_input")
    if isinstance(call, dict):
        event = event._replace(command=text(call, "skill"), arguments=text(call, "args"))
        return _in_batch(event, "PostToolUse", "Skill", "command")
    name, arguments = text(event.fields, "command_name"), text(event.fields, "command_args")
    event = event._replace(command=name, arguments=arguments)
    return _in_batch(event, "UserPromptExpansion", name, "command")


def _agent_call(event: Event, transcript: str) -> Event | None:
    call = event.fields.get("tool_input")
    if not isinstance(call, dict) or not isinstance(call.get("prompt"), str):
        return None
    agent = text(call, "subagent_type") or BUILT_IN_AGENTS[0]
    return event._replace(kind=events.AGENT_CALL, agent=agent, prompt=call["prompt"])


def _before_compaction(event: Event, transcript: str) -> Event:
    return event._replace(kind=events.BEFORE_COMPACTION)


def _stop(event: Event, transcript: str) -> Event:
    message = text(event.fields, "last_assistant_message")
    if "last_assistant_message" not in event.fields:
        message = history.last_message(transcript)
    return event._replace(
        kind=events.STOP,
        last_message=message,
        is_continuing=bool(event.fields.get("stop_hook_active")),
        is_waiting=bool(event.fields.get("background_tasks")),
    )


def _in_batch(event: Event, event_name: str, occasion: str, family: str) -> Event:
    """Name the numbered hooks that run with this one, and the occasion as `shortcut.sh` does."""
    hooks = settings.our_hooks(event.opened_in)
    count = settings.count_hooks(hooks, event_name, occasion, family)
    own_number = event.hook.removeprefix(family).strip()
    if own_number.isdecimal():
        count = max(count, min(int(own_number), 1_000))
    marks = [text(event.fields, key) for key in ("source", "agent_id", "prompt_id", "tool_use_id")]
    session = event.session or os.urandom(8).hex()
    batch = conversations.safe_name(session, family, os.environ.get("CLAUDE_PID", ""), *marks)
    carriers = [f"{family} {number}" for number in range(1, count + 1)]
    hears_commands = any(hook.event == "UserPromptExpansion" for hook in hooks)
    return event._replace(
        hears_commands=hears_commands, carriers=carriers, batch=batch, batch_seconds=_BATCH_SECONDS
    )


def _decision(event: Event, reply: Reply) -> dict[str, Any]:
    if reply.refusal:
        return {"permissionDecision": "deny", "permissionDecisionReason": reply.refusal}
    if reply.prompt:
        return {"updatedInput": {**event.fields["tool_input"], "prompt": reply.prompt}}
    return {}


def _output(event: Event, specific: dict[str, Any], reply: Reply) -> str:
    output: dict[str, Any] = {}
    if reply.notices:
        output["systemMessage"] = "\n".join(reply.notices)
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": _event_name(event), **specific}
    return json.dumps(output) if output else ""


def _event_name(event: Event) -> str:
    if event.kind == events.COMMAND:
        return "PostToolUse" if "tool_input" in event.fields else "UserPromptExpansion"
    names = {
        events.START: "SessionStart",
        events.AGENT_START: "SubagentStart",
        events.AGENT_CALL: "PreToolUse",
        events.STOP: "Stop",
    }
    return names[event.kind]
