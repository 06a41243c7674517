"""The adapter for Copilot CLI."""

import glob
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import product, starmap
from typing import Any

from isdlc_cache.base import files, frontmatter, git, jsonfile, launchers, paths
from isdlc_cache.clients import autoloading, events, uncapped
from isdlc_cache.clients.base import Finding, Reading, Setup, ShellTool
from isdlc_cache.clients.events import Event, Fields, Handler, text
from isdlc_cache.clients.hookfile import Entry
from isdlc_cache.context import conversations, markers
from isdlc_cache.context.instruction_files import NAMES, loadable, names_for, with_imports
from isdlc_cache.context.source_files import Sources

_SETTINGS = (
    *(".github/copilot/settings.json", ".github/copilot/settings.local.json"),
    *launchers.SETTINGS_FILES.values(),
)
_COMPACTED = "session.compaction_complete"
_WAIT_SECONDS = 1
# In a terminal, a typed skill reaches the hook already expanded.
_EXPANDED_SKILL = (
    r'(?s)The user explicitly invoked the "/([^"]+)" skill\..*?'
    r"(?:\nARGUMENTS: (.*))?\n</skill-context>\s*"
)
# What follows a tool's result is cut at 10 KB.
_AFTER_TOOL_BYTES = 9_800
# A command's output of over 20 KiB is replaced with a short preview.
_PAGE_BYTES = 19_500


class Copilot(uncapped.Uncapped):
    name = "copilot"
    title = "Copilot CLI"
    own_files = (".github/copilot-instructions.md", ".github/instructions", ".github/agents")
    agent_folders = (".github/agents", ".claude/agents")
    skill_folders = (".agents/skills", ".github/skills")
    built_in_agents = (
        *("explore", "task", "general-purpose", "code-review"),
        *("rubber-duck", "research", "security-review"),
    )

    oldest = "1.0.92"
    hook_file = ".github/hooks/isdlc.json"
    header: Mapping[str, Any] = {"version": 1}
    # We register no preToolUse hook. If it failed it would deny the tool call, and a brief added
    # there would also stay in the parent's context.
    handlers: Mapping[str, Mapping[str, Any]] = {
        "sessionStart": {"timeoutSec": 5},
        "userPromptSubmitted": {"timeoutSec": 5},
        "postToolUse": {"timeoutSec": 5},
        "subagentStart": {"timeoutSec": 5},
        "agentStop": {"timeoutSec": 10},
    }
    stop_event = "agentStop"
    windows_key = "powershell"
    approval_note = (
        "Copilot CLI will ask you to trust this folder. Have it remember that: until then,"
        " `copilot -p` skips the hooks without a word."
    )

    def answer(self, hook: str, fields: Fields, handle: Handler) -> str:
        session = uncapped.session(text(fields, "sessionId"), fields, list)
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
            transcript = CopilotTranscript(session.id, timestamp)
            session = session._replace(history=transcript.our_texts)
            reply = handle(session, _parse(hook, fields, transcript), None)
        outputs = [{"type": "progress", "message": line} for line in reply.notices]
        if hook == "agentStop":
            outputs.append(uncapped.block(reply.status))
        elif reply.context:
            outputs.append({"additionalContext": reply.context})
        return "\n".join(map(json.dumps, filter(None, outputs)))

    def shell_tool(self) -> ShellTool:
        page_bytes = _PAGE_BYTES if os.environ.get("COPILOT_CLI") else 0
        return ShellTool(os.environ.get("COPILOT_AGENT_SESSION_ID", ""), page_bytes=page_bytes)

    def reading(
        self, sources: Sources, folders: Sequence[str] = (), started_in: str = ""
    ) -> Reading:
        always, scoped = autoloading.claude_rules(sources)
        for path in loadable(sources, sources.walk(".github/instructions", (".instructions.md",))):
            fields = sources.peek(path, "applyTo", lambda rule: frontmatter.parse(rule, None)[0])
            patterns = None if fields is None else frontmatter.list_of(fields, "applyto")
            # A rule with no patterns applies to every file too.
            if patterns in ([], ["**"], ["**/*"]):
                always.append(path)
            elif patterns:
                scoped.append(path)
        names = names_for(self.name)
        at_start = autoloading.named(sources, autoloading.down_to(started_in), names)
        nested = autoloading.named(sources, autoloading.below(started_in, folders), names)
        # It leaves out a copy at the start, but not in a folder that it comes to later.
        loaded = _with_imports(sources, autoloading.without_copies(sources, at_start)) + always
        return Reading(loaded, _with_imports(sources, nested) + scoped, reaches_subagents=False)

    def entry(self, event: str, handler: Entry) -> Entry:
        """Copilot CLI lists handlers without an entry around them."""
        return handler

    def obstacles(self, setup: Setup) -> Iterator[Finding]:
        for name in (_in_home("settings.json"), self.hook_file, *_SETTINGS):
            path = os.path.join(setup.root, name)
            if jsonfile.read_with_comments(path).get("disableAllHooks") is True:
                yield Finding.turned_off("disableAllHooks", path)
        if git.in_repository(setup.root) and git.ask(setup.root, "rev-parse", "--show-prefix"):
            message = "Copilot CLI finds hooks only at a repository's top, and this is below it."
            yield Finding("error", "hooks", message, "Install there, or use another client here.")

    def approvals(self, setup: Setup) -> Iterator[Finding]:
        trusted = jsonfile.read_with_comments(_in_home("config.json")).get("trustedFolders")
        # A worktree is trusted with its main checkout.
        places = (setup.root, paths.main_checkout(setup.root) or setup.root)
        pairs = product(places, jsonfile.strings(trusted))
        yield self.folder_trust(is_trusted=any(starmap(files.is_inside, pairs)))


