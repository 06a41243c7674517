"""The adapter for Gemini CLI: its hook input and output.

Its SessionStart hook loses text on /clear and resume, so the startup context goes with a prompt.
"""

import json
import os
import posixpath
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isdlc_cache.base import files, git, jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import autoloading, events, wire
from isdlc_cache.clients.base import Reading, ShellTool
from isdlc_cache.clients.events import Handler, Reply, text
from isdlc_cache.clients.uncapped import Uncapped
from isdlc_cache.context import conversations, markers
from isdlc_cache.context.instruction_files import with_imports
from isdlc_cache.context.source_files import Sources

# The prompt is taken with a pattern, since every prompt would pay for importing a TOML parser.
_PROMPT = r"""(?ms)^\s*prompt\s*=\s*("{3}|'{3}|"|')(.*?)(?<!\\)\1"""
# Arguments, shell output, inlined files and TOML's escapes are not in the prompt as written.
_VARIABLE = r"(?s)\{\{args\}\}|[!@]\{(?:\{\{args\}\}|\{[^{}]*\}|[^{}])*+\}"
_VARIABLE += r"|\\(?:[uU][\da-fA-F]{4,8}|.)"


def expanded_from(prompt: str, top: str) -> str:
    """Return the name of the command whose fixed text is all in the prompt, or ""."""
    best, longest = "", 0
    for folder, _, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in names if name.endswith(".toml")):
            pieces = _fixed_text(path)
            length = sum(map(len, pieces))
            is_match = length > longest and prompt.lstrip().startswith(pieces[0])
            if is_match and all(piece in prompt for piece in pieces):
                best, longest = os.path.relpath(path, top), length
    return best.removesuffix(".toml").replace(os.sep, ":")


def _fixed_text(path: str) -> list[str]:
    try:
        match = re.search(_PROMPT, files.read_text(path))
    except IsdlcError:
        return []
    pieces = re.split(_VARIABLE, match[2]) if match else []
    return [line.strip() for piece in pieces for line in piece.strip().split("\n")]


_WITH_PROMPT = re.compile(r"gemini\S* (?:.* )?(?:-p|--prompt)[ =]")


def is_headless() -> bool:
    """Check for CI, for a terminal that shows no interface, and for `--prompt`."""
    if "true" in (os.environ.get("CI"), os.environ.get("GITHUB_ACTIONS")):
        return True
    if sys.platform == "win32":
        return False
    import termios

    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            reads_whole_lines = termios.tcgetattr(terminal)[3] & termios.ICANON
    except (OSError, termios.error):
        return True
    # With `--prompt` it also reads single keys, to notice Ctrl+C.
    return bool(reads_whole_lines) or any(map(_WITH_PROMPT.search, _commands_of_our_job()))


def _commands_of_our_job() -> list[str]:
    """List the command lines in this process group, which a hook shares with the client."""
    if not shutil.which("ps"):
        return []
    command = ["ps", "-A", "-ww", "-o", "pgid=", "-o", "args="]
    listed = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    return [line for line in listed.splitlines() if line.split()[:1] == [str(os.getpgrp())]]


REMINDER_TAG = "[isdlc reminder]"

# Written when a conversation is resumed, and again before the summary of a compaction.
_REOPENED = b'\n{"$set":{"sessionId":'
_HOOK_TEXT = re.compile(r"<hook_context>([^<]*)</hook_context>")
_ACTIVATED = re.compile(rb'<activated_skill name=\\"([^\\]+)')
_MESSAGE_ID = re.compile(rb'\{"id":"([^"]+)"')


