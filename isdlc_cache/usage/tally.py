"""Counts reads, parts, briefs and delegation prompts for each conversation."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from isdlc_cache import jsonfile
from isdlc_cache.clients.claude import transcripts
from isdlc_cache.clients.claude.transcripts import Transcript
from isdlc_cache.context import briefs, status, tags
from isdlc_cache.layout import CACHE, Layout
from isdlc_cache.stages import keys, scripts

_OFTEN = 3
_MOST_SUGGESTED = 10
_PRINTERS = ("cat", "head", "tail", "jq", "less")
_CHANGING = re.compile(r"session-context/|\.isdlc/.*state\.json$|\.git/")


@dataclass
class Conversation:
    id: str
    started_at: str
    subagents: int = 0
    reads: int = 0
    # Reads of files that the cache holds today.
    static_reads: int = 0
    parts: int = 0
    briefs: int = 0
    delegation_characters: int = 0
    static_files: dict[str, int] = field(default_factory=dict)


class Tally:
    def __init__(self, layout: Layout) -> None:
        index = status.check(layout).upcoming
        catalog = index["catalog"]
        by_reference = {skill["path"] for skill in catalog["external"] if not skill["text"]}
        self._root = layout.root
        self._held = {*index["held"], catalog["skills_manifest"], CACHE} - by_reference
        self._other_reads: Counter[str] = Counter()
        self._edited: set[str] = set()
        found: dict[str, Conversation] = {}
        for transcript in transcripts.find(layout.root):
            name, started = transcript.conversation, transcript.started_at
            conversation = found.setdefault(name, Conversation(name, started))
            conversation.started_at = min(conversation.started_at, started)
            self._count(transcript, conversation)
        self.conversations = sorted(found.values(), key=lambda c: c.started_at, reverse=True)

    def suggestions(self) -> list[tuple[str, int]]:
        """Files of the project that are read often and never edited."""
        return [
            (name, reads)
            for name, reads in self._other_reads.most_common()
            if reads >= _OFTEN
            and name not in self._edited
            and not (os.path.isabs(name) or _CHANGING.match(name))
            and os.path.isfile(os.path.join(self._root, name))
        ][:_MOST_SUGGESTED]

    def _count(self, transcript: Transcript, conversation: Conversation) -> None:
        conversation.subagents += transcript.is_subagent
        awaits_prompt, seen = transcript.is_subagent, set()
        for line in transcripts.lines(transcript.path):
            if awaits_prompt and jsonfile.parse_line(line).get("type") == "user":
                awaits_prompt = False
                conversation.briefs += briefs.TAG.encode() in line
            conversation.parts += sum(number != tags.GOAL for number, _ in tags.in_line(line))
            for identifier, tool, given, folder in transcripts.tool_calls(line):
                if identifier not in seen:
                    seen.add(identifier)
                    self._count_call(conversation, tool, given, folder)

    def _count_call(
        self, talk: Conversation, tool: str, given: dict[str, Any], folder: str
    ) -> None:
        if tool in ("Agent", "Task"):
            talk.delegation_characters += len(str(given.get("prompt", "")))
        elif tool in ("Edit", "MultiEdit", "Write"):
            self._edited.add(self._name(folder, str(given.get("file_path"))))
        for name in (self._name(folder, path) for path in _paths_read(tool, given, folder)):
            talk.reads += 1
            if name in self._held:
                talk.static_reads += 1
                talk.static_files[name] = talk.static_files.get(name, 0) + 1
            else:
                self._other_reads[name] += 1

    def _name(self, folder: str, path: str) -> str:
        return keys.name_of(self._root, os.path.join(folder, path.replace("\0", "")))


def _paths_read(tool: str, given: dict[str, Any], folder: str) -> list[str]:
    if tool == "Read":
        return [str(given.get("file_path"))]
    paths: list[str] = []
    for step in re.split(r"[;&|\n]+", str(given.get("command"))) if tool == "Bash" else ():
        program, _, rest = step.strip().partition(" ")
        if program == "cd":
            folder = os.path.join(folder, rest.strip("\"' "))
        elif program in _PRINTERS or step.strip().startswith("sed -n"):
            found = {os.path.join(folder, word) for word in scripts.candidates(rest, folder, {})}
            paths += filter(os.path.isfile, found)
    return paths