class CopilotTranscript:
    """The client writes events late, so reading waits for the one with this hook's `timestamp`."""

    def __init__(self, session: str, timestamp: object) -> None:
        self._folder = _in_home(f"session-state/{conversations.safe_name(session)}")
        self._awaited = f'"timestamp":{timestamp}'.encode() if timestamp else b""

    def compaction(self) -> str:
        """Return the number of the last compaction's checkpoint file, or "" if there is none."""
        checkpoints = glob.glob("[0-9]*", root_dir=f"{self._folder}/checkpoints")
        return max((name.partition("-")[0] for name in checkpoints), default="")

    def our_texts(self) -> list[str]:
        """List our texts since the last compaction, except sessionStart's, which a resume drops."""
        texts: list[str] = []
        for kind, data in self._backwards(_COMPACTED, "hook.end"):
            if kind == _COMPACTED and data.get("success"):
                break
            if data.get("hookType") in ("userPromptSubmitted", "postToolUse"):
                added = jsonfile.lookup(data, "output", "additionalContext")
                texts[:0] = markers.split_messages(str(added))
        return texts

    def dropped_instructions(self) -> list[str]:
        """List the folders' files that it loaded before the last compaction, and not since."""
        found: dict[str, bool] = {}
        is_dropped = False
        for kind, data in self._backwards(_COMPACTED, "system.notification"):
            if kind == _COMPACTED and data.get("success"):
                is_dropped = True
            elif jsonfile.lookup(data, "kind", "type") == "instruction_discovered":
                found.setdefault(text(data["kind"], "sourcePath"), is_dropped)
        endings = tuple(f"/{name}" for name in NAMES)
        return sorted(path for path in found if found[path] and path.endswith(endings))

    def latest(self, key: str, *kinds: str) -> str:
        """Return a field of the last event of these kinds, or ""."""
        return next((text(data, key) for _, data in self._backwards(*kinds)), "")

    def is_headless(self) -> bool:
        """Check for `copilot -p`, which shows only in the opening of the system prompt."""
        return "non-interactive mode" in self.latest("content", "system.message").partition("\n")[0]

    def _backwards(self, *kinds: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the kind and data of the main conversation's events, newest first."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            written = uncapped.read_transcript(f"{self._folder}/events.jsonl")
            is_coming = os.path.isdir(self._folder) and time.monotonic() < deadline
            if self._awaited in written or not is_coming:
                break
            time.sleep(0.03)
        openings = tuple(f'{{"type":"{kind}"'.encode() for kind in kinds)
        for line in reversed(written.split(b"\n")):
            if line.startswith(openings):
                event = jsonfile.parse_line(line)
                if event and not event.get("agentId"):
                    yield event["type"], jsonfile.members(event, "data")


def _parse(hook: str, fields: Fields, transcript: CopilotTranscript) -> Event:
    if hook == "agentStop":
        message = transcript.latest("content", "assistant.message")
        is_active = bool(fields.get("stop_hook_active"))
        return events.Stop(message, is_active, is_headless=transcript.is_headless)
    compaction = transcript.compaction()
    if hook == "sessionStart":
        source = text(fields, "source")
        return events.Start("startup" if source == "new" else source, compaction)
    # No hook runs after a compaction, so the next prompt or tool's result makes up for it.
    start = events.Start("compact", compaction) if compaction else None
    if hook == "userPromptSubmitted":
        prompt = text(fields, "prompt")
        typed = uncapped.command_in(prompt, _EXPANDED_SKILL) or uncapped.command_in(prompt)
        # The transcript names the agent of `--agent` only after the start's hook has run.
        agent = transcript.latest("agentName", "subagent.selected", "subagent.deselected")
        return events.BeforeRequest(start, typed and typed._replace(races_start=True), agent=agent)
    turn = events.BeforeRequest(start, max_bytes=_AFTER_TOOL_BYTES)
    call = jsonfile.members(fields, "toolArgs")
    if compaction and text(call, "path") and (dropped := transcript.dropped_instructions()):
        path = os.path.join(text(fields, "cwd"), call["path"])
        return turn._replace(touch=events.Touch([path], dropped))
    if text(fields, "toolName") == "skill":
        return turn._replace(command=events.CommandStart(text(call, "skill")))
    return turn


def _with_imports(sources: Sources, importers: list[str]) -> list[str]:
    found = []
    for path in importers:
        found += [path] if path.endswith("GEMINI.md") else with_imports(sources, path)
    return found


def _in_home(name: str) -> str:
    return os.path.join(os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot"), name)
