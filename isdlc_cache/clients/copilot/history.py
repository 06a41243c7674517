"""Reads what a hook needs from Copilot CLI's record of a session."""

import os
import re
import time
from collections.abc import Iterator
from typing import Any

from isdlc_cache.clients.shared import wire
from isdlc_cache.context import markers
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import conversations

_COMPACTED = "session.compaction_complete"
_KIND = re.compile(rb'\{"type":"([\w.]+)"')
_WAIT_SECONDS = 1
_FOLDER_FILES = ("/AGENTS.md", "/CLAUDE.md", "/GEMINI.md")


def home() -> str:
    return os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")


class Transcript:
    """The client writes events late, so reading waits for the one with this hook's `timestamp`."""

    def __init__(self, session: str, timestamp: object = None) -> None:
        self._folder = os.path.join(home(), "session-state", conversations.safe_name(session))
        self._awaited = f'"timestamp":{timestamp}'.encode() if timestamp else b""

    def compaction(self) -> str:
        """Return the number of the last compaction's checkpoint file, or "" if there is none."""
        folder = os.path.join(self._folder, "checkpoints")
        names = os.listdir(folder) if os.path.isdir(folder) else []
        return max((name.partition("-")[0] for name in names if name[0].isdigit()), default="")

    def our_texts(self) -> list[str]:
        """List our texts since the last compaction, except sessionStart's, which a resume drops."""
        texts: list[str] = []
        for event in self._backwards(_COMPACTED, "hook.end"):
            data = jsonfile.members(event, "data")
            if event["type"] == _COMPACTED and data.get("success"):
                break
            if data.get("hookType") in ("userPromptSubmitted", "postToolUse"):
                texts[:0] = markers.split_messages(
                    str(jsonfile.lookup(data, "output", "additionalContext"))
                )
        return texts

    def dropped_instructions(self) -> list[str]:
        """List the folders' files that it loaded before the last compaction, and not since."""
        paths: dict[str, bool] = {}
        is_dropped = False
        for event in self._backwards(_COMPACTED, "system.notification"):
            data = jsonfile.members(event, "data")
            about = jsonfile.members(data, "kind")
            if event["type"] == _COMPACTED and data.get("success"):
                is_dropped = True
            elif about.get("type") == "instruction_discovered":
                paths.setdefault(str(about.get("sourcePath")), is_dropped)
        return sorted(path for path in paths if paths[path] and path.endswith(_FOLDER_FILES))

    def selected_agent(self) -> str:
        """Return the agent that the main conversation runs as, by `--agent` or /agent, or ""."""
        last = next(self._backwards("subagent.selected", "subagent.deselected"), {})
        return str(jsonfile.lookup(last, "data", "agentName") or "")

    def last_message(self) -> str:
        last = next(self._backwards("assistant.message"), {})
        return str(jsonfile.lookup(last, "data", "content") or "")

    def is_headless(self) -> bool:
        """Check for `copilot -p`, which shows only in the opening of the system prompt."""
        last = next(self._backwards("system.message"), {})
        opening = str(jsonfile.lookup(last, "data", "content")).partition("\n")[0]
        return "non-interactive mode" in opening

    def _read(self) -> bytes:
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            data = wire.transcript(os.path.join(self._folder, "events.jsonl"))
            is_coming = os.path.isdir(self._folder) and time.monotonic() < deadline
            if self._awaited in data or not is_coming:
                return data
            time.sleep(0.03)

    def _backwards(self, *kinds: str) -> Iterator[dict[str, Any]]:
        """Yield the main conversation's events of these kinds, newest first."""
        for line in reversed(self._read().split(b"\n")):
            match = _KIND.match(line)
            if match and match[1].decode() in kinds:
                event = jsonfile.parse_line(line)
                if event and not event.get("agentId"):
                    yield event
