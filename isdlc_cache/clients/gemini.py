"""The adapter for Gemini CLI.

Its SessionStart hook loses text on /clear and resume, so the startup context goes with a prompt.
"""

import glob
import hashlib
import json
import os
import posixpath
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from isdlc_cache.base import files, git, jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import autoloading, events, uncapped
from isdlc_cache.clients.base import Finding, Reading, Setup, ShellTool
from isdlc_cache.clients.events import Event, Fields, Handler, Reply, text
from isdlc_cache.context import conversations, instruction_files, markers
from isdlc_cache.context.source_files import Sources

# A folder's files come with a tool's result, which is cut at 64 KiB.
ON_TOUCH_BYTES = 60_000

_COMMANDS = ".gemini/commands"
_REMINDER_TAG = "[isdlc reminder]"
_ESCAPING = (
    "In this text each angle bracket is written as its HTML entity, also in the SECTION"
    " delimiters. Read it as the bracket itself, and write the bracket when you quote it."
)
# Written when a conversation is resumed, and again before the summary of a compaction.
_REOPENED = b'\n{"$set":{"sessionId":'
# A command's prompt is taken with a pattern, since each prompt would pay for a TOML parser.
_PROMPT = r"""(?ms)^\s*prompt\s*=\s*("{3}|'{3}|"|')(.*?)(?<!\\)\1"""
# Arguments, shell output, inlined files and TOML's escapes are not in the prompt as written.
_VARIABLE = r"(?s)\{\{args\}\}|[!@]\{(?:\{\{args\}\}|\{[^{}]*\}|[^{}])*+\}"
_VARIABLE += r"|\\(?:[uU][\da-fA-F]{4,8}|.)"
# Gemini CLI shows the name in its status line, and `hooksConfig.disabled` can list it.
_HANDLER = {"name": "isdlc", "timeout": 5_000}


class Gemini(uncapped.Uncapped):
    name = "gemini"
    title = "Gemini CLI"
    own_files = ("GEMINI.md", ".gemini")
    agent_folders = (".gemini/agents",)
    command_folders = (_COMMANDS,)
    command_extension = ".toml"
    skill_folders = (".agents/skills", ".gemini/skills")
    built_in_agents = ("generalist", "codebase_investigator", "cli_help", "browser_agent")

    oldest = "0.60.0"
    hook_file = ".gemini/settings.json"
    allows_comments = True
    handlers: Mapping[str, Mapping[str, Any]] = {
        **dict.fromkeys(("BeforeAgent", "BeforeTool", "AfterTool"), _HANDLER),
        "AfterAgent": _HANDLER | {"timeout": 10_000},
    }
    # In sequence, each hook gets the call as the one before left it, so no rewrite is lost.
    entry_fields: Mapping[str, Any] = {
        "BeforeTool": {"matcher": "^invoke_agent$", "sequential": True}
    }
    stop_event = "AfterAgent"
    approval_note = (
        "Gemini CLI will ask you to trust this folder, and to accept each agent in .gemini/agents."
        " Start it in this folder: it finds no hooks from a subfolder."
    )

    def answer(self, hook: str, fields: Fields, handle: Handler) -> str:
        session = text(fields, "session_id")
        transcript = GeminiTranscript(text(fields, "transcript_path"), session)
        is_subagents_tool = hook == "AfterTool" and text(fields, "tool_name") != "invoke_agent"
        if is_subagents_tool and transcript.is_subagent_at_work():
            return ""
        event = _parse(hook, fields, transcript)
        reply = handle(uncapped.session(session, fields, lambda: transcript.our_texts), event, None)
        return reply.with_notices(_render(hook, fields, reply))

    def shell_tool(self) -> ShellTool:
        return ShellTool(hides_session=bool(os.environ.get("GEMINI_CLI")))

    def reading(
        self, sources: Sources, folders: Sequence[str] = (), started_in: str = ""
    ) -> Reading:
        # Started in a subfolder, it does not find the project's settings.
        own_settings = posixpath.join(started_in, self.hook_file)
        added = None
        for path in filter(sources.watch, [_in_home("settings.json"), own_settings]):
            # `doctor` reports a damaged file.
            with suppress(IsdlcError):
                settings = jsonfile.read_with_comments(sources.full(path))
                added = jsonfile.lookup(settings, "context", "fileName") or added
        names = [*instruction_files.names_for(self.name), *jsonfile.strings(added)]

        def files_of(folders: list[str]) -> list[str]:
            found = []
            for path in autoloading.named(sources, folders, names):
                found += instruction_files.with_imports(sources, path, trips_on_bom=True)
            return found

        on_touch: list[str] = []
        cut: list[str] = []
        for folder in autoloading.below(started_in, folders):
            found = files_of([folder])
            (cut if sum(map(sources.size, found)) > ON_TOUCH_BYTES else on_touch).extend(found)
        chain = [started_in]
        if git.top_of_checkout(sources.root):
            chain = autoloading.down_to(started_in)
        deciding = {own_settings: json.dumps({"context": {"fileName": names}})}
        return Reading(files_of(chain), on_touch, cut, settings=deciding)

    def obstacles(self, setup: Setup) -> Iterator[Finding]:
        if os.path.realpath(setup.run_from) != setup.root:
            message = (
                f"Gemini CLI gets no context when it is started here: it reads {self.hook_file}"
                " only in the folder where it starts."
            )
            yield Finding("warning", "subfolders", message, f"Start it in {setup.root}.")
        is_decided = False
        for place in (os.path.join(setup.root, self.hook_file), _in_home("settings.json")):
            config = jsonfile.members(jsonfile.read_with_comments(place), "hooksConfig")
            if config.get("enabled") is False and not is_decided:
                yield Finding.turned_off("hooksConfig.enabled", place)
            is_decided = "enabled" in config
            if "isdlc" in jsonfile.strings(config.get("disabled")):
                yield Finding.turned_off("`isdlc` under hooksConfig.disabled", place)

    def approvals(self, setup: Setup) -> Iterator[Finding]:
        yield self.folder_trust(is_trusted=_is_trusted(setup.root))
        record = jsonfile.read_with_comments(_in_home("acknowledgments/agents.json"))
        accepted = jsonfile.members(record, setup.root).values()
        waiting = []
        for path in sorted(glob.glob(f"{glob.escape(setup.root)}/.gemini/agents/[!_]*.md")):
            if hashlib.sha256(files.read_bytes(path)).hexdigest() not in accepted:
                waiting.append(os.path.basename(path).removesuffix(".md"))
        if names := join_truncated(waiting):
            message = f"Gemini CLI does not offer agents that you have not accepted: {names}."
            yield Finding("warning", "approval", message, "Run `gemini` here, and accept them.")


