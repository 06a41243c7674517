"""Decides whether a project gets the starter framework, and plans its files."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from isdlc_cache.base import config, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import ignored_definitions, table
from isdlc_cache.context import instruction_files
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources import freshness
from isdlc_cache.sources.frameworks import isdlc_files
from isdlc_installer import commands, migrations, target, upstream
from isdlc_installer.plan import Plan

_PACKAGED = Path(__file__).parent / "starter"
# Packaging tools skip hidden folders, so the package has them under plain names.
_FOLDERS = {"claude": ".claude", "personas": isdlc_files.PERSONA_FOLDER}
_STARTER_MARK = b"isdlc starter"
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
        # The path of a file that shows a real iSDLC install, or "".
        self.upstream = ""
        # Edited starter files outlive an uninstall, and must not be mistaken for iSDLC.
        self.had_starter = False
        for path in upstream.signs(root):
            if _has_mark(root / path, _STARTER_MARK):
                self.had_starter = True
            elif not _has_mark(root / path, paths.OWN_SKILL_MARK.encode()):
                self.upstream = path

    @property
    def wants_starter(self) -> bool:
        return not self.upstream and (self.had_starter or not self.findings)

    @cached_property
    def constitutions(self) -> list[str]:
        items = self._catalog.items
        return sorted({item.path for item in items if item.section.name == config.CONSTITUTION})

    @cached_property
    def _catalog(self) -> Catalog:
        return freshness.check(paths.select(str(self._root), str(self._root))).upcoming

    @cached_property
    def findings(self) -> list[str]:
        """Say in a sentence each what the project has. Only a first install needs to look."""
        root, sources, said = self._root, Sources(str(self._root)), []
        for title, marker, note in self._catalog.frameworks:
            # What one person has in their home must not decide the team's files.
            if not os.path.isabs(marker) and os.path.lexists(root / marker):
                said.append(f"Found {title} ({marker}): {note}.")
        found = instruction_files.find(sources)
        own = [*self.constitutions, *(file.path for file in found.files), *found.refused]
        own += filter(lambda name: (root / name).exists(), _OTHER_TOOLS_FILES)
        if own := list(dict.fromkeys([*own, *_definitions(root)])):
            said.append(f"Found instructions of the project's own: {join_truncated(own, 4)}.")
        client = table.find(table.DEFAULT)
        if ignored := sorted({one.path for one in ignored_definitions.ignored(sources, client)}):
            listed = join_truncated(ignored, 3)
            said.append(f"{client.title} ignores {listed}. `isdlc context` has the fix.")
        return said


def _definitions(root: Path) -> Iterator[str]:
    """Yield the project's own agents, commands, prompts, skills and rules, for any client."""
    for folder in _CLIENT_FOLDERS:
        for kind in _KINDS:
            for path in sorted((root / folder / kind).glob("[!.]*")):
                is_own = path.suffix.lower() in (".md", ".toml") and path.stem.lower() != "readme"
                if path.is_dir():
                    # `discover` writes its skills into `external`.
                    is_own = path.name != "external" and any(path.iterdir())
                file = path / "SKILL.md" if path.is_dir() else path
                if is_own and not _has_mark(file, paths.OWN_SKILL_MARK.encode()):
                    yield path.relative_to(root).as_posix()


def _has_mark(path: Path, mark: bytes) -> bool:
    return path.is_file() and mark in path.read_bytes()


def is_chosen(plan: Plan, survey: Survey, chosen: bool | None) -> bool:
    """Decide by the user's flag, then by the earlier install, then by what the project has."""
    has_it = bool(plan.previous and plan.previous.starter)
    if chosen and survey.upstream and not has_it:
        cause = "iSDLC is installed here, and the starter's files would override its own"
        raise IsdlcError(cause, path=survey.upstream, remedy="Leave --starter out.")
    if chosen is not None:
        return chosen
    if plan.previous:
        return has_it
    if not survey.wants_starter:
        way = "" if survey.upstream else " `isdlc init --starter` adds its agents."
        plan.notes += [*survey.findings, f"So the starter was left out.{way}"]
    elif not survey.had_starter:
        plan.notes.append(
            "This project had no instructions, so it gets the starter: a constitution, agents and"
            " workflows to edit. `isdlc init --no-starter` takes them out."
        )
    return survey.wants_starter


def contents(templates: commands.Templates) -> dict[str, bytes]:
    """Return each file of the starter by its path in a project."""
    texts = {templates.constitution: templates.render(_PACKAGED / "docs/constitution.md")}
    for name in isdlc_files.CONFIG_FILES.values():
        text = Path(isdlc_files.CONFIG_FOLDER, name).read_text("utf-8")
        text = text.replace(isdlc_files.DOCS_HOME, templates.home)
        texts[f"{isdlc_files.CONFIG_FOLDERS[0]}/{name}"] = text
    for name in commands.NAMES:
        text = templates.command(name, with_starter=True)
        texts[f"{isdlc_files.COMMAND_FOLDERS[0]}/{name}.md"] = text
    for name, folder in _FOLDERS.items():
        for file in sorted((_PACKAGED / name).rglob("*.md")):
            path = file.relative_to(_PACKAGED / name).as_posix()
            texts[f"{folder}/{path}"] = templates.render(file)
    return {path: text.encode() for path, text in texts.items()}


def plan_files(plan: Plan, survey: Survey, templates: commands.Templates) -> None:
    for path, data in contents(templates).items():
        if migrations.is_persona_left_behind(plan, path):
            # Record it as ours but deleted, so that no later update adds it either.
            plan.receipt.files[path] = target.fingerprint(data)
            continue
        if path == templates.constitution and plan.read(path) is None:
            if survey.constitutions:
                continue
            # One that the user deleted stays deleted, also if its usual place has changed since.
            path = next((p for p in plan.owned_paths() if p.endswith("/constitution.md")), path)
        restore = plan.is_bare_clone and path.startswith(".claude/")
        if not plan.own(path, data, restore=restore) and not plan.previous:
            plan.notes.append(f"Kept your own {path} in place of the starter's.")
    migrations.migrate_starter(plan)
