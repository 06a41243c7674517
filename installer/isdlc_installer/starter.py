"""Decides whether a project gets the starter framework, and plans its files."""

import contextlib
import os
from pathlib import Path

from isdlc_cache.cache import status
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.sources import SourceLimitError
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import sections
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.frameworks.isdlc import locations as isdlc_layout
from isdlc_cache.project import paths
from isdlc_cache.system import files
from isdlc_installer import packaged_files
from isdlc_installer.packaged_files import Templates
from isdlc_installer.plan import Plan
from isdlc_installer.receipt import fingerprint


class Survey:
    """The frameworks, constitutions and agents that a project already has."""

    def __init__(self, root: Path) -> None:
        signs = _signs_of_isdlc(root)
        theirs = [path for path in signs if not _is_from_starter(root / path)]
        # The path of a file that shows a real iSDLC install, or "".
        self.isdlc = theirs[0] if theirs else ""
        # Edited starter files outlive an uninstall, and must not be mistaken for iSDLC.
        self.had_starter = bool(signs) and not theirs
        self.findings: list[str] = []
        self.constitutions: list[str] = []
        # The build at the end of the install reports sources that are past a limit.
        with contextlib.suppress(SourceLimitError):
            self._describe(status.check(paths.select(str(root), str(root))).upcoming)
        self.wants_starter = self.had_starter or not (self.isdlc or self.findings)

    def _describe(self, catalog: Catalog) -> None:
        for title, marker, note in catalog.frameworks:
            self.findings.append(f"Found {title} ({marker}): {note}.")
        items = (item for item in catalog.items if item.section.name == sections.CONSTITUTION)
        self.constitutions = list(dict.fromkeys(item.path for item in items))
        if self.constitutions:
            self.findings.append(f"Found a constitution ({join_truncated(self.constitutions)}).")
        if agents := [agent.name for agent in catalog.agents.values() if agent.paths]:
            self.findings.append(f"Found agents: {join_truncated(agents, 3)}.")


def is_chosen(plan: Plan, survey: Survey, chosen: bool | None) -> bool:
    """Decide by the user's flag, then by the earlier install, then by what the project has."""
    has_it = bool(plan.previous and plan.previous.starter)
    if chosen and survey.isdlc and not has_it:
        cause = "iSDLC is installed here, and the starter's files would override its own"
        raise IsdlcError(cause, path=survey.isdlc, remedy="Leave --starter out.")
    if not plan.previous and not survey.had_starter:
        plan.notes += survey.findings
    if chosen is not None:
        return chosen
    if plan.previous:
        return has_it
    if not survey.wants_starter:
        way = "" if survey.isdlc else " `isdlc init --starter` adds its workflows."
        plan.notes.append(f"So the starter was left out.{way}")
    return survey.wants_starter


def plan_files(plan: Plan, survey: Survey, templates: Templates) -> None:
    for path, data in templates.starter():
        if _is_persona_left_behind(plan, path):
            # Record it as ours but deleted, so that no later update adds it either.
            plan.receipt.files[path] = fingerprint(data)
            continue
        is_constitution = path.endswith("constitution.md")
        if is_constitution and survey.constitutions and plan.read(path) is None:
            continue
        # If git ignores .claude, a clone lacks these files although nobody deleted them.
        restore = path.startswith(".claude/") and not (plan.target.root / ".claude/hooks").exists()
        if not plan.own(path, data, restore=restore) and not plan.previous:
            plan.notes.append(f"Kept your own {path} in place of the starter's.")


def _is_persona_left_behind(plan: Plan, path: str) -> bool:
    """Check whether the user edited or deleted this persona in `.claude/agents`, its old place."""
    folder, _, name = path.rpartition("/")
    if folder != isdlc_layout.PERSONA_FOLDER or plan.read(path) is not None:
        return False
    former = f".claude/agents/persona-{name}"
    if plan.read(former) is not None:
        return not plan.is_unedited(former)
    return former in plan.owned_paths() and (plan.target.root / ".claude/agents").is_dir()


def _signs_of_isdlc(root: Path) -> list[str]:
    configs = (*isdlc_layout.CONFIG_FILES.values(), isdlc_layout.SKILLS_MANIFEST)
    places = [
        *((folder, name) for folder in isdlc_layout.CONFIG_FOLDERS for name in configs),
        *((folder, "isdlc.md") for folder in isdlc_layout.COMMAND_FOLDERS),
        (".isdlc", "installed-files.json"),
        (".isdlc", "monorepo.json"),
    ]
    paths = (files.find_file(root / folder, name) for folder, name in places)
    return [os.path.relpath(path, root) for path in paths if os.path.lexists(path)]


def _is_from_starter(path: Path) -> bool:
    return path.is_file() and packaged_files.STARTER_MARK in path.read_bytes()
