"""Sends the documents that instructions, agents, commands and skills plainly order read.

Needless context does harm, so any other document that they name is only offered.
"""

import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from isdlc_cache.base import files, globs
from isdlc_cache.base.text import canonical
from isdlc_cache.context import audience, references
from isdlc_cache.context.catalog import MAIN, Refusal, Suggestion
from isdlc_cache.context.items import ALL, ALWAYS, REQUIRED_READING, Audience
from isdlc_cache.sources import prose
from isdlc_cache.sources.builder import CatalogBuilder

# In characters: all that orders bring to one recipient.
MAX_TOTAL = 24_000
MAX_MATCHES = 8
_MOST_QUOTED = 200


class _Named(NamedTuple):
    """A document that a recipient's own text names."""

    # `main`, an agent's name or `/command`, and the file that speaks to it.
    recipient: str
    source: str
    path: str
    mention: prose.Mention


def apply(builder: CatalogBuilder) -> None:
    """Add the ordered documents as items, and the other named ones as suggestions."""
    # A document that is named twice is judged by its order, if it has one.
    strongest: dict[tuple[str, str], _Named] = {}
    for named in sorted(_named_documents(builder), key=lambda one: not one.mention.is_order):
        strongest.setdefault((named.recipient, named.path), named)
    builder.sources.door.prepare(one.path for one in strongest.values())
    judge = _Judge(builder)
    recipients: dict[str, list[str]] = {}
    for named in strongest.values():
        if judge.accepts(named):
            recipients.setdefault(named.path, []).append(named.recipient)
            builder.explanation.note(named.recipient, named.path, "it is told to read it")
    whole = {item.path: item for item in reversed(builder.items) if item.is_whole}
    for path, names in recipients.items():
        wanted = Audience.of([name for name in names if name != MAIN])
        if MAIN in names:
            wanted = wanted._replace(main=ALWAYS)
        if path in whole:
            builder.items.append(whole[path].required_by(wanted))
        else:
            builder.items += builder.whole_files(REQUIRED_READING, wanted, [path])


def _readers(builder: CatalogBuilder) -> Iterator[tuple[str, str]]:
    """Pair each recipient with each file that speaks to it."""
    for path in dict.fromkeys(p for name in builder.clients for p in builder.native[name]):
        yield MAIN, path
    for agent in builder.agents.values():
        for path in agent.paths:
            yield agent.name, path
    for command in builder.commands.values():
        yield f"/{command.name}", command.path


def _named_documents(builder: CatalogBuilder) -> Iterator[_Named]:
    for name, source in _readers(builder):
        # A definition in the home folder has been read within its own installation.
        if name.lower() in builder.not_scanned or os.path.isabs(source):
            continue
        find = partial(prose.find, serves_every_task=name == MAIN)
        for mention in builder.parse_definition(source, "named documents", find):
            for path in _locate(builder, source, mention):
                yield _Named(name, source, path, mention)


def _locate(builder: CatalogBuilder, source: str, mention: prose.Mention) -> list[str]:
    """Return the files that a mention means. One that is ordered read may be missing."""
    sources = builder.sources
    places = builder.places(mention.written, source)
    if any(references.is_withheld(place, builder.rules) for place in places):
        return []
    # Only an order is watched, so that editing a document that is not sent causes no rebuild.
    for place in places:
        if sources.is_file(place):
            return [sources.spelling(place)] if place != source else []
    if not mention.is_order:
        return []
    for place in places:
        if matches := _matches(builder, place):
            return matches
        if sources.is_file(saved := files.name_as_saved(sources.root, place)):
            return [saved]
        # It is sent once it exists.
        sources.watch(place)
    # A bare name may be one of many, and a glob or a name in brackets is not one file's.
    is_exact = "/" in mention.written.split()[0] and not {"*", "["} & set(mention.written)
    return places[:1] if is_exact and not prose.may_be_missing(mention) else []


def _matches(builder: CatalogBuilder, place: str) -> list[str]:
    """List the documents that a glob matches in one folder, unless they are many."""
    folder, pattern = posixpath.split(place)
    if "*" not in pattern or not folder or os.path.isabs(folder) or folder.startswith(".isdlc"):
        return []
    paths = []
    for name in builder.sources.names(folder):
        path = f"{folder}/{name}"
        if (
            globs.covers(builder.sources.root, [place], path)
            and path not in builder.rules.only_by_name
        ):
            paths.append(path)
    return paths if len(paths) <= MAX_MATCHES else []


class _Judge:
    """Decides whether a named document is sent, and records why if it is not."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._sources = builder.sources
        self._totals: Counter[str] = Counter()
        self._audiences: dict[str, list[Audience]] = {}
        for item in builder.items:
            if item.is_whole:
                self._audiences.setdefault(item.path, []).append(item.audience)

    def accepts(self, named: _Named) -> bool:
        loaded = self._loaded_by_clients(named)
        if all(loaded) or self._already_gets(named):
            return False
        if not self._sources.is_file(named.path):
            self._refuse(named, "it does not exist", "Restore the file, or correct the path.")
            return False
        refusal = self._sources.why_refused(named.path)
        if not named.mention.is_order:
            if not refusal and not any(loaded):
                self._offer(named, "no plain order says to read it")
            return False
        self._sources.watch(named.path)
        if refusal:
            self._refuse(named, refusal.cause, refusal.remedy)
            return False
        length = self._sources.peek(named.path, "length", len)
        if length is None:
            self._refuse(named, "it cannot be read as UTF-8 text", "Save it as UTF-8.")
            return False
        if self._totals[named.recipient] + length > MAX_TOTAL:
            self._offer(named, f"orders bring a reader at most {MAX_TOTAL:,} characters")
            return False
        self._totals[named.recipient] += length
        return True

    def _refuse(self, named: _Named, reason: str, remedy: str) -> None:
        self._builder.refuse(Refusal(named.path, named.source, [named.recipient], reason, remedy))

    def _offer(self, named: _Named, reason: str) -> None:
        line = f"{named.source}:{named.mention.line}: {named.mention.text[:_MOST_QUOTED]}"
        size = self._sources.size(named.path)
        suggestion = Suggestion(named.path, [named.recipient], size, reason, line)
        self._builder.explanation.suggestions.append(suggestion)

    def _already_gets(self, named: _Named) -> bool:
        builder, name = self._builder, named.recipient
        loaded: list[str] = []
        if name == MAIN:
            recipient = audience.LEAN_START
        elif name.startswith("/"):
            recipient = audience.Recipient(commands=[name[1:].lower(), ALL])
            loaded += builder.commands[name[1:].lower()].inlined
        else:
            recipient = audience.Recipient(agents=[canonical(name), ALL])
            loaded += builder.agent(name).preloaded
        audiences = self._audiences.get(named.path, ())
        return named.path in loaded or any(audience.includes(one, recipient) for one in audiences)

    def _loaded_by_clients(self, named: _Named) -> list[bool]:
        """Say, for each client that has the source, whether it loads the document by itself."""
        clients, native = self._builder.clients, self._builder.native
        keys = [name for name in clients if named.source.startswith(clients[name])] or [*clients]
        if named.recipient == MAIN:
            keys = [name for name in clients if named.source in native[name]]
        elif not named.recipient.startswith("/"):
            omits = self._builder.agent(named.recipient).omits_instructions
            keys = [] if omits else list(map(audience.subagents_of, keys))
        return [named.path in native.get(key, ()) for key in keys] or [False]
