"""The adapter for Claude Code: its hooks' input and output, and what its transcript holds."""

import contextlib
import json
import os
import shlex
import stat
from collections.abc import Iterable
from functools import partial
from mmap import ACCESS_READ, mmap
from typing import Any

from isdlc_cache.base import jsonfile, launchers, paths, program
from isdlc_cache.clients import events
from isdlc_cache.clients.base import Finding, Reading, Registration, Setup, ShellTool
from isdlc_cache.clients.claude import settings
from isdlc_cache.clients.claude.batches import Batch
from isdlc_cache.clients.events import Event, Fields, Handler, Reply, Session, text
from isdlc_cache.context import conversations

_STATUS_HOOK = "session-start"
# Texts further back in a transcript than this count as missing, and are sent again.
_MAX_SCAN = 32 << 20
# Git Bash would turn a text such as "/api/users fails" into a Windows path.
_TEXT_STAYS_TEXT = "export MSYS_NO_PATHCONV=1 MSYS2_ARG_CONV_EXCL='*'\n"


class Claude:
    name = "claude"
    title = "Claude Code"
    # Past this many UTF-16 units, the client replaces a hook's output with a short preview.
    capacity = 10_000
    command_sign = "/"
    own_files = ("CLAUDE.md", ".claude")
    agent_folders = (".claude/agents", "src/claude/agents")
    command_folders = (".claude/commands", "src/claude/commands")
    skill_folders = (".claude/skills",)
    agent_extension = command_extension = ".md"
    built_in_agents = settings.BUILT_IN_AGENTS

    registered = staticmethod(settings.hook_counts)

    # A warm start reads no source, and does without the imports that these two bring.
    def reading(self, *arguments: Any, **options: Any) -> Reading:
        from isdlc_cache.clients.claude import autoloaded_files

        return autoloaded_files.describe(*arguments, **options)

    def installations(self, sources: Any) -> list[Any]:
        from isdlc_cache.clients.claude import installations

        return installations.for_project(sources)

    def answer(self, hook: str, fields: Fields, handle: Handler) -> str:
        cwd = text(fields, "cwd")
        opened_in = os.environ.get("CLAUDE_PROJECT_DIR") or cwd or "."
        if os.environ.get("COPILOT_PROJECT_DIR"):
            return _answer_copilot(hook, opened_in, text(fields, "session_id"))
        is_user_wide, hook = hook.startswith("--user "), hook.removeprefix("--user ")
        if is_user_wide and settings.is_served_by_project(opened_in, hook):
            return ""
        session = Session(
            id=text(fields, "session_id"),
            opened_in=opened_in,
            cwd=cwd or opened_in,
            history=partial(our_texts, _transcript(fields)),
            agent=text(fields, "agent_type"),
            agent_id=text(fields, "agent_id"),
            is_user_wide=is_user_wide,
        )
        if hook == "brief":
            return _answer_agent_call(session, fields, handle)
        if hook == "pre-compact":
            return handle(session, events.BeforeCompaction(), None).status
        if hook == "stop":
            is_continuing = bool(fields.get("stop_hook_active"))
            is_waiting = bool(fields.get("background_tasks"))
            message = text(fields, "last_assistant_message")
            stop = events.Stop(message, is_continuing, is_waiting, _is_headless)
            reply = handle(session, stop, None)
            return reply.with_notices(events.context_output("Stop", reply.status))
        return _answer_in_parts(hook, session, fields, handle)

    def shell_tool(self) -> ShellTool:
        session = os.environ.get("CLAUDE_CODE_SESSION_ID", "")
        if not os.environ.get("CLAUDECODE"):
            return ShellTool(session)
        # The tool collects both streams in one file. A pipe or a redirection separates them.
        printed, warned = os.fstat(1), os.fstat(2)
        is_collected = stat.S_ISREG(printed.st_mode) and os.path.samestat(printed, warned)
        return ShellTool(session, needs_pages=is_collected, asks_by_text=True)

    def registration(self, setup: Setup) -> Registration:
        # Hooks import this module, and have no use for that one.
        from isdlc_cache.clients.claude import registration

        return registration.describe(setup)

    def checks(self, setup: Setup) -> Iterable[Finding]:
        from isdlc_cache.clients.claude import registration

        return registration.examine(setup)


def _answer_in_parts(hook: str, session: Session, fields: Fields, handle: Handler) -> str:
    """Spread one reply over the hooks `FAMILY 1`, `FAMILY 2` and so on, and return this one's."""
    family, _, number = hook.replace(_STATUS_HOOK, "part").partition(" ")
    registered = [] if session.is_user_wide else settings.running_hooks(session.opened_in)
    event: Event
    # `subject` is what the client compares with an entry's matcher.
    if family == "part":
        event_name, subject = "SessionStart", text(fields, "source") or "startup"
        is_outdated = bool(registered) and not settings.are_current(registered)
        is_heard = not registered or any(one.event == "UserPromptExpansion" for one in registered)
        event = events.Start(subject, is_outdated=is_outdated, has_command_hooks=is_heard)
        if session.agent_id:
            # A subagent's compaction comes to this hook too.
            event = events.AgentStart(subject == "compact", _first_prompt(_transcript(fields)))
        _put_programs_on_path()
    elif family == "subagent":
        event_name, subject, event = "SubagentStart", session.agent, events.AgentStart()
    elif family != "command":
        return ""
    elif call := jsonfile.members(fields, "tool_input"):
        event_name, subject = "PostToolUse", "Skill"
        event = events.CommandStart(text(call, "skill"), text(call, "args"))
    else:
        event_name, subject = "UserPromptExpansion", text(fields, "command_name")
        event = events.CommandStart(subject, text(fields, "command_args"))
    count = settings.count_hooks(registered, event_name, subject, family)
    if number.isdecimal():
        count = max(count, min(int(number), 1_000))
    names = settings.numbered(family, count)
    if family == "part":
        names.append(_STATUS_HOOK)

    def outputs(alive: list[str]) -> dict[str, str]:
        return _spread(handle(session, event, len(alive)), event_name, alive)

    return Batch(session, family, fields, hook).output(names, outputs)


