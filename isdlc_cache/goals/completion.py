"""The `<soul-complete>` tag, which counts in the last assistant message only."""

import json
import os
import zlib

# A message further back than this is not the one that has just ended.
_TAIL_BYTES = 4_000_000


def is_claimed(message: str, purpose: str) -> bool:
    return _squeeze(f"<soul-complete>{purpose}</soul-complete>") in _squeeze(message)


def fingerprint(purpose: str) -> str:
    """Ties a claim to its purpose, so that an edited goal is reminded of again."""
    return f"{zlib.crc32(_squeeze(purpose).encode(errors='replace')):08x}"


def last_message(transcript: str) -> str:
    """For clients that do not pass it. They write each block of a message on its own line."""
    if not os.path.isfile(transcript):
        return ""
    with open(transcript, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        lines = file.read().split(b"\n")
    texts: list[str] = []
    identifier = None
    for line in reversed(lines):
        block = _assistant_block(line) if b'"assistant"' in line else None
        if block is None:
            continue
        if texts and (not identifier or block[0] != identifier):
            break
        identifier = block[0]
        texts.insert(0, block[1])
    return "\n".join(texts)


def _assistant_block(line: bytes) -> tuple[str, str] | None:
    try:
        entry = json.loads(line)
        if entry["type"] != "assistant" or entry.get("isSidechain"):
            return None
        content = entry["message"]["content"]
        if not isinstance(content, str):
            content = "\n".join(block["text"] for block in content if block["type"] == "text")
        return entry["message"].get("id", ""), content
    except (ValueError, KeyError, TypeError):
        # The first line of the tail is cut short, and the last may be half written.
        return None


def _squeeze(text: str) -> str:
    return "".join(text.split())
