"""The tag that opens each part, and finding in a transcript which parts a conversation holds."""

import os
import zlib

# The goal is tagged like a part, and kept under this number.
GOAL = 0

_TAG = rb"\[isdlc (?:part (\d+)|goal), id ([0-9a-f]{8})\]"
_EVENT = b'"hookEvent":"SessionStart"'
_COMPACTED = b'"subtype":"compact_boundary"'
_BLOCK = 1 << 20
# Parts further back than this count as missing, and are sent again.
_MAX_SCAN = 32 * _BLOCK

_WITHDRAWN = "This part is now empty."


def label(parts: list[str], held: dict[int, list[str]]) -> dict[int, str]:
    """The tagged text to send, by number: only what the conversation lacks or has outdated."""
    texts = dict.fromkeys(held, _WITHDRAWN) | dict(enumerate(parts, 1))
    tagged = ((n, tag(f"part {n}", text, held.get(n, []))) for n, text in texts.items())
    return {number: text for number, text in tagged if text and number != GOAL}


def tag(name: str, text: str, earlier: list[str]) -> str:
    """`text` under its tag, or nothing if it is the last of the ids that were sent `earlier`."""
    identifier = f"{zlib.crc32(text.encode(errors='replace')):08x}"
    if earlier[-1:] == [identifier]:
        return ""
    # The count keeps a reverted edit from being dropped by the client as a repeat.
    note = f" Revision {len(earlier) + 1}: this replaces all earlier text of {name}."
    return f"[isdlc {name}, id {identifier}]{note if earlier else ''}\n{text}"


def in_line(line: bytes) -> set[tuple[int, str]]:
    """The parts that one line of a transcript delivered."""
    # Quoted inside a tool's output, these markers have escaped quotes and do not match.
    if _EVENT not in line or b'"type":"attachment"' not in line:
        return set()
    if b'"type":"hook_success"' in line and b'"content":""' in line:
        # The raw output of a JSON answer; its context follows as a line of its own.
        return set()
    import re

    return {(int(number or GOAL), name.decode()) for number, name in re.findall(_TAG, line)}


def held_by(transcript: str) -> dict[int, list[str]]:
    """The ids of each part since the last compaction, oldest first.

    The transcript is the witness because a record of what we sent would be wrong after a fork,
    or after a resume that was closed before its first message.
    """
    if not os.path.isfile(transcript):
        return {}
    held: dict[int, list[str]] = {}
    with open(transcript, "rb") as file:
        end = file.seek(0, os.SEEK_END)
        floor, carried = max(0, end - _MAX_SCAN), b""
        while end > floor:
            start = file.seek(max(floor, end - _BLOCK))
            block = file.read(end - start) + carried
            carried, _, block = block.partition(b"\n") if start else (b"", b"", block)
            _, compacted, block = block.rpartition(_COMPACTED)
            for line in reversed(block.split(b"\n")) if _EVENT in block else ():
                for number, identifier in in_line(line):
                    held.setdefault(number, []).insert(0, identifier)
            end = floor if compacted else start
    return held
