"""Agent OS: none of its files is sent, and `isdlc discover` skips its folder."""

from isdlc_cache.context.builder import CatalogBuilder, Folders
from isdlc_cache.context.items import Item
from isdlc_cache.context.sources import Sources

TITLE = NOTE = ""
FOLDERS = Folders(if_marked={"agent-os/standards": "/agent-os/"})


def detect(sources: Sources) -> str:
    return sources.first(*FOLDERS.if_marked)


def collect(builder: CatalogBuilder) -> list[Item]:
    return []
