"""BMAD 6 loads its files step by step on purpose, so none of its files is sent."""

from isdlc_cache.context.builder import CatalogBuilder, Folders
from isdlc_cache.context.items import Item
from isdlc_cache.context.sources import Sources

TITLE = "BMAD 6"
NOTE = "it already loads what it needs, so nothing of its own is sent"
FOLDERS = Folders(always=("_bmad/", "_bmad-output/"))


def detect(sources: Sources) -> str:
    return sources.first("_bmad/_config/manifest.yaml")


def collect(builder: CatalogBuilder) -> list[Item]:
    builder.rules.withheld.extend(["_bmad", "_bmad-output"])
    builder.leave_to_framework("/bmad-")
    return []
