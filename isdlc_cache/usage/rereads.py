"""Finds the documents that a recipient read again and again, and could be sent instead."""

import os
from typing import NamedTuple

from isdlc_cache.cache import deliveries
from isdlc_cache.clients.base import Client, is_built_in
from isdlc_cache.context import prose, references
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.sources import Sources
from isdlc_cache.formats.text import canonical, tokens
from isdlc_cache.usage.tally import Tally

_OFTEN = 3
_MOST_SUGGESTED = 10


class Reread(NamedTuple):
    path: str
    # Those who read it often and are not sent it, and their reads together.
    recipients: list[str]
    reads: int
    tokens: int


def find(root: str, catalog: Catalog, client: Client, tally: Tally) -> list[Reread]:
    """List the files that are worth adding, the most read first."""
    sent = {canonical(one.name): one.files for one in deliveries.everyone(catalog, client)}
    sources = Sources(root)
    reading = client.reading(sources)
    sources.denials += reading.denials
    found = []
    for path, readers in tally.readers.items():
        names = []
        for name, reads in readers.most_common():
            # An agent may have been removed since, and `context add` would refuse its name.
            is_known = canonical(name) in sent or is_built_in(client, name)
            if reads >= _OFTEN and is_known and path not in sent.get(canonical(name), ()):
                names.append(name)
        is_wanted = names and path not in tally.edited and path not in reading.loaded
        if is_wanted and _is_static(path, catalog, sources):
            reads = sum(readers[name] for name in names)
            found.append(Reread(path, names, reads, tokens(sources.size(path))))
    return sorted(found, key=lambda one: -one.reads)[:_MOST_SUGGESTED]


def _is_static(path: str, catalog: Catalog, sources: Sources) -> bool:
    if os.path.isabs(path) or not prose.is_document(path):
        return False
    if references.is_withheld(path, catalog.rules):
        return False
    return sources.is_file(path) and not (sources.refusal(path) or sources.private_refusal(path))
