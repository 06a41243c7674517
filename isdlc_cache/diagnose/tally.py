"""Counts what each conversation read, received and used, and finds the files that it reread."""

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from isdlc_cache.base.text import canonical, is_operator, shell_commands, tokens
from isdlc_cache.clients.base import Client, is_built_in
from isdlc_cache.clients.claude import transcripts
from isdlc_cache.context import briefs, door, markers, references
from isdlc_cache.context.catalog import MAIN, Catalog
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources import deliveries

_PRINTERS = ("cat", "head", "tail", "jq", "less", "nl", "bat", "get-content", "gc", "type")
# From `<<WORD` to the line that repeats the word. The rest of the first line is still a command.
_HEREDOC = re.compile(r"""(?s)(?<!<)<<-?[ \t]*["']?(\w+)["']?([^\n]*).*?(?:\n\t*\1\b|\Z)""")


class BilledRequest(NamedTuple):
    at: datetime
    request: transcripts.ModelCall
    # The characters of each section of the startup context that are new in this request.
    new_sections: Counter[str]
    is_counted: bool


@dataclass
class Counts:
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
    tokens: transcripts.Tokens = field(default_factory=transcripts.Tokens)
    our_tokens: transcripts.Tokens = field(default_factory=transcripts.Tokens)
    # The characters of each section that were sent as startup context.
    sections: Counter[str] = field(default_factory=Counter)
    # The commands of the main conversation. A subagent has its own copy of what it needs.
    commands: set[transcripts.CommandUse] = field(default_factory=set)
    # The requests of the main conversation and each subagent, divided at every compaction.
    threads: list[list[BilledRequest]] = field(default_factory=list)


class Reread(NamedTuple):
    path: str
    # Those who usually read it and are not sent it, and how many of their runs read it.
    recipients: list[str]
    reads: int
    tokens: int


@dataclass
class Footprint:
    """Estimates how many tokens of each request are our text, which stays until a compaction."""

    sent: int = 0

    def share_of(self, request: transcripts.Tokens, new_characters: int) -> transcripts.Tokens:
        """Count text that was already sent as prompt cache reads, and new text as writes."""
        reads = min(self.sent, request.cache_reads)
        self.sent += tokens(new_characters)
        writes = min(self.sent - reads, request.cache_writes)
        uncached = min(self.sent - reads - writes, request.input)
        # Another conversation may have put the new text in the cache.
        reads = min(self.sent - writes - uncached, request.cache_reads)
        return transcripts.Tokens(input=uncached, cache_writes=writes, cache_reads=reads)