class GeminiTranscript:
    def __init__(self, path: str, session: str) -> None:
        self._path = path
        self._session = session

    @cached_property
    def _data(self) -> bytes:
        return uncapped.read_transcript(self._path)

    @cached_property
    def our_texts(self) -> list[str]:
        """List our texts in the messages that the conversation still has, oldest first."""
        # Each message's content by its ID, or None if it has nothing of ours.
        messages: dict[str, Any] = {}
        for line in self._data.split(b"\n"):
            if match := re.match(rb'\{"id":"([^"]+)"', line):
                record = jsonfile.parse_line(line) if b"<hook_context>" in line else {}
                messages[match[1].decode()] = record.get("content")
            elif line.startswith((b'{"$patch"', b'{"$rewindTo"')):
                _apply(jsonfile.parse_line(line), messages)
        everything = "\n".join(jsonfile.strings(messages))
        texts = []
        for added in re.findall(r"<hook_context>([^<]*)</hook_context>", everything):
            texts += markers.split_messages(uncapped.unescape(added))
        return texts

    def latest_start(self) -> events.Start:
        """Describe the last resume or compaction. The key changes with each."""
        _, reopened, since = self._data.rpartition(_REOPENED)
        first_message = since.partition(b'\n{"id":')[2].partition(b"\n")[0]
        source = "resume"
        is_compacted = reopened and b"state_snapshot>" in first_message
        # Compaction keeps the latest turns, and the start may be among them.
        if is_compacted and not any(map(markers.is_first_part, self.our_texts)):
            source = "compact"
        return events.Start(source, str(self._data.count(_REOPENED)))

    def skill_just_activated(self) -> str:
        """Return the skill's name if the last message is a skill's text, and else nothing."""
        last = self._data.rpartition(b'\n{"id":')[2]
        match = re.search(rb'<activated_skill name=\\"([^\\]+)', last)
        return match[1].decode(errors="replace") if match else ""

    def is_after_reminder(self) -> bool:
        """Check whether the last prompt was our reminder, and not the user's."""
        prompt = self._data.rpartition(b'"type":"user","content":[{"text":"')[2]
        return prompt.startswith(_REMINDER_TAG.encode())

    def is_subagent_at_work(self) -> bool:
        """Check whether a subagent ran the tool. The input does not say, so compare file times."""
        folder = os.path.join(os.path.dirname(self._path), conversations.safe_name(self._session))
        if not os.path.isdir(folder) or not os.path.isfile(self._path):
            return False
        written = os.stat(self._path).st_mtime_ns
        return any(entry.stat().st_mtime_ns > written for entry in list(os.scandir(folder)))