def _spread(reply: Reply, event_name: str, hooks: list[str]) -> dict[str, str]:
    """Give each hook one part. The last hook also has the notices, and the status if it is free."""
    outputs = dict(zip(hooks, reply.parts, strict=False))
    last = outputs.pop(hooks[-1], reply.status)
    # Only at a start does the client take plain text.
    if event_name != "SessionStart":
        for name, part in outputs.items():
            outputs[name] = json.dumps(events.context_output(event_name, part))
    return outputs | {hooks[-1]: reply.with_notices(events.context_output(event_name, last))}


def _answer_agent_call(session: Session, fields: Fields, handle: Handler) -> str:
    call = jsonfile.members(fields, "tool_input")
    if not isinstance(call.get("prompt"), str):
        return ""
    agent = text(call, "subagent_type") or "general-purpose"
    from isdlc_cache.clients.claude import installations

    others = installations.other_hooks_on_agent_calls(session.opened_in)
    reply = handle(session, events.AgentCall(agent, call["prompt"], others), None)
    decision: dict[str, Any]
    if reply.refusal:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reply.refusal}
    elif reply.prompt:
        decision = {"updatedInput": {**call, "prompt": reply.prompt}}
    else:
        return reply.with_notices({})
    return reply.with_notices({"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}})


def _answer_copilot(hook: str, root: str, session: str) -> str:
    """Copilot CLI also runs Claude Code's hooks, and drops what they print for it at a start."""
    if hook != _STATUS_HOOK or os.path.exists(os.path.join(root, ".github/hooks/isdlc.json")):
        return ""
    # It runs this hook once for each of the two settings files.
    if not conversations.Conversation(paths.find_workspace(root), session).claim("copilot"):
        return ""
    message = (
        "isdlc: not set up for Copilot CLI, so no context is sent."
        " Run `isdlc-cache init --client copilot`."
    )
    for_model = {"additionalContext": f"# isdlc notice\n{message}"}
    return f"{json.dumps({'type': 'progress', 'message': message})}\n{json.dumps(for_model)}"


def _is_headless() -> bool:
    if attended := os.environ.get("CLAUDE_CODE_SESSION_ATTENDED"):
        return attended == "0"
    # `claude -p` is `sdk-cli`, and the SDKs have names like it.
    return os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")


def _put_programs_on_path() -> None:
    """Write a script for each of our programs beside the file that the Bash tool sources.

    The installation's own folder is not added, since it also holds a `python` and a `pip`.
    """
    sourced = os.environ.get("CLAUDE_ENV_FILE")
    if not sourced:
        return
    folder = os.path.join(os.path.dirname(sourced), "isdlc")
    # On a full or read-only disk, the programs are still found where they are on PATH.
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
        python = shlex.join(launchers.python_command())
        for name, preface in ((program.AGENT, _TEXT_STAYS_TEXT), (program.PERSON, "")):
            with open(os.path.join(folder, name), "wb") as script:
                script.write(os.fsencode(f'#!/bin/sh\n{preface}exec {python} --as {name} "$@"\n'))
            os.chmod(script.name, 0o755)
        with open(sourced, "ab") as file:
            # `pwd` spells the folder as Git Bash needs it in PATH.
            file.write(os.fsencode(f'export PATH="$(cd {shlex.quote(folder)} && pwd):$PATH"\n'))


def our_texts(transcript: str) -> list[str]:
    """List what our hooks have added since the last compaction, oldest first."""
    if not os.path.isfile(transcript) or not os.path.getsize(transcript):
        return []
    texts: list[str] = []
    with open(transcript, "rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        floor = max(0, len(data) - _MAX_SCAN)
        data.seek(max(floor, data.rfind(b'"subtype":"compact_boundary"', floor)))
        for line in iter(data.readline, b""):
            if b"[isdlc " in line:
                attachment = jsonfile.members(jsonfile.parse_line(line), "attachment")
                if attachment.get("type") in ("hook_success", "hook_additional_context"):
                    texts += jsonfile.strings(attachment.get("content"))
    return [one for one in texts if one.startswith("[isdlc ")]


def _transcript(fields: Fields) -> str:
    """Find the conversation's own transcript, since a subagent's hooks are given the main one."""
    path, agent_id = text(fields, "transcript_path"), text(fields, "agent_id")
    name = f"agent-{conversations.safe_name(agent_id)}.jsonl"
    if not agent_id or os.path.basename(path) == name:
        return path
    return os.path.join(path.removesuffix(".jsonl"), "subagents", name)


def _first_prompt(transcript: str) -> str:
    """Return the task that a subagent was started with."""
    if not os.path.isfile(transcript):
        return ""
    with open(transcript, "rb") as file:
        first = jsonfile.parse_line(file.readline())
    return "\n".join(jsonfile.strings(jsonfile.lookup(first, "message", "content")))
