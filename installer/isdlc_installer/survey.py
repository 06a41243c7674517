"""What a project already has, which decides whether it gets the starter."""

import os
from pathlib import Path

from isdlc_cache.cache import status
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.sources import SourceLimitError
from isdlc_cache.formats import sections
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.frameworks import own
from isdlc_cache.frameworks.isdlc import locations as isdlc_layout
from isdlc_cache.project import paths
from isdlc_cache.system import files
from isdlc_installer import payload


class Survey:
    def __init__(self, root: Path) -> None:
        signs = _signs_of_isdlc(root)
        theirs = [path for path in signs if not _is_starters(root / path)]
        # A file that shows a real iSDLC install.
        self.isdlc = theirs[0] if theirs else ""
        # What an uninstall kept of the starter, because it was edited, is no other framework.
        self.had_starter = bool(signs) and not theirs
        self.findings: list[str] = []
        self.constitutions: list[str] = []
        if catalog := _catalog(root):
            self._describe(catalog)

    @property
    def wants_starter(self) -> bool:
        return self.had_starter or not (self.isdlc or self.findings)

    def _describe(self, catalog: Catalog) -> None:
        for title, marker, note in catalog.frameworks:
            self.findings.append(f"Found {title} ({marker}): {note}.")
        items = (item for item in catalog.items if item.section.name == sections.CONSTITUTION)
        self.constitutions = list(dict.fromkeys(item.path for item in items))
        if self.constitutions:
            self.findings.append(f"Found a constitution ({join_truncated(self.constitutions)}).")
        if agents := [agent.name for agent in catalog.agents.values() if agent.paths]:
            self.findings.append(f"Found agents: {join_truncated(agents, 3)}.")


def _catalog(root: Path) -> Catalog | None:
    try:
        return status.check(paths.select(str(root), str(root))).upcoming
    except SourceLimitError:
        # The build at the end of the install reports it.
        return None


def _signs_of_isdlc(root: Path) -> list[str]:
    configs = (*isdlc_layout.CONFIG_FILES.values(), isdlc_layout.SKILLS_MANIFEST)
    places = [
        *((folder, name) for folder in isdlc_layout.CONFIG_FOLDERS for name in configs),
        *((folder, "isdlc.md") for folder in own.COMMAND_FOLDERS),
        (".isdlc", "installed-files.json"),
        (".isdlc", "monorepo.json"),
    ]
    paths = (files.find_file(root / folder, name) for folder, name in places)
    return [os.path.relpath(path, root) for path in paths if os.path.lexists(path)]


def _is_starters(path: Path) -> bool:
    return path.is_file() and payload.STARTER_MARK in path.read_bytes()