class Tally:
    """Reads the project's transcripts since a given time, and adds up their events."""

    def __init__(self, root: str, cached: Collection[str], since: datetime) -> None:
        self._root, self._cached, self._since = root, cached, since
        self._seen: set[str] = set()
        self._edited: set[str] = set()
        # The runs of `main` and of each type of agent, and how many of them read each file.
        self._runs: Counter[str] = Counter()
        self._readers: dict[str, Counter[str]] = {}
        self._by_id: dict[str, Counts] = {}
        # All the tokens, and an estimate of how many were our text.
        self.tokens = self.our_tokens = transcripts.Tokens()
        for transcript in transcripts.find(root):
            if transcript.changed_at >= since:
                self._count(transcript)
        self.conversations = sorted(self._by_id.values(), key=lambda c: c.started_at, reverse=True)
        for counts in self.conversations:
            self.tokens = self.tokens.plus(counts.tokens)
            self.our_tokens = self.our_tokens.plus(counts.our_tokens)

    def rereads(self, catalog: Catalog, client: Client) -> list[Reread]:
        """List the ten most read documents that most runs of someone read, and nobody edited."""
        sent = {canonical(one.name): one.files for one in deliveries.everyone(catalog, client)}
        sources, found = Sources(self._root), []
        for path in self._readers.keys() - self._edited - {*client.reading(sources).loaded}:
            names = []
            for name, runs in self._readers[path].most_common():
                is_usual = runs >= 3 and runs > self._runs[name] / 2
                # An agent may have been removed since, and `context add` would refuse its name.
                is_known = canonical(name) in sent or is_built_in(client, name)
                if is_usual and is_known and path not in sent.get(canonical(name), ()):
                    names.append(name)
            is_static = door.is_document(path) and not references.is_withheld(path, catalog.rules)
            if names and is_static and sources.is_file(path) and not sources.why_refused(path):
                reads = sum(self._readers[path][name] for name in names)
                found.append(Reread(path, names, reads, tokens(sources.size(path))))
        return sorted(found, key=lambda one: (-one.reads, one.path))[:10]

    def _count(self, transcript: transcripts.Transcript) -> None:
        history = transcripts.read(transcript)
        if max((record.at for record in history), default=transcript.started_at) < self._since:
            return
        counts = Counts(transcript.conversation, transcript.started_at)
        counts = self._by_id.setdefault(counts.id, counts)
        counts.subagents += transcript.is_subagent
        thread: list[BilledRequest] = []
        counts.threads.append(thread)
        footprint, sections, ours, is_briefed = Footprint(), Counter[str](), 0, False
        read: list[str] = []
        for identifier, at, event in history:
            # Inherited and earlier events are not counted, but later requests carry their text.
            is_counted = at >= self._since and identifier not in self._seen
            self._seen.add(identifier)
            text = event.text if isinstance(event, transcripts.OurText) else ""
            ours += len(text)
            sections += _startup_sections(text)
            is_briefed |= at >= self._since and f"{briefs.TAG} for " in text
            share = transcripts.Tokens()
            match event:
                case transcripts.Compaction():
                    footprint, ours = Footprint(), 0
                    counts.threads.append(thread := [])
                case transcripts.ModelCall(is_advisor=True):
                    counts.threads.append([BilledRequest(at, event, Counter(), is_counted)])
                case transcripts.ModelCall():
                    thread.append(BilledRequest(at, event, sections, is_counted))
                    share, sections, ours = footprint.share_of(event.tokens, ours), Counter(), 0
                case transcripts.CommandUse() if not transcript.is_subagent:
                    counts.commands.add(event)
            if is_counted:
                counts.our_tokens = counts.our_tokens.plus(share)
                read += self._count_event(counts, event)
        counts.briefs += is_briefed
        counts.reads += len(read)
        for name in read:
            if name in self._cached:
                counts.static_files[name] += 1
        reader = transcripts.agent_of(transcript) if transcript.is_subagent else MAIN
        self._runs[reader] += 1
        for name in set(read):
            self._readers.setdefault(name, Counter())[reader] += 1

    def _count_event(self, counts: Counts, event: transcripts.Event) -> Iterator[str]:
        """Count the event, and yield the files that it read."""
        match event:
            case transcripts.ModelCall():
                counts.requests += 1
                counts.tokens = counts.tokens.plus(event.tokens)
            case transcripts.OurText(text):
                counts.parts += text.startswith("[isdlc part ")
                counts.shares += text.startswith("[isdlc share ")
                counts.sections += _startup_sections(text)
            case transcripts.Delegation(prompt=prompt):
                counts.delegation_characters += len(prompt)
            case transcripts.FileUse(path, is_edit=True):
                self._edited.add(transcripts.project_name(self._root, path))
            case transcripts.FileUse(path):
                yield transcripts.project_name(self._root, path)
            case transcripts.Script(text, folder):
                for path in dict.fromkeys(printed_paths(text, folder)):
                    name = transcripts.project_name(self._root, path)
                    if os.path.isfile(os.path.join(self._root, name)):
                        yield name


def printed_paths(script: str, folder: str) -> Iterator[str]:
    """Yield the arguments of programs such as `cat` as paths. Some will not be files."""
    try:
        commands = shell_commands(re.sub(r"(?m)^[ \t]*#.*", "", _HEREDOC.sub(r"\2", script)))
    except ValueError:
        # A quote is unclosed, so the shell did not run it either.
        return
    for program, *words in commands:
        if program.lower() in ("cd", "set-location") and words:
            folder = os.path.join(folder, words[0])
        elif program.lower() in _PRINTERS or (program == "sed" and "-n" in words):
            for before, word in pairwise([program, *words]):
                if not (is_operator(before) and ">" in before):
                    for name in glob.glob(word, root_dir=folder) if "*" in word else [word]:
                        yield os.path.normpath(os.path.join(folder, name))


def _startup_sections(text: str) -> Counter[str]:
    """Count the characters of each section in one part of the startup context."""
    sections = markers.extract_sections(text) if text.startswith("[isdlc part ") else {}
    return Counter({name: sum(map(len, pieces)) for name, pieces in sections.items()})
