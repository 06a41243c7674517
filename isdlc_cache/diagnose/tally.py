"""Counts what each conversation read, received and used."""

import glob
import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from isdlc_cache.base.text import is_operator, shell_commands
from isdlc_cache.clients.claude import transcripts
from isdlc_cache.clients.claude.transcripts import Command, Tokens, Transcript
from isdlc_cache.context import briefs, markers
from isdlc_cache.context.catalog import MAIN

_PRINTERS = ("cat", "head", "tail", "jq", "less", "nl", "bat", "get-content", "gc", "type")
_MAY_PRINT = re.compile(rf"(?i)\b(?:sed|{'|'.join(_PRINTERS)})\b")
# From `<<WORD` to the line that repeats the word. The rest of the first line is still a command.
_HEREDOC = re.compile(r"""(?s)(?<!<)<<-?[ \t]*["']?(\w+)["']?([^\n]*).*?(?:\n\t*\1\b|\Z)""")
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#.*")


def candidates(script: str, folder: str) -> list[str]:
    """List the arguments of programs such as `cat` as paths. Some will not be files."""
    if not _MAY_PRINT.search(script):
        return []
    try:
        commands = shell_commands(_COMMENT_LINE.sub("", _HEREDOC.sub(r"\2", script)))
    except ValueError:
        # A quote is unclosed, so the shell did not run it either.
        return []
    paths = []
    for written, *words in commands:
        program = written.lower()
        if program in ("cd", "set-location") and words:
            folder = os.path.join(folder, words[0])
        elif program in _PRINTERS or (program == "sed" and "-n" in words):
            for before, word in pairwise([program, *words]):
                if not (is_operator(before) and ">" in before):
                    paths += _expand(word, folder)
    return paths


def _expand(word: str, folder: str) -> list[str]:
    names = glob.glob(word, root_dir=folder) if re.search(r"[*?]", word) else [word]
    return [os.path.normpath(os.path.join(folder, name)) for name in names]


CHARACTERS_PER_TOKEN = 4

_OUR_PREFIXES = ("[isdlc ", "# isdlc guide")
_PART_TAG = "[isdlc part "
_COMMAND_TAG = "[isdlc share "
_BRIEFED = re.compile(rf"{re.escape(briefs.TAG)} for ([^,\]]+)")


class Step(NamedTuple):
    """One request, with what is needed to price it under other settings."""

    at: datetime
    model: str
    tokens: Tokens
    hour_writes: int
    # The characters of each section of the startup context that are new in this request.
    new_sections: Counter[str]
    is_counted: bool


@dataclass
class Conversation:
    """The counts of one conversation and its subagents, less what a fork inherited."""

    id: str
    started_at: datetime
    subagents: int = 0
    reads: int = 0
    parts: int = 0
    shares: int = 0
    briefs: int = 0
    delegation_characters: int = 0
    # Reads of files that the cache holds today.
    static_files: Counter[str] = field(default_factory=Counter)
    requests: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    our_tokens: Tokens = field(default_factory=Tokens)
    # The characters of each section that were sent as startup context.
    sections: Counter[str] = field(default_factory=Counter)
    # The commands of the main conversation. A subagent has its own copy of what it needs.
    commands: set[Command] = field(default_factory=set)
    # The requests of the main conversation and each subagent, divided at every compaction.
    threads: list[list[Step]] = field(default_factory=list)
    models: set[str] = field(default_factory=set)

    def new_thread(self) -> list[Step]:
        self.threads.append([])
        return self.threads[-1]

    def add(self, thread: list[Step], step: Step, ours: Tokens) -> None:
        thread.append(step)
        if step.is_counted:
            self.requests += 1
            self.models.add(step.model)
            self.tokens = self.tokens.plus(step.tokens)
            self.our_tokens = self.our_tokens.plus(ours)


class Footprint:
    """Estimates how many tokens of each request are our text, which stays until a compaction."""

    def __init__(self) -> None:
        self._sent = 0
        self._new = 0

    def add(self, characters: int) -> None:
        self._new += characters // CHARACTERS_PER_TOKEN

    def share_of(self, request: Tokens) -> Tokens:
        """Count text that was already sent as prompt cache reads, and new text as writes."""
        earlier = self._sent
        self._sent += self._new
        self._new = 0
        reads = min(earlier, request.cache_reads)
        writes = min(self._sent - reads, request.cache_writes)
        uncached = min(self._sent - reads - writes, request.input)
        # Another conversation may have put the new text in the cache.
        reads = min(self._sent - writes - uncached, request.cache_reads)
        return Tokens(input=uncached, cache_writes=writes, cache_reads=reads)


