"""OpenSpec prints its own context with each step, so none of its files is sent."""

from isdlc_cache.context.builder import CatalogBuilder, Folders
from isdlc_cache.context.items import Item
from isdlc_cache.context.sources import Sources

TITLE = "OpenSpec"
NOTE = "it already loads what it needs, so nothing of its own is sent"
FOLDERS = Folders(
    if_marked={"openspec/config.yaml": "/openspec/", "openspec/changes": "/openspec/"}
)


def detect(sources: Sources) -> str:
    return sources.first(*FOLDERS.if_marked)


def collect(builder: CatalogBuilder) -> list[Item]:
    builder.rules.withheld.extend(["openspec"])
    builder.leave_to_framework("/openspec-", "/opsx:")
    return []
