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
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.text import canonical
from isdlc_cache.context import audience, references
from isdlc_cache.context.catalog import MAIN, Suggestion
from isdlc_cache.context.instruction_files import LOADED_BY
from isdlc_cache.context.items import ALL, Audience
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


def add(builder: CatalogBuilder) -> None:
    """Add the ordered documents as items, and the other named ones as suggestions."""
    sources = builder.sources
    totals: Counter[str] = Counter()
    readers: dict[str, list[str]] = {}
    for named in _lacking(builder):
        name, path = named.recipient, named.path
        if not named.mention.is_order:
            if not sources.why_refused(path) and not any(_client_loads(builder, named)):
                _offer(builder, named, "no plain order says to read it")
        elif not sources.watch(path):
            problem = Problem(path, "it does not exist", "Restore the file, or correct the path.")
            builder.refuse(problem, named.source, name)
        elif refusal := sources.why_refused(path):
            builder.refuse(refusal, named.source, name)
        elif (length := sources.peek(path, "length", len)) is None:
            problem = Problem(path, "it cannot be read as UTF-8 text", "Save it as UTF-8.")
            builder.refuse(problem, named.source, name)
        elif all(_client_loads(builder, named)):
            readers.setdefault(path, []).append(name)
        elif totals[name] + length > MAX_TOTAL:
            _offer(builder, named, f"orders bring a reader at most {MAX_TOTAL:,} characters")
        else:
            totals[name] += length
            readers.setdefault(path, []).append(name)
    builder.require(readers, "it is told to read it")


def _lacking(builder: CatalogBuilder) -> Iterator[_Named]:
    """Yield each named document that its reader does not get in another way, the orders first."""
    strongest: dict[tuple[str, str], _Named] = {}
    for named in sorted(_named_documents(builder), key=lambda one: not one.mention.is_order):
        strongest.setdefault((named.recipient, named.path), named)
    builder.sources.door.prepare(path for _, path in strongest)
    audiences: dict[str, list[Audience]] = {}
    for item in builder.items:
        if item.is_whole:
            audiences.setdefault(item.path, []).append(item.audience)
    for (name, path), named in strongest.items():
        recipient, loaded = audience.LEAN_START, []
        if name.startswith("/"):
            recipient = audience.Recipient(commands=[name[1:].lower(), ALL])
            loaded = builder.commands[name[1:].lower()].inlined
        elif name != MAIN:
            recipient = audience.Recipient(agents=[canonical(name), ALL])
            loaded = builder.agent(name).preloaded
        is_sent = any(audience.includes(one, recipient) for one in audiences.get(path, ()))
        # A start in a subfolder drops the root file's imports, so an order for one still counts.
        may_drop = named.mention.is_order and posixpath.basename(path) not in LOADED_BY
        if not (is_sent or path in loaded) and (may_drop or not all(_client_loads(builder, named))):
            yield named


def _named_documents(builder: CatalogBuilder) -> Iterator[_Named]:
    instructions = [path for name in builder.clients for path in builder.native[name]]
    for name, paths in [(MAIN, instructions), *builder.definitions().items()]:
        parse = partial(prose.find, serves_every_task=name == MAIN)
        for source in dict.fromkeys(paths):
            if name.lower() in builder.not_scanned or os.path.isabs(source):
                continue
            for mention in builder.parse_definition(source, "named documents", parse):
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
            return [files.name_as_saved(sources.root, place)] if place != source else []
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
    sources = builder.sources
    folder, pattern = posixpath.split(place)
    if "*" not in pattern or not folder or os.path.isabs(folder) or folder.startswith(".isdlc"):
        return []
    paths = []
    for name in sources.names(folder):
        path = f"{folder}/{name}"
        if globs.covers(sources.root, [place], path) and path not in builder.rules.only_by_name:
            paths.append(path)
    return paths if len(paths) <= MAX_MATCHES else []


def _client_loads(builder: CatalogBuilder, named: _Named) -> list[bool]:
    """Say, for each client that has the source, whether it loads the document by itself."""
    clients, native = builder.clients, builder.native
    keys = [name for name in clients if named.source.startswith(clients[name])] or [*clients]
    if named.recipient == MAIN:
        keys = [name for name in clients if named.source in native[name]]
    elif not named.recipient.startswith("/"):
        if builder.agent(named.recipient).omits_instructions:
            return [False]
        keys = list(map(audience.subagents_of, keys))
    return [named.path in native.get(key, ()) for key in keys] or [False]


def _offer(builder: CatalogBuilder, named: _Named, reason: str) -> None:
    line = f"{named.source}:{named.mention.line}: {named.mention.text[:_MOST_QUOTED]}"
    size = builder.sources.size(named.path)
    suggestion = Suggestion(named.path, [named.recipient], size, reason, line)
    builder.explanation.suggestions.append(suggestion)
