"""The adapter for Copilot CLI: its hook input and output, and the files that it loads by itself."""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from isdlc_cache.base import frontmatter, jsonfile
from isdlc_cache.clients import autoloading, events, wire
from isdlc_cache.clients.base import Reading, ShellTool
from isdlc_cache.clients.events import Event, Handler, text
from isdlc_cache.clients.uncapped import Uncapped
from isdlc_cache.context import conversations, markers
from isdlc_cache.context.instruction_files import loadable, with_imports
from isdlc_cache.context.source_files import Sources

_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")
# A rule with no patterns applies to every file too.
_EVERY_FILE: tuple[list[str], ...] = ([], ["**"], ["**/*"])


def describe(sources: Sources, folders: Sequence[str], started_in: str) -> Reading:
    chain, below = autoloading.split_folders(folders, started_in)
    always, scoped = autoloading.claude_rules(sources)
    for path in loadable(sources, sources.walk(".github/instructions", (".instructions.md",))):
        patterns = sources.peek(path, "applyTo", _patterns)
        if patterns is not None:
            (always if patterns in _EVERY_FILE else scoped).append(path)
    # It leaves out a copy at the start, but not in a folder that it comes to later.
    at_start = autoloading.without_copies(sources, autoloading.named(sources, chain, _NAMES))
    nested = autoloading.named(sources, below, _NAMES)
    loaded, on_touch = _with_imports(sources, at_start), _with_imports(sources, nested)
    return Reading(loaded + always, on_touch + scoped, reaches_subagents=False)


def _with_imports(sources: Sources, paths: list[str]) -> list[str]:
    found = []
    for path in paths:
        found += [path] if path.endswith("GEMINI.md") else with_imports(sources, path)
    return found


def _patterns(text: str) -> list[str]:
    return frontmatter.list_of(frontmatter.parse(text, None)[0], "applyto")


_COMPACTED = "session.compaction_complete"
_KIND = re.compile(rb'\{"type":"([\w.]+)"')
_WAIT_SECONDS = 1
_FOLDER_FILES = ("/AGENTS.md", "/CLAUDE.md", "/GEMINI.md")


def home() -> str:
    return os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")


class Transcript:
    """The client writes events late, so reading waits for the one with this hook's `timestamp`."""

    def __init__(self, session: str, timestamp: object = None) -> None:
        self._folder = os.path.join(home(), "session-state", conversations.safe_name(session))
        self._awaited = f'"timestamp":{timestamp}'.encode() if timestamp else b""

    def compaction(self) -> str:
        """Return the number of the last compaction's checkpoint file, or "" if there is none."""
        folder = os.path.join(self._folder, "checkpoints")
        names = os.listdir(folder) if os.path.isdir(folder) else []
        return max((name.partition("-")[0] for name in names if name[0].isdigit()), default="")

    def our_texts(self) -> list[str]:
        """List our texts since the last compaction, except sessionStart's, which a resume drops."""
        texts: list[str] = []
        for event in self._backwards(_COMPACTED, "hook.end"):
            data = jsonfile.members(event, "data")
            if event["type"] == _COMPACTED and data.get("success"):
                break
            if data.get("hookType") in ("userPromptSubmitted", "postToolUse"):
                texts[:0] = markers.split_messages(
                    str(jsonfile.lookup(data, "output", "additionalContext"))
                )
        return texts

    def dropped_instructions(self) -> list[str]:
        """List the folders' files that it loaded before the last compaction, and not since."""
        paths: dict[str, bool] = {}
        is_dropped = False
        for event in self._backwards(_COMPACTED, "system.notification"):
            data = jsonfile.members(event, "data")
            about = jsonfile.members(data, "kind")
            if event["type"] == _COMPACTED and data.get("success"):
                is_dropped = True
            elif about.get("type") == "instruction_discovered":
                paths.setdefault(str(about.get("sourcePath")), is_dropped)
        return sorted(path for path in paths if paths[path] and path.endswith(_FOLDER_FILES))

    def selected_agent(self) -> str:
        """Return the agent that the main conversation runs as, by `--agent` or /agent, or ""."""
        last = next(self._backwards("subagent.selected", "subagent.deselected"), {})
        return str(jsonfile.lookup(last, "data", "agentName") or "")

    def last_message(self) -> str:
        last = next(self._backwards("assistant.message"), {})
        return str(jsonfile.lookup(last, "data", "content") or "")

    def is_headless(self) -> bool:
        """Check for `copilot -p`, which shows only in the opening of the system prompt."""
        last = next(self._backwards("system.message"), {})
        opening = str(jsonfile.lookup(last, "data", "content")).partition("\n")[0]
        return "non-interactive mode" in opening

    def _read(self) -> bytes:
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            data = wire.transcript(os.path.join(self._folder, "events.jsonl"))
            is_coming = os.path.isdir(self._folder) and time.monotonic() < deadline
            if self._awaited in data or not is_coming:
                return data
            time.sleep(0.03)

    def _backwards(self, *kinds: str) -> Iterator[dict[str, Any]]:
        """Yield the main conversation's events of these kinds, newest first."""
        for line in reversed(self._read().split(b"\n")):
            match = _KIND.match(line)
            if match and match[1].decode() in kinds:
                event = jsonfile.parse_line(line)
                if event and not event.get("agentId"):
                    yield event


if TYPE_CHECKING:
    from isdlc_cache.context.source_files import Sources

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

        return describe(sources, folders, started_in)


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
