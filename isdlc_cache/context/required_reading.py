"""Sends the documents that an agent, command or skill is plainly told to read.

Needless context does harm, so any other file that their sentences name is only suggested.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from isdlc_cache.context import audience, prose, references
from isdlc_cache.context.builder import CatalogBuilder
from isdlc_cache.context.explanation import Refusal, Suggestion
from isdlc_cache.context.items import ALL, REQUIRED_READING, Audience
from isdlc_cache.context.sources import remedy_for
from isdlc_cache.formats.text import canonical
from isdlc_cache.system import files

# In characters: one document, and all that this rule sends to one recipient.
MAX_DOCUMENT = 24_000
MAX_TOTAL = 60_000
MAX_MATCHES = 8

# A folder of this name, or a file whose name ends so, records work in progress.
_CHANGING = re.compile(
    r"(?i)(?:^|[/_.-])(?:progress|state|status|todos?|tasks|plans?|backlog|roadmap|changelog|history"
    r"|logs?|journal|memory|sessions?|handoff|current|active|sprints?|scratch(?:pad)?|lessons"
    r"|learnings)(?:/|\.\w+$)"
)
# What is kept with the instructions is static, whatever its name.
_STATIC = re.compile(r"(?:^|/)(?:agents|commands|skills|rules|references|templates)/")


class _Mention(NamedTuple):
    # An agent's name or `/command`, and the file that defines it.
    recipient: str
    source: str
    path: str
    action: str


def apply(builder: CatalogBuilder) -> None:
    """Add the required documents as items, and the other named files as suggestions."""
    mentions = list(_mentions(builder))
    builder.sources.ask_git([one.path for one in mentions if one.action == prose.READ])
    judge = _Judge(builder, mentions)
    # A file that is named twice is judged by its strongest mention.
    order = [prose.READ, prose.CONDITIONAL, prose.NAMED]
    reads = [one for one in mentions if one.action in order]
    strongest: dict[tuple[str, str], _Mention] = {}
    for mention in sorted(reads, key=lambda one: order.index(one.action)):
        strongest.setdefault((mention.recipient, mention.path), mention)
    recipients: dict[str, list[str]] = {}
    for mention in strongest.values():
        if judge.accepts(mention):
            recipients.setdefault(mention.path, []).append(mention.recipient)
            builder.explanation.note(mention.recipient, mention.path, "it is told to read it")
    whole = {item.path: item for item in reversed(builder.items) if item.is_whole}
    for path, names in recipients.items():
        wanted = Audience.of(names)
        if path in whole:
            builder.items.append(whole[path].required_by(wanted))
        else:
            builder.items += builder.whole_files(REQUIRED_READING, wanted, [path])


def is_changing(path: str) -> bool:
    """Judge by its name whether a file changes with the work."""
    return bool(_CHANGING.search(path)) and not _STATIC.search(path)


def _mentions(builder: CatalogBuilder) -> Iterator[_Mention]:
    definitions = [(agent.name, path) for agent in builder.agents.values() for path in agent.paths]
    definitions += [(f"/{one.name}", one.path) for one in builder.commands.values()]
    for name, source in definitions:
        # A definition in the home folder has been read within its own installation.
        if name.lower() in builder.not_scanned or os.path.isabs(source):
            continue
        for written, action in builder.parse_definition(source, "prose", prose.find):
            paths = _locate(builder, source, written, action)
            # A sentence that names a folder or many files seldom means that all must be read.
            if len(paths) <= MAX_MATCHES:
                kind = prose.NAMED if written.endswith("/") else action
                yield from (_Mention(name, source, path, kind) for path in paths)


def _locate(builder: CatalogBuilder, source: str, written: str, action: str) -> list[str]:
    """Return the files that a path in a sentence means. A required one may be missing."""
    sources = builder.sources
    places = builder.places(written, source)
    if any(references.is_withheld(place, builder.rules) for place in places):
        return []
    if "*" in written or written.endswith("/"):
        found = (_matches(builder, place) for place in places if action == prose.READ)
        return next(filter(None, found), [])
    # Nothing is watched yet, because edits to a file that is not sent must cause no rebuild.
    for place in places:
        if sources.is_file(place):
            return [sources.spelling(place)] if place != source else []
    if action not in (prose.READ, prose.WRITE) or not prose.is_document(written):
        return []
    for place in places if action == prose.READ else ():
        if sources.is_file(saved := files.name_as_saved(sources.root, place)):
            return [saved]
        # It is sent once it exists.
        sources.watch(place)
    # A bare name may be one of many, as in "read each package's README.md".
    is_exact = "/" in written.split()[0]
    return places[:1] if is_exact else []


def _matches(builder: CatalogBuilder, place: str) -> list[str]:
    """List the documents in one folder that a glob, or the folder's name, stands for."""
    folder, name = posixpath.split(place) if "*" in place else (place, "*")
    if "*" in folder or not folder or os.path.isabs(folder) or folder.startswith(".isdlc"):
        return []
    names = builder.sources.names(folder)
    documents = [one for one in names if prose.is_document(one)]
    paths = (f"{folder}/{one}" for one in documents if fnmatchcase(one, name))
    return [path for path in paths if path not in builder.rules.only_by_name]


