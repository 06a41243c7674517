"""Finds a project's Claude Code transcripts, and reads them into simple events."""

import operator
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from isdlc_cache.base import files, jsonfile, paths
from isdlc_cache.base.jsonfile import lookup, members
from isdlc_cache.context import briefs

# The client shortens a longer folder name and adds a hash.
_NAME_LENGTH = 200
# Most of a transcript is tools' output and copies of requests, which need not be parsed.
_OF_INTEREST = re.compile(
    rb'"type": ?"(?:assistant|hook_success|hook_additional_context)"'
    rb'|"compact_boundary"|<command-name>'
)
_COMMAND = re.compile(
    r"(?s)(?:<command-message>[^<]*</command-message>\s*)?<command-name>/?([^<]*)</command-name>"
    r"\s*(?:<command-message>[^<]*</command-message>\s*)?(?:<command-args>(.*)</command-args>)?"
)
_INPUT_KEYS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_RUNS_US = re.compile(
    r"""(?:^|[\s;&|(/])(?:isdlc(?:-cache|-agent)?|session-hooks\.sh"? cli) [a-z]"""
)
_WORKTREE = re.compile(r"^(?:\.claude/worktrees/[^/]+/)+")

_Entry = dict[str, Any]


class Tokens(NamedTuple):
    # Input that was neither written to the prompt cache nor read from it.
    input: int = 0
    cache_writes: int = 0
    cache_reads: int = 0
    output: int = 0

    def plus(self, more: "Tokens") -> "Tokens":
        return Tokens(*map(operator.add, self, more))

    def minus(self, less: "Tokens") -> "Tokens":
        return Tokens(*map(operator.sub, self, less))


class ModelCall(NamedTuple):
    """One call to the model, as its provider counted it."""

    model: str
    tokens: Tokens
    # How many of its cache writes last an hour, and not five minutes.
    hour_writes: int
    # An advisor is asked within another model's reply, and is not part of its thread.
    is_advisor: bool


class OurText(NamedTuple):
    """What we added: a hook's or a command's output, or the brief in a subagent's prompt."""

    text: str


class Compaction(NamedTuple):
    """The client replaced all earlier text with a summary."""


class CommandUse(NamedTuple):
    """A command or skill that the user typed or the model invoked."""

    name: str
    arguments: str


class Delegation(NamedTuple):
    # The prompt as the model wrote it, before any hook added to it.
    prompt: str


class FileUse(NamedTuple):
    path: str
    is_edit: bool


class Script(NamedTuple):
    """A shell command, and the folder that it started in."""

    text: str
    folder: str


Event = ModelCall | OurText | Compaction | CommandUse | Delegation | FileUse | Script


class Record(NamedTuple):
    # A forked conversation's copy of the event has the same ID.
    id: str
    at: datetime
    event: Event


class Transcript(NamedTuple):
    path: Path
    conversation: str
    started_at: datetime
    changed_at: datetime
    is_subagent: bool


def folder() -> Path:
    return Path(paths.claude_folder(), "projects")


def find(root: str) -> list[Transcript]:
    """List the transcripts begun in the project, oldest first, so a fork follows its original."""
    # The client replaces each UTF-16 unit with a hyphen, so an emoji becomes two.
    narrow = re.sub("[\U00010000-\U0010ffff]", "--", root)
    name = re.sub(r"[^A-Za-z0-9]", "-", narrow)[:_NAME_LENGTH]
    paths = filter(Path.is_file, folder().glob(f"{name}*/**/*.jsonl"))
    found = filter(None, (_identify(path, root) for path in paths))
    return sorted(found, key=lambda transcript: (transcript.started_at, transcript.changed_at))


def read(transcript: Transcript) -> list[Record]:
    """Return a transcript's events in order, skipping any damaged line."""
    records: dict[str, Record] = {}
    awaits_task = transcript.is_subagent
    # The IDs of the calls to our commands that have no result yet.
    our_calls: set[str] = set()
    for number, line in enumerate(_lines(transcript.path)):
        if not (awaits_task or our_calls or _OF_INTEREST.search(line)):
            continue
        entry = jsonfile.parse_line(line)
        entry.setdefault("uuid", f"{transcript.path}:{number}")
        events = [*_events(entry), *_our_outputs(entry, our_calls)]
        if awaits_task and entry.get("type") == "user":
            awaits_task = False
            _, tag, brief = _text(lookup(entry, "message", "content")).partition(briefs.TAG)
            events = [(str(entry["uuid"]), OurText(tag + brief))]
        for identifier, event in events:
            if isinstance(event, Script) and _RUNS_US.search(event.text):
                our_calls.add(identifier)
            # A reply has a line for each block, all with its usage. The last has the final count.
            records[identifier] = Record(identifier, _time(entry) or transcript.started_at, event)
    return list(records.values())


def agent_of(transcript: Transcript) -> str:
    """Return a subagent's type, or "" if the client did not record it beside the transcript."""
    about = transcript.path.with_suffix(".meta.json")
    return _text(jsonfile.parse_line(about.read_bytes()).get("agentType")) if about.exists() else ""


