"""The frameworks that load their own files step by step, so that none of those is sent."""

from dataclasses import dataclass

from isdlc_cache.context.items import Item
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Folders


@dataclass
class SelfLoading:
    TITLE: str
    FOLDERS: Folders
    markers: tuple[str, ...]
    withheld: tuple[str, ...] = ()
    # How the names of its commands begin.
    commands: tuple[str, ...] = ()
    NOTE: str = "it already loads what it needs, so nothing of its own is sent"

    def detect(self, sources: Sources) -> str:
        return sources.first(*self.markers)

    def collect(self, builder: CatalogBuilder) -> list[Item]:
        builder.rules.withheld.extend(self.withheld)
        builder.leave_to_framework(*self.commands)
        return []


BMAD_6 = SelfLoading(
    "BMAD 6",
    Folders(always=("_bmad/", "_bmad-output/")),
    markers=("_bmad/_config/manifest.yaml",),
    withheld=("_bmad", "_bmad-output"),
    commands=("/bmad-",),
)
OPENSPEC = SelfLoading(
    "OpenSpec",
    Folders(if_marked={"openspec/config.yaml": "/openspec/", "openspec/changes": "/openspec/"}),
    markers=("openspec/config.yaml", "openspec/changes"),
    withheld=("openspec",),
    commands=("/openspec-", "/opsx:"),
)
# It is listed only so that `isdlc discover` skips its folder.
AGENT_OS = SelfLoading("", Folders(if_marked={"agent-os/standards": "/agent-os/"}), markers=())