def _apply(change: dict[str, Any], messages: dict[str, Any]) -> None:
    if "$rewindTo" in change:
        while messages and messages.popitem()[0] != change["$rewindTo"]:
            continue
    patch = jsonfile.members(change, "$patch")
    for update in [patch, *patch.get("updates", [])]:
        if update.get("id") in messages and "content" in update:
            messages[update["id"]] = update["content"]
    for removed in patch.get("removeIds", []):
        messages.pop(removed, None)


def _parse(hook: str, fields: Fields, transcript: GeminiTranscript) -> Event:
    call = jsonfile.members(fields, "tool_input")
    if hook == "BeforeTool":
        return events.AgentCall(text(call, "agent_name"), text(call, "prompt"))
    if hook == "AfterAgent":
        # `stop_hook_active` is false again once the model has called a tool.
        is_continuing = bool(fields.get("stop_hook_active")) or transcript.is_after_reminder()
        return events.Stop(text(fields, "prompt_response"), is_continuing, is_headless=_is_headless)
    if hook == "AfterTool":
        is_skill = text(fields, "tool_name") == "activate_skill"
        picked = events.CommandStart(text(call, "name")) if is_skill else None
        return events.BeforeRequest(transcript.latest_start(), picked)
    prompt = text(fields, "prompt")
    command = uncapped.command_in(prompt)
    if not command and (skill := transcript.skill_just_activated()):
        # In a terminal, a typed skill is activated first, and its arguments follow as the prompt.
        command = events.CommandStart(skill, prompt, is_second_hook=True)
    project = os.environ.get("GEMINI_PROJECT_DIR") or text(fields, "cwd")
    command = command or _expanded_command(prompt, os.path.join(project, _COMMANDS))
    # A rewind or a cancelled request can take the startup context away again.
    is_lost = not transcript.our_texts
    return events.BeforeRequest(transcript.latest_start(), command, is_start_lost=is_lost)


def _render(hook: str, fields: Fields, reply: Reply) -> dict[str, Any]:
    if hook == "AfterAgent":
        return uncapped.block(reply.status and f"{_REMINDER_TAG} {reply.status}")
    if reply.refusal:
        return uncapped.block(reply.refusal)
    if reply.prompt:
        call = {**fields["tool_input"], "prompt": reply.prompt}
        return {"hookSpecificOutput": {"tool_input": call}}
    # The client escapes brackets but not ampersands, so a literal `&lt;` would read as a bracket.
    added = re.sub(r"&(?=(?:lt|gt|amp);)", "&amp;", reply.context)
    return events.context_output(hook, added and f"{_ESCAPING}\n\n{added}")


def _expanded_command(prompt: str, folder: str) -> events.CommandStart | None:
    """A hook sees a command only expanded, so find the one whose fixed text is in the prompt."""
    best, longest = None, 0
    for path in glob.glob("**/*.toml", root_dir=folder, recursive=True):
        pieces = []
        with suppress(IsdlcError):
            if match := re.search(_PROMPT, files.read_text(os.path.join(folder, path))):
                pieces = re.sub(_VARIABLE, "\n", match[2].lstrip()).split("\n")
        pieces = list(map(str.strip, pieces))
        length = sum(map(len, pieces))
        is_match = length > longest and prompt.lstrip().startswith(pieces[0])
        if is_match and all(piece in prompt for piece in pieces):
            best, longest = events.CommandStart(path[:-5].replace(os.sep, ":")), length
    return best


def _is_headless() -> bool:
    """Check for CI, for a terminal that shows no interface, and for `--prompt`."""
    if "true" in (os.environ.get("CI"), os.environ.get("GITHUB_ACTIONS")):
        return True
    if sys.platform == "win32":
        return False
    # Only a reminder asks this, and Windows has no termios.
    import shutil
    import subprocess
    import termios

    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            if termios.tcgetattr(terminal)[3] & termios.ICANON:
                return True
    except (OSError, termios.error):
        return True
    if not shutil.which("ps"):
        return False
    # With `--prompt` it reads single keys too. A hook shares the client's process group.
    command = ["ps", "-A", "-ww", "-o", "pgid=", "-o", "args="]
    listed = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    return bool(re.search(rf"(?m)^ *{os.getpgrp()} .*gemini\S* (.* )?(-p|--prompt)[ =]", listed))


def _is_trusted(root: str) -> bool:
    user = jsonfile.read_with_comments(_in_home("settings.json"))
    if jsonfile.lookup(user, "security", "folderTrust", "enabled") is False:
        return True
    if (forced := os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return forced == "true"
    path = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or _in_home("trustedFolders.json")
    rules = jsonfile.read_with_comments(path)
    # The longest rule that applies decides.
    for rule in sorted(rules, key=len, reverse=True):
        if files.is_inside(root, os.path.dirname(rule) if rules[rule] == "TRUST_PARENT" else rule):
            return rules[rule] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _in_home(name: str) -> str:
    home = os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~")
    return os.path.join(home, ".gemini", name)