def project_name(root: str, path: str) -> str:
    """Return a file's path from the root or the client's worktree. An outside path stays whole."""
    name = os.path.normpath(path).removeprefix(root + os.sep).replace(os.sep, "/")
    return _WORKTREE.sub("", name)


def _identify(path: Path, root: str) -> Transcript | None:
    """Describe a transcript, or return None if it is from a project with a similar path."""
    started_at = None
    for entry in map(jsonfile.parse_line, _lines(path)):
        started_at = started_at or _time(entry)
        if not isinstance(entry.get("cwd"), str):
            continue
        if not files.is_inside(_path(entry["cwd"]), root):
            return None
        changed_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        is_subagent = path.name.startswith("agent-")
        conversation = str(entry.get("sessionId")) if is_subagent else path.stem
        return Transcript(path, conversation, started_at or changed_at, changed_at, is_subagent)
    return None


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from file


def _events(entry: _Entry) -> Iterator[tuple[str, Event]]:
    """Yield a line's events, each with an ID that stays the same in a fork."""
    line_id, attachment = str(entry["uuid"]), members(entry, "attachment")
    kind, content = attachment.get("type"), attachment.get("content")
    if entry.get("type") == "assistant":
        yield from _reply(entry)
    elif entry.get("subtype") == "compact_boundary":
        yield line_id, Compaction()
    elif typed := _COMMAND.match(_text(lookup(entry, "message", "content"))):
        yield line_id, CommandUse(typed[1], typed[2] or "")
    elif kind == "hook_additional_context" and isinstance(content, list):
        for number, text in enumerate(content):
            yield f"{line_id} {number}", _ours(text)
    # Only at a start does a hook's plain output reach the model.
    elif kind == "hook_success" and attachment.get("hookEvent") == "SessionStart":
        yield line_id, _ours(content)


def _ours(output: object) -> OurText:
    """Keep a hook's output only if the hook was ours."""
    text = _text(output)
    return OurText(text if text.startswith(("[isdlc ", "# isdlc guide")) else "")


def _reply(entry: _Entry) -> Iterator[tuple[str, Event]]:
    message, usage = members(entry, "message"), members(entry, "message", "usage")
    identifier = f"{message.get('id') or entry['uuid']} {entry.get('requestId')}"
    request = _request(message.get("model"), usage, is_advisor=False)
    # The client stores its own notices as replies that used no tokens.
    if any(request.tokens):
        yield identifier, request
    # The reply's totals hold all its iterations but an advisor's.
    for number, turn in enumerate(_blocks(usage.get("iterations"))):
        if turn.get("type") == "advisor_message":
            yield f"{identifier} {number}", _request(turn.get("model"), turn, is_advisor=True)
    for block in _blocks(message.get("content")):
        if event := _call(block, _path(entry.get("cwd"))):
            yield str(block.get("id") or entry["uuid"]), event


def _request(model: object, usage: _Entry, *, is_advisor: bool) -> ModelCall:
    tokens = Tokens(*(_count(usage.get(key)) for key in (*_INPUT_KEYS, "output_tokens")))
    hour_writes = _count(lookup(usage, "cache_creation", "ephemeral_1h_input_tokens"))
    return ModelCall(_text(model) or "unnamed", tokens, hour_writes, is_advisor)


def _our_outputs(entry: _Entry, our_calls: set[str]) -> Iterator[tuple[str, Event]]:
    """Yield the results of these calls that the line has, and take them out of the set."""
    for block in _blocks(lookup(entry, "message", "content")):
        if (call := str(block.get("tool_use_id"))) in our_calls:
            our_calls.remove(call)
            yield f"{call} result", OurText(_text(block.get("content")))


def _call(block: _Entry, cwd: str) -> Event | None:
    given = members(block, "input")
    match block.get("name"):
        case "Read" | "Edit" | "Write" as tool:
            return FileUse(os.path.join(cwd, _path(given.get("file_path"))), tool != "Read")
        case "Bash":
            return Script(_path(given.get("command")), cwd)
        case "PowerShell":
            # There a backslash separates folders, and escapes nothing.
            return Script(_path(given.get("command")).replace("\\", "/"), cwd)
        case "Agent" | "Task":
            return Delegation(_text(given.get("prompt")))
        case "Skill":
            return CommandUse(_text(given.get("skill")), _text(given.get("args")))
    return None


def _blocks(content: object) -> Iterator[_Entry]:
    if isinstance(content, list):
        yield from (block for block in content if isinstance(block, dict))


def _text(content: object) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(_text(block["text"]) for block in _blocks(content) if "text" in block)


def _path(value: object) -> str:
    """Return the value as text that is safe to pass to the file system."""
    return _text(value).replace("\0", "").encode(errors="replace").decode()


def _count(value: object) -> int:
    return max(value, 0) if isinstance(value, int) else 0


def _time(entry: _Entry) -> datetime | None:
    try:
        return datetime.fromisoformat(_text(entry.get("timestamp"))).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
