"""Finding a project's transcripts, and streaming the lines that matter."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from isdlc_cache import files, jsonfile
from isdlc_cache.clients.claude import home

# The client shortens a longer folder name and adds a hash.
_NAME_LENGTH = 200
# Longer lines are images or whole requests, which count for nothing here.
_MAX_LINE = 8_000_000


class Transcript(NamedTuple):
    path: Path
    conversation: str
    started_at: str
    is_subagent: bool


def find(root: str) -> Iterator[Transcript]:
    """Those begun in the project or below it; a folder's name alone could be a neighbour's."""
    name = re.sub(r"[^A-Za-z0-9]", lambda m: "--" if ord(m[0]) > 0xFFFF else "-", root)
    for folder in sorted((home.folder() / "projects").glob(f"{name[:_NAME_LENGTH]}*")):
        for path in sorted(folder.rglob("*.jsonl")):
            entries = (jsonfile.parse_line(line) for line in lines(path) if b'"cwd"' in line)
            first = next((entry for entry in entries if isinstance(entry.get("cwd"), str)), None)
            if first and files.is_inside(first["cwd"], root):
                is_subagent = path.name.startswith("agent-")
                conversation = str(first.get("sessionId")) if is_subagent else path.stem
                yield Transcript(path, conversation, str(first.get("timestamp", "")), is_subagent)


def lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        is_rest = False
        while line := file.readline(_MAX_LINE):
            is_cut = len(line) == _MAX_LINE and not line.endswith(b"\n")
            if not is_rest and not is_cut:
                yield line
            is_rest = is_cut


def tool_calls(line: bytes) -> Iterator[tuple[str, str, dict[str, Any], str]]:
    """The id, name, input and working folder of each call that the model made in this line."""
    entry = jsonfile.parse_line(line) if b'"tool_use"' in line and b'"assistant"' in line else {}
    message = entry.get("message") if entry.get("type") == "assistant" else None
    content = message.get("content") if isinstance(message, dict) else None
    for block in content if isinstance(content, list) else ():
        if isinstance(block, dict) and isinstance(block.get("input"), dict):
            yield (
                str(block.get("id")),
                str(block.get("name")),
                block["input"],
                str(entry.get("cwd")),
            )
