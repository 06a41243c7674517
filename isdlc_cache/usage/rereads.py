"""Finds the documents that a recipient read in most of its runs, and could be sent instead."""

from typing import NamedTuple

from isdlc_cache.cache import deliveries
from isdlc_cache.clients.base import Client, is_built_in
from isdlc_cache.context import references
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.door import is_document
from isdlc_cache.context.sources import Sources
from isdlc_cache.formats.text import canonical, tokens
from isdlc_cache.usage.tally import Tally

_FEWEST_RUNS = 3
_MOST_SUGGESTED = 10


class Reread(NamedTuple):
    path: str
    # Those who usually read it and are not sent it, and how many of their runs read it.
    recipients: list[str]
    reads: int
    tokens: int


def find(root: str, catalog: Catalog, client: Client, tally: Tally) -> list[Reread]:
    """List the files that are worth adding, the most read first."""
    sent = {canonical(one.name): one.files for one in deliveries.everyone(catalog, client)}
    sources = Sources(root)
    loaded = client.reading(sources).loaded
    found = []
    for path, readers in tally.readers.items():
        names = []
        for name, runs in readers.most_common():
            is_usual = runs >= _FEWEST_RUNS and runs > tally.runs[name] / 2
            # An agent may have been removed since, and `context add` would refuse its name.
            is_known = canonical(name) in sent or is_built_in(client, name)
            if is_usual and is_known and path not in sent.get(canonical(name), ()):
                names.append(name)
        is_wanted = names and path not in tally.edited and path not in loaded
        if is_wanted and _can_be_added(path, catalog, sources):
            reads = sum(readers[name] for name in names)
            found.append(Reread(path, names, reads, tokens(sources.size(path))))
    return sorted(found, key=lambda one: -one.reads)[:_MOST_SUGGESTED]


def _can_be_added(path: str, catalog: Catalog, sources: Sources) -> bool:
    if not is_document(path) or references.is_withheld(path, catalog.rules):
        return False
    return sources.is_file(path) and not sources.why_refused(path)
