"""Reads what a hook needs from Gemini CLI's transcript, a journal of changes to its messages."""

import os
import re
from functools import cached_property
from typing import Any

from isdlc_cache.clients.shared import wire
from isdlc_cache.context import markers
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import conversations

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