class Transcript:
    def __init__(self, path: str, session: str) -> None:
        self._path = path
        self._session = session

    @cached_property
    def _data(self) -> bytes:
        return wire.transcript(self._path)

    def start_key(self) -> str:
        """Return a value that changes with each resume and each compaction."""
        return str(self._data.count(_REOPENED))

    def source(self) -> str:
        _, reopened, since = self._data.rpartition(_REOPENED)
        first_message = since.partition(b'\n{"id":')[2].partition(b"\n")[0]
        is_compacted = bool(reopened) and b"state_snapshot>" in first_message
        # Compaction keeps the latest turns, and the start may be among them.
        if is_compacted and not any(markers.is_first_part(text) for text in self.our_texts()):
            return "compact"
        return "resume"

    def our_texts(self) -> list[str]:
        """List our texts in the messages that the conversation still has, oldest first."""
        return self._texts

    @cached_property
    def _texts(self) -> list[str]:
        texts = []
        for content in self._messages().values():
            for added in _HOOK_TEXT.findall("\n".join(jsonfile.strings(content))):
                texts += markers.split_messages(wire.unescape(added))
        return texts

    def skill_just_activated(self) -> str:
        """Return the skill's name if the last message is a skill's text, and else nothing."""
        match = _ACTIVATED.search(self._data.rpartition(b'\n{"id":')[2])
        return match[1].decode(errors="replace") if match else ""

    def is_after_reminder(self) -> bool:
        """Check whether the last prompt was our reminder, and not the user's."""
        prompt = self._data.rpartition(b'"type":"user","content":[{"text":"')[2]
        return prompt.startswith(REMINDER_TAG.encode())

    def is_subagent_at_work(self) -> bool:
        """Check whether a subagent ran the tool. The input does not say, so compare file times."""
        folder = os.path.join(os.path.dirname(self._path), conversations.safe_name(self._session))
        if not os.path.isdir(folder) or not os.path.isfile(self._path):
            return False
        written = os.stat(self._path).st_mtime_ns
        return any(entry.stat().st_mtime_ns > written for entry in list(os.scandir(folder)))

    def _messages(self) -> dict[str, Any]:
        """Map each message's ID to its content, or to None if it has nothing of ours."""
        messages: dict[str, Any] = {}
        for line in self._data.split(b"\n"):
            if match := _MESSAGE_ID.match(line):
                record = jsonfile.parse_line(line) if b"<hook_context>" in line else {}
                messages[match[1].decode()] = record.get("content")
            elif line.startswith((b'{"$patch"', b'{"$rewindTo"')):
                _apply(jsonfile.parse_line(line), messages)
        return messages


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


PROJECT_FILE = ".gemini/settings.json"
# A folder's files come with a tool's result, which is cut at 64 KiB.
ON_TOUCH_BYTES = 60_000


def user_folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def autoloaded_files(sources: Sources, folders: Sequence[str], started_in: str) -> Reading:
    added = []
    # Started in a subfolder, it does not find the project's settings.
    paths = [str(user_folder() / "settings.json"), posixpath.join(started_in, PROJECT_FILE)]
    for path in filter(sources.watch, paths):
        try:
            settings = jsonfile.read_with_comments(sources.full(path))
        except IsdlcError:
            # `doctor` reports a damaged file.
            continue
        if named := jsonfile.lookup(settings, "context", "fileName"):
            added = list(jsonfile.strings(named))
    chain, below = autoloading.split_folders(folders, started_in)
    if not git.top_of_checkout(sources.root):
        chain = chain[-1:]
    names = ["GEMINI.md", *added]

    def files_of(folders: list[str]) -> list[str]:
        found = []
        for path in autoloading.named(sources, folders, names):
            found += with_imports(sources, path, trips_on_bom=True)
        return found

    on_touch, cut = [], []
    for folder in below:
        found = files_of([folder])
        if sum(map(sources.size, found)) > ON_TOUCH_BYTES:
            cut += found
        else:
            on_touch += found
    deciding = {paths[-1]: json.dumps({"context": {"fileName": names}})} if added else {}
    return Reading(files_of(chain), on_touch, cut, settings=deciding)


if TYPE_CHECKING:
    from isdlc_cache.context.source_files import Sources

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

        return autoloaded_files(sources, folders, started_in)


def _prompt(fields: Mapping[str, Any], transcript: Transcript) -> events.Turn:
    prompt = text(fields, "prompt")
    command = wire.command_in(prompt)
    if not command and (skill := transcript.skill_just_activated()):
        # In a terminal, a typed skill is activated first, and its arguments follow as the prompt.
        command = events.Command(skill, prompt, is_second_hook=True)
    project = os.environ.get("GEMINI_PROJECT_DIR") or text(fields, "cwd")
    if not command and os.path.isdir(os.path.join(project, _COMMANDS)):
        name = expanded_from(prompt, os.path.join(project, _COMMANDS))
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
