"""Reads what a hook needs from the transcript of its own Claude Code conversation."""

import os
from collections.abc import Iterator
from typing import Any

from isdlc_cache.base import jsonfile
from isdlc_cache.context import conversations

_COMPACTED = b'"subtype":"compact_boundary"'
_BLOCK = 1 << 18
# Texts further back than this count as missing, and are sent again.
_MAX_SCAN = 32 << 20
# A message further back than this is not the one that has just ended.
_TAIL_BYTES = 4 << 20


def path_of(transcript: str, agent_id: str) -> str:
    """Find a subagent's own transcript, since its hooks are given the main conversation's."""
    name = f"agent-{conversations.safe_name(agent_id)}.jsonl"
    if not agent_id or os.path.basename(transcript) == name:
        return transcript
    return os.path.join(transcript.removesuffix(".jsonl"), "subagents", name)


def our_texts(transcript: str) -> list[str]:
    """List what our hooks have added since the last compaction, oldest first."""
    texts: list[str] = []
    for block in _blocks_backwards(transcript):
        _, compacted, block = block.rpartition(_COMPACTED)
        lines = block.split(b"\n") if _may_hold_ours(block) else []
        texts[:0] = [text for line in lines for text in delivered_by(line)]
        if compacted:
            break
    return texts


def delivered_by(line: bytes) -> list[str]:
    """List our texts in one line of a transcript."""
    if not _may_hold_ours(line):
        return []
    attachment = jsonfile.members(jsonfile.parse_line(line), "attachment")
    if attachment.get("type") not in ("hook_success", "hook_additional_context"):
        return []
    content = attachment.get("content")
    texts = content if isinstance(content, list) else [content]
    return [text for text in texts if isinstance(text, str) and text.startswith("[isdlc ")]


def first_prompt(transcript: str) -> str:
    """Return the task that a subagent was started with."""
    if not os.path.isfile(transcript):
        return ""
    with open(transcript, "rb") as file:
        return _text_of(jsonfile.parse_line(file.readline(_MAX_SCAN)))


def last_message(transcript: str) -> str:
    """Read the model's last message for older clients. Each of its blocks is on its own line."""
    if not os.path.isfile(transcript):
        return ""
    with open(transcript, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        lines = file.read().split(b"\n")
    texts: list[str] = []
    latest = None
    for line in reversed(lines):
        entry = jsonfile.parse_line(line) if b'"assistant"' in line else {}
        if entry.get("type") != "assistant" or entry.get("isSidechain"):
            continue
        identifier = jsonfile.lookup(entry, "message", "id")
        if texts and (not identifier or identifier != latest):
            break
        latest = identifier
        texts.insert(0, _text_of(entry))
    return "\n".join(texts)


def _may_hold_ours(lines: bytes) -> bool:
    return b'"type":"attachment"' in lines and b"[isdlc " in lines


def _blocks_backwards(transcript: str) -> Iterator[bytes]:
    """Yield blocks of whole lines, starting from the end of the file."""
    if not os.path.isfile(transcript):
        return
    with open(transcript, "rb") as file:
        end = file.seek(0, os.SEEK_END)
        floor = max(0, end - _MAX_SCAN)
        for position in reversed(range(floor, end, _BLOCK)):
            file.seek(position)
            # The line that is cut here belongs to an earlier block.
            if position and not file.readline(_BLOCK).endswith(b"\n"):
                continue
            start = file.tell()
            yield file.read(max(0, end - start))
            end = start


def _text_of(entry: dict[str, Any]) -> str:
    content = jsonfile.lookup(entry, "message", "content")
    if isinstance(content, list):
        texts = (jsonfile.lookup(block, "text") for block in content)
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""
