"""A memory bank: the four files that seldom change."""

from isdlc_cache.context.items import Item, Section
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Folders
from isdlc_cache.sources.frameworks import rules

TITLE = "a memory bank"
NOTE = "its four static files go to everyone"
FOLDERS = Folders(if_marked={"memory-bank/projectbrief.md": "/memory-bank/"})

_FOLDER = "memory-bank"
_STATIC = ("projectbrief.md", "productContext.md", "systemPatterns.md", "techContext.md")


def detect(sources: Sources) -> str:
    return sources.locate([_FOLDER], _STATIC[0]) or ""


def collect(builder: CatalogBuilder) -> list[Item]:
    builder.rules.withheld.extend([f"{_FOLDER}/activeContext.md", f"{_FOLDER}/progress.md"])
    paths = (builder.sources.locate([_FOLDER], name) for name in _STATIC)
    found = [builder.sources.own(path) for path in paths if path]
    return builder.whole_files(Section("MEMORY_BANK"), rules.EVERYONE, found)
