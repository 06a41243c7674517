"""The adapter for Claude Code. Every hook imports it, so installer code is imported on use."""

import json
import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from isdlc_cache.base.paths import find_workspace
from isdlc_cache.clients import events, wire
from isdlc_cache.clients.base import Finding, HookCounts, Reading, Registration, Setup, ShellTool
from isdlc_cache.clients.claude import history, settings, shell_path
from isdlc_cache.clients.events import Event, Handler, Reply, Session, text
from isdlc_cache.context.conversations import Conversation

if TYPE_CHECKING:
    from isdlc_cache.context.source_files import Installation, Sources

_STATUS_HOOK = "session-start"


class Claude:
    name = "claude"
    title = "Claude Code"
    # Past this many UTF-16 units, the client replaces a hook's output with a short preview.
    capacity = 10_000
    command_sign = "/"
    own_files: tuple[str, ...] = ("CLAUDE.md", ".claude")
    agent_folders: tuple[str, ...] = (".claude/agents", "src/claude/agents")
    command_folders: tuple[str, ...] = (".claude/commands", "src/claude/commands")
    skill_folders: tuple[str, ...] = (".claude/skills",)
    agent_extension = ".md"
    command_extension = ".md"
    built_in_agents: tuple[str, ...] = (
        "general-purpose",
        "Explore",
        "Plan",
        "claude",
        "claude-code-guide",
        "statusline-setup",
    )

    def answer(self, hook: str, fields: Mapping[str, Any], handle: Handler) -> str:
        cwd = text(fields, "cwd")
        opened_in = os.environ.get("CLAUDE_PROJECT_DIR") or cwd or "."
        if os.environ.get("COPILOT_PROJECT_DIR"):
            return _answer_copilot(hook, opened_in, text(fields, "session_id"))
        is_user_wide, hook = hook.startswith("--user "), hook.removeprefix("--user ")
        if is_user_wide and settings.is_served_by_project(opened_in, hook):
            return ""
        agent_id = text(fields, "agent_id")
        transcript = history.path_of(text(fields, "transcript_path"), agent_id)
        session = Session(
            id=text(fields, "session_id"),
            opened_in=opened_in,
            cwd=cwd or opened_in,
            history=partial(history.our_texts, transcript),
            agent=text(fields, "agent_type"),
            agent_id=agent_id,
            is_user_wide=is_user_wide,
        )
        run = _HookRun(hook, fields, transcript, session, handle)
        methods = {
            "part": run.start,
            _STATUS_HOOK: run.start,
            "subagent": run.agent_start,
            "command": run.command,
            "brief": run.agent_call,
            "pre-compact": run.before_compaction,
            "stop": run.stop,
        }
        method = methods.get(hook.partition(" ")[0])
        return method() if method else ""

    def shell_tool(self) -> ShellTool:
        session = os.environ.get("CLAUDE_CODE_SESSION_ID", "")
        if not os.environ.get("CLAUDECODE"):
            return ShellTool(session)
        # The tool collects both streams in one file. A pipe or a redirection separates them.
        printed, warned = os.fstat(1), os.fstat(2)
        is_collected = stat.S_ISREG(printed.st_mode) and os.path.samestat(printed, warned)
        return ShellTool(session, needs_pages=is_collected, asks_by_text=True)

    def registered(self, root: str) -> HookCounts:
        return settings.hook_counts(root)

    def reading(
        self, sources: "Sources", folders: Sequence[str] = (), started_in: str = ""
    ) -> Reading:
        from isdlc_cache.clients.claude import autoloaded_files

        return autoloaded_files.describe(sources, folders, started_in)

    def installations(self, sources: "Sources") -> list["Installation"]:
        from isdlc_cache.clients.claude import installations

        return installations.for_project(sources)

    def registration(self, setup: Setup) -> Registration:
        from isdlc_cache.clients.claude import registration

        return registration.describe(setup)

    def checks(self, setup: Setup) -> Iterable[Finding]:
        from isdlc_cache.clients.claude import checks

        return checks.examine(setup)


