"""Reads from a Codex transcript what our hooks have already sent."""

import os
import re

from isdlc_cache.clients.shared import wire
from isdlc_cache.context import markers
from isdlc_cache.formats import jsonfile

_COMPACTED = b'"type":"compacted"'
_MOST_FORKS = 50


def our_texts(transcript: str) -> list[str]:
    """List our texts since the last compaction, oldest first, including those a fork inherited."""
    texts: list[str] = []
    end = None
    for _ in range(_MOST_FORKS):
        lines = wire.transcript(transcript).split(b"\n")
        about = jsonfile.members(jsonfile.parse_line(lines[0]), "payload")
        for line in reversed(lines):
            if _COMPACTED not in line and b"[isdlc " not in line:
                continue
            record = jsonfile.parse_line(line)
            if end is not None and record.get("ordinal", 0) >= end:
                continue
            if record.get("type") == "compacted":
                return texts
            texts[:0] = _delivered(jsonfile.members(record, "payload"))
        end = about.get("forked_from_ordinal_exclusive")
        if not isinstance(end, int):
            break
        transcript = _find(str(about.get("forked_from_id")), transcript)
    return texts


def is_headless(transcript: str) -> bool:
    """Check whether `codex exec` began the latest turn, or failing a record of that, the first."""
    data = wire.transcript(transcript)
    if triggers := re.findall(rb'"turn_trigger":"(\w+)"', data):
        return bool(triggers[-1] == b"exec")
    about = jsonfile.parse_line(data.partition(b"\n")[0])
    return bool(jsonfile.lookup(about, "payload", "source") == "exec")


def _delivered(message: dict[str, object]) -> list[str]:
    content = message.get("content")
    if message.get("role") != "developer" or not isinstance(content, list):
        return []
    texts = []
    for block in content:
        texts += markers.split_messages(str(jsonfile.lookup(block, "text")))
    return texts


def _find(session: str, sibling: str) -> str:
    """Find another session's transcript. They are kept in `sessions/YEAR/MONTH/DAY/`."""
    top = os.path.normpath(os.path.join(sibling, *[os.pardir] * 4))
    for folder, _, names in os.walk(top):
        for name in names:
            if name.endswith(f"-{session}.jsonl"):
                return os.path.join(folder, name)
    return ""
