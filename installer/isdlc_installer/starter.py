"""Decides whether a project gets the starter framework, and plans its files."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from isdlc_cache.base import config, files, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import ignored_definitions, table
from isdlc_cache.context import instruction_files
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.source_files import SourceLimitError, Sources
from isdlc_cache.sources import freshness
from isdlc_cache.sources.frameworks import isdlc_files as isdlc_layout
from isdlc_installer import migrations, packaged_files
from isdlc_installer.packaged_files import Templates
from isdlc_installer.plan import Plan
from isdlc_installer.receipt import fingerprint

_KINDS = ("agents", "commands", "prompts", "skills", "rules")
# Clients that we do not serve count too.
_CLIENT_FOLDERS = (
    *(".claude", ".agents", ".codex", ".gemini", ".github"),
    *(".cursor", ".opencode", ".windsurf", ".roo", ".continue", ".amazonq"),
)
_OTHER_TOOLS_FILES = (".windsurfrules", ".clinerules", ".junie/guidelines.md", ".goosehints")


class Survey:
    """The instructions, frameworks, agents, commands and skills that a project already has."""

    def __init__(self, root: Path) -> None:
        self._root = root
        signs = _signs_of_isdlc(root)
        theirs = [path for path in signs if not _is_from_starter(root / path)]
        # The path of a file that shows a real iSDLC install, or "".
        self.isdlc = theirs[0] if theirs else ""
        # Edited starter files outlive an uninstall, and must not be mistaken for iSDLC.
        self.had_starter = bool(signs) and not theirs

    @property
    def wants_starter(self) -> bool:
        return self.had_starter or not (self.isdlc or self.findings)

    @cached_property
    def findings(self) -> list[str]:
        """Say in a sentence each what the project has. Only a first install needs to look."""
        try:
            return [*self._frameworks(), *self._instructions(), *self._definitions()]
        except SourceLimitError:
            # The build at the end of the install says which limit.
            return ["Found more instructions than isdlc reads."]

    @cached_property
    def constitutions(self) -> list[str]:
        try:
            items = self._catalog.items
        except SourceLimitError:
            return []
        return sorted({item.path for item in items if item.section.name == config.CONSTITUTION})

    @cached_property
    def _catalog(self) -> Catalog:
        return freshness.check(paths.select(str(self._root), str(self._root))).upcoming

    def _frameworks(self) -> Iterator[str]:
        for title, marker, note in self._catalog.frameworks:
            # What one person has in their home must not decide the team's files.
            if not os.path.isabs(marker) and os.path.lexists(self._root / marker):
                yield f"Found {title} ({marker}): {note}."
        if self.constitutions:
            yield f"Found a constitution ({join_truncated(self.constitutions)})."

    def _instructions(self) -> Iterator[str]:
        found = instruction_files.find(Sources(str(self._root)))
        names = [*(file.path for file in found.files), *found.refused]
        names += [name for name in _OTHER_TOOLS_FILES if (self._root / name).exists()]
        if names:
            yield f"Found instructions: {join_truncated(names, 3)}."

    def _definitions(self) -> Iterator[str]:
        client = table.find(table.DEFAULT)
        ignored = {
            one.path for one in ignored_definitions.ignored(Sources(str(self._root)), client)
        }
        # Clients often share one folder by a link.
        unusable = {(self._root / path).resolve() for path in ignored}
        for kind in _KINDS:
            own = _own_files(self._root, kind)
            usable = [path for path in own if (self._root / path).resolve() not in unusable]
            if names := dict.fromkeys(path.split("/")[2].partition(".")[0] for path in usable):
                yield f"Found {kind}: {join_truncated(list(names), 3)}."
        if ignored:
            listed = join_truncated(sorted(ignored), 3)
            yield f"{client.title} ignores {listed}. `isdlc context` has the fix."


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
        way = "" if survey.isdlc else " `isdlc init --starter` adds its agents."
        plan.notes.append(f"So the starter was left out.{way}")
    elif not survey.had_starter:
        plan.notes.append(
            "This project had no instructions, so it gets the starter: a constitution, agents and"
            " workflows to edit. `isdlc init --no-starter` takes them out."
        )
    return survey.wants_starter


def plan_files(plan: Plan, survey: Survey, templates: Templates) -> None:
    for path, data in templates.starter():
        if migrations.is_persona_left_behind(plan, path):
            # Record it as ours but deleted, so that no later update adds it either.
            plan.receipt.files[path] = fingerprint(data)
            continue
        is_constitution = path.lower().endswith("constitution.md")
        if is_constitution and plan.read(path) is None and survey.constitutions:
            continue
        if is_constitution and plan.read(path) is None and plan.installed:
            # One that the user deleted stays deleted, also if its usual place has changed since.
            path = next((p for p in plan.installed.files if p.endswith("/constitution.md")), path)
        # If git ignores .claude, a clone lacks these files although nobody deleted them.
        restore = path.startswith(".claude/") and not (plan.target.root / ".claude/hooks").exists()
        if not plan.own(path, data, restore=restore) and not plan.previous:
            plan.notes.append(f"Kept your own {path} in place of the starter's.")


def _own_files(root: Path, kind: str) -> Iterator[str]:
    """Yield the project's own agents, commands, prompts, skills or rules, for any client."""
    for client_folder in _CLIENT_FOLDERS:
        for path in sorted((root / client_folder / kind).glob("[!.]*")):
            is_document = path.suffix.lower() in (".md", ".toml") and path.stem.lower() != "readme"
            # `discover` writes its skills into `external`.
            is_folder = path.is_dir() and path.name != "external" and any(path.iterdir())
            file = path / "SKILL.md" if is_folder else path
            if (is_document or is_folder) and not _is_ours(file):
                yield file.relative_to(root).as_posix()


def _signs_of_isdlc(root: Path) -> list[str]:
    configs = (*isdlc_layout.CONFIG_FILES.values(), isdlc_layout.SKILLS_MANIFEST)
    places = [
        *((folder, name) for folder in isdlc_layout.CONFIG_FOLDERS for name in configs),
        *((folder, "isdlc.md") for folder in isdlc_layout.COMMAND_FOLDERS),
        (".isdlc", "installed-files.json"),
        (".isdlc", "monorepo.json"),
    ]
    paths = (files.find_file(root / folder, name) for folder, name in places)
    found = [Path(path) for path in paths if os.path.lexists(path)]
    # Our /isdlc is in every project that has no other workflow, so by itself it shows nothing.
    return [os.path.relpath(p, root) for p in found if _is_from_starter(p) or not _is_ours(p)]


def _is_ours(path: Path) -> bool:
    return path.is_file() and paths.OWN_SKILL_MARK.encode() in path.read_bytes()


def _is_from_starter(path: Path) -> bool:
    return path.is_file() and packaged_files.STARTER_MARK in path.read_bytes()