class _HookRun:
    """One run of a hook, with a method for each kind that returns its output."""

    def __init__(
        self,
        hook: str,
        fields: Mapping[str, Any],
        transcript: str,
        session: Session,
        handle: Handler,
    ) -> None:
        self._hook = hook
        self._fields = fields
        self._transcript = transcript
        self._session = session
        self._handle = partial(handle, session)

    def start(self) -> str:
        source = text(self._fields, "source") or "startup"
        hooks = []
        if not self._session.is_user_wide:
            hooks = settings.running_hooks(self._session.opened_in)
        shell_path.extend()
        event: Event = events.Start(
            source, is_outdated=bool(hooks) and not settings.are_current(hooks)
        )
        if self._session.agent_id:
            # A subagent's compaction comes to this hook too.
            event = events.AgentStart(source == "compact", history.first_prompt(self._transcript))
        count = settings.count_hooks(hooks, "SessionStart", source, "part")
        return self._in_batch(event, "SessionStart", "part", count)

    def agent_start(self) -> str:
        hooks = settings.running_hooks(self._session.opened_in)
        count = settings.count_hooks(hooks, "SubagentStart", self._session.agent, "subagent")
        return self._in_batch(events.AgentStart(), "SubagentStart", "subagent", count)

    def command(self) -> str:
        call = self._fields.get("tool_input")
        if isinstance(call, dict):
            event = events.Command(text(call, "skill"), text(call, "args"))
            event_name, matched = "PostToolUse", "Skill"
        else:
            name = text(self._fields, "command_name")
            event = events.Command(name, text(self._fields, "command_args"))
            event_name, matched = "UserPromptExpansion", name
        hooks = settings.running_hooks(self._session.opened_in)
        count = settings.count_hooks(hooks, event_name, matched, "command")
        return self._in_batch(event, event_name, "command", count)

    def agent_call(self) -> str:
        call = self._fields.get("tool_input")
        if not isinstance(call, dict) or not isinstance(call.get("prompt"), str):
            return ""
        agent = text(call, "subagent_type") or "general-purpose"
        others = settings.other_hooks_on_agent_calls(self._session.opened_in)
        reply = self._handle(events.AgentCall(agent, call["prompt"], others), None)
        decision: dict[str, Any] = {"hookEventName": "PreToolUse"}
        if reply.refusal:
            decision |= {"permissionDecision": "deny", "permissionDecisionReason": reply.refusal}
        elif reply.prompt:
            decision["updatedInput"] = {**call, "prompt": reply.prompt}
        else:
            return wire.with_notices({}, reply)
        return wire.with_notices({"hookSpecificOutput": decision}, reply)

    def before_compaction(self) -> str:
        return self._handle(events.BeforeCompaction(), None).status

    def stop(self) -> str:
        message = text(self._fields, "last_assistant_message")
        if "last_assistant_message" not in self._fields:
            message = history.last_message(self._transcript)
        event = events.Stop(
            message,
            is_continuing=bool(self._fields.get("stop_hook_active")),
            is_waiting=bool(self._fields.get("background_tasks")),
            is_headless=_is_headless,
        )
        reply = self._handle(event, None)
        return wire.with_notices(wire.context("Stop", reply.status), reply)

    def _in_batch(self, event: Event, event_name: str, family: str, count: int) -> str:
        """Spread the reply over the hooks `FAMILY 1` to `FAMILY count`, and return this one's."""
        # The other hooks do without this module and its locks.
        from isdlc_cache.clients.claude.batches import Batch

        own_number = self._hook.removeprefix(family).strip()
        if own_number.isdecimal():
            count = max(count, min(int(own_number), 1_000))
        names = [f"{family} {number}" for number in range(1, count + 1)]
        if family == "part":
            names.append(_STATUS_HOOK)

        def outputs(alive: list[str]) -> dict[str, str]:
            return _spread(self._handle(event, len(alive)), event_name, alive)

        return Batch(self._session, family, self._fields, self._hook).output(names, outputs)


def _answer_copilot(hook: str, root: str, session: str) -> str:
    """Copilot CLI also runs Claude Code's hooks, and drops what they print for it at a start."""
    if hook != _STATUS_HOOK or os.path.exists(os.path.join(root, ".github/hooks/isdlc.json")):
        return ""
    # It runs this hook once for each of the two settings files.
    if not Conversation(find_workspace(root), session).claim("copilot"):
        return ""
    message = (
        "isdlc: not set up for Copilot CLI, so no context is sent."
        " Run `isdlc-cache init --client copilot`."
    )
    for_model = {"additionalContext": f"# isdlc notice\n{message}"}
    return f"{json.dumps({'type': 'progress', 'message': message})}\n{json.dumps(for_model)}"


def _spread(reply: Reply, event_name: str, hooks: list[str]) -> dict[str, str]:
    """Give each hook one part. The last hook also has the notices, and the status if it is free."""
    parts = dict(zip(hooks, reply.parts, strict=False))
    last = parts.pop(hooks[-1], reply.status)
    outputs = {hooks[-1]: wire.with_notices(wire.context(event_name, last), reply)}
    for name, part in parts.items():
        # Only at a start does the client take plain text.
        is_plain = event_name == "SessionStart"
        outputs[name] = (
            part if is_plain else wire.with_notices(wire.context(event_name, part), Reply())
        )
    return outputs


def _is_headless() -> bool:
    if attended := os.environ.get("CLAUDE_CODE_SESSION_ATTENDED"):
        return attended == "0"
    # `claude -p` is `sdk-cli`, and the SDKs have names like it.
    return os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")