class _Judge:
    """Decides whether a named file is sent, and records why if it is not."""

    def __init__(self, builder: CatalogBuilder, mentions: list[_Mention]) -> None:
        self._builder = builder
        self._sources = builder.sources
        self._totals: dict[str, int] = {}
        self._writers: dict[str, set[str]] = {}
        for mention in mentions:
            if mention.action == prose.WRITE:
                self._writers.setdefault(mention.path, set()).add(mention.recipient)
        self._audiences: dict[str, list[Audience]] = {}
        for item in builder.items:
            if item.is_whole and not item.audience.only_uninstructed:
                self._audiences.setdefault(item.path, []).append(item.audience)

    def accepts(self, mention: _Mention) -> bool:
        name, source, path, action = mention
        loaded = self._loaded_by_clients(mention)
        if all(loaded) or self._already_gets(mention):
            return False
        if not self._sources.is_file(path):
            # A file that the work produces is missing until then.
            if path not in self._writers and not _CHANGING.search(path):
                remedy = "Restore the file, or correct the path."
                self._builder.refuse(Refusal(path, source, [name], "it does not exist", remedy))
            return False
        refusal = self._sources.refusal(path, is_watched=False)
        doubt = refusal or self._doubt(mention)
        if not doubt and path not in self._builder.library:
            refusal = self._sources.private_refusal(path)
        if not doubt and not refusal:
            length = self._sources.peek(path, "length", len)
            refusal = "it cannot be read as UTF-8 text" if length is None else ""
            doubt = refusal or self._spend(name, length)
        if refusal and action == prose.READ:
            self._builder.refuse(Refusal(path, source, [name], refusal, remedy_for(path, refusal)))
        elif doubt and not refusal and not any(loaded):
            suggestion = Suggestion(path, [name], self._sources.size(path), doubt)
            self._builder.explanation.suggestions.append(suggestion)
        return not doubt and not refusal

    def _doubt(self, mention: _Mention) -> str:
        name, _, path, action = mention
        writers = self._writers.get(path, set())
        if not prose.is_document(path):
            return "it is data or settings" if path.endswith(prose.DATA) else "it is source code"
        # One command that writes a file, such as a setup step, does not make it a changing one.
        if name in writers or len(writers) > 1 or any(one[0] != "/" for one in writers):
            return "the agents write it"
        if is_changing(path):
            return "it changes with the work"
        # No character takes more than four bytes, so such a file need not be read.
        if self._sources.size(path) > 4 * MAX_DOCUMENT:
            return "it is large"
        if action == prose.CONDITIONAL:
            return "it is read only in some cases"
        return "it is only named in passing" if action == prose.NAMED else ""

    def _spend(self, name: str, length: int) -> str:
        """Count a document towards the recipient's total, or return why it does not fit."""
        if length > MAX_DOCUMENT:
            return "it is large"
        if self._totals.get(name, 0) + length > MAX_TOTAL:
            return "its other required files are already large"
        self._totals[name] = self._totals.get(name, 0) + length
        return ""

    def _already_gets(self, mention: _Mention) -> bool:
        builder, name = self._builder, mention.recipient
        if name.startswith("/"):
            recipient = audience.Recipient(commands=[name[1:].lower(), ALL])
            loaded = builder.commands[name[1:].lower()].inlined
        else:
            recipient = audience.Recipient(agents=[canonical(name), ALL])
            loaded = builder.agent(name).preloaded
        audiences = self._audiences.get(mention.path, ())
        return mention.path in loaded or any(audience.includes(one, recipient) for one in audiences)

    def _loaded_by_clients(self, mention: _Mention) -> list[bool]:
        """Say, for each client that has the definition, whether it loads the file by itself."""
        clients, native = self._builder.clients, self._builder.native
        keys = [name for name in clients if mention.source.startswith(clients[name])] or [*clients]
        if not mention.recipient.startswith("/"):
            keys = list(map(audience.subagents_of, keys))
        return [mention.path in native.get(key, ()) for key in keys] or [False]
