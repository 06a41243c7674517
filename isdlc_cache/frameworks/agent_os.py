"""Agent OS: none of its files is sent, and `isdlc discover` skips its folder."""

from isdlc_cache.context.builder import Draft, Folders
from isdlc_cache.context.items import Item
from isdlc_cache.context.sources import Sources

TITLE = NOTE = ""
FOLDERS = Folders(if_detected=("/agent-os/",))


def detect(sources: Sources) -> str:
    return sources.first("agent-os/standards")


def collect(draft: Draft) -> list[Item]:
    return []