class Tally:
    """Reads the project's transcripts since a given time, and adds up their events."""

    def __init__(self, root: str, cached: Collection[str], since: datetime) -> None:
        self._root = root
        self._cached = cached
        self._since = since
        self._counted: set[str] = set()
        # The runs of `main` and of each type of agent, and how many of them read each file.
        self.runs: Counter[str] = Counter()
        self.readers: dict[str, Counter[str]] = {}
        self.edited: set[str] = set()
        self._conversations: dict[str, Conversation] = {}
        for transcript in transcripts.find(root):
            if transcript.changed_at >= since:
                self._count(transcript)

    def conversations(self) -> list[Conversation]:
        """List the conversations, newest first."""
        return sorted(self._conversations.values(), key=lambda c: c.started_at, reverse=True)

    def tokens(self) -> tuple[Tokens, Tokens]:
        """Return the total tokens, and an estimate of how many were our text."""
        counted = ours = Tokens()
        for conversation in self._conversations.values():
            counted = counted.plus(conversation.tokens)
            ours = ours.plus(conversation.our_tokens)
        return counted, ours

    def _count(self, transcript: Transcript) -> None:
        history = transcripts.read(transcript)
        if max((record.at for record in history), default=transcript.started_at) < self._since:
            return
        first = Conversation(transcript.conversation, transcript.started_at)
        conversation = self._conversations.setdefault(first.id, first)
        reader = MAIN
        if transcript.is_subagent:
            conversation.subagents += 1
            reader = transcripts.agent_of(transcript)
        self.runs[reader] += 1
        footprint, sections = Footprint(), Counter[str]()
        thread = conversation.new_thread()
        read: set[str] = set()
        for identifier, at, event in history:
            # Inherited and earlier events are not counted, but later requests carry their text.
            is_counted = at >= self._since and identifier not in self._counted
            self._counted.add(identifier)
            match event:
                case transcripts.Compaction():
                    footprint = Footprint()
                    thread = conversation.new_thread()
                case transcripts.Context() | transcripts.Task() | transcripts.OurOutput():
                    footprint.add(len(_our_text(event)))
                    sections += _startup_sections(event.text)
                case transcripts.Request(model, tokens, hour_writes, is_advisor=True):
                    step = Step(at, model, tokens, hour_writes, Counter(), is_counted)
                    conversation.add(conversation.new_thread(), step, Tokens())
                case transcripts.Request(model, tokens, hour_writes):
                    step = Step(at, model, tokens, hour_writes, sections, is_counted)
                    conversation.add(thread, step, footprint.share_of(tokens))
                    sections = Counter()
                case transcripts.Command() if not transcript.is_subagent:
                    conversation.commands.add(event)
            if is_counted:
                self._count_event(conversation, read, event)
        for name in sorted(read):
            self.readers.setdefault(name, Counter())[reader] += 1
        recent = (record.event for record in history if record.at >= self._since)
        if _BRIEFED.search("".join(map(_our_text, recent))):
            conversation.briefs += 1

    def _count_event(
        self, conversation: Conversation, read: set[str], event: transcripts.Event
    ) -> None:
        match event:
            case transcripts.Context(text) if text.startswith(_PART_TAG):
                conversation.parts += 1
                conversation.sections += _startup_sections(text)
            case transcripts.Context(text) if text.startswith(_COMMAND_TAG):
                conversation.shares += 1
            case transcripts.Delegation(_, prompt):
                conversation.delegation_characters += len(prompt)
            case transcripts.Edit(path):
                self.edited.add(self._name(path))
            case transcripts.Read(path):
                self._count_read(conversation, read, self._name(path))
            case transcripts.Script(text, folder):
                names = {self._name(path) for path in candidates(text, folder)}
                for name in filter(self._exists, sorted(names)):
                    self._count_read(conversation, read, name)

    def _count_read(self, conversation: Conversation, read: set[str], name: str) -> None:
        conversation.reads += 1
        if name in self._cached:
            conversation.static_files[name] += 1
        read.add(name)

    def _name(self, path: str) -> str:
        return transcripts.project_name(self._root, path)

    def _exists(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self._root, name))


def _startup_sections(text: str) -> Counter[str]:
    """Count the characters of each section in one part of the startup context."""
    sections = markers.extract_sections(text) if text.startswith(_PART_TAG) else {}
    return Counter({name: sum(map(len, pieces)) for name, pieces in sections.items()})


def _our_text(event: transcripts.Event) -> str:
    """Return our part of an event: a hook's or command's output, or the brief in a prompt."""
    if isinstance(event, transcripts.OurOutput):
        return event.text
    if isinstance(event, transcripts.Context) and event.text.startswith(_OUR_PREFIXES):
        return event.text
    if isinstance(event, transcripts.Task):
        _, tag, brief = event.text.partition(briefs.TAG)
        return tag + brief
    return ""
