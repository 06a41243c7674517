"""Which agent owns which skill: the manifest decides, and a skill's own `owner` fills gaps."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from isdlc_cache import frontmatter, layout
from isdlc_cache.context.sources import Sources
from isdlc_cache.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isdlc_cache.context.model import Agent, Catalog

SKILL_FILE = "SKILL.md"
# Marks the skills that we install for the main conversation; they have no owner by design.
OWN_SKILL_MARK = "<!-- isdlc:skill -->"


class _Skill:
    def __init__(self, path: str, folder: str, fields: list[str]) -> None:
        self.path = path
        self.folder = folder
        self.id, self.owner, self.description = fields
        self.is_listed = False

    def line(self, base: str) -> str:
        is_usual = self.path == f"{base}/{self.folder}/{SKILL_FILE}"
        cells = (self.id or "-", self.folder if is_usual else self.path, self.description)
        return " | ".join(cells).rstrip("| ")


def parse_skill(text: str) -> list[str]:
    """A skill's id, owner and description, from its frontmatter or else its headings."""
    fields, body = frontmatter.split(text)
    identifier = frontmatter.text_of(fields, "skill_id") or _first(
        r"^# +([A-Z][A-Z0-9]*-\d+):", body
    )
    owner = frontmatter.text_of(fields, "owner") or _first(
        r"(?i)^## +Owner\s+(?:[-*] +)?(?:\**Agent\**:\** *)?`?(\w[\w-]*)", body
    )
    description = frontmatter.text_of(fields, "description") or _first(
        r"(?i)^## +(?:Description|Purpose)\s+((?:[^#\n].*\n?)+)", body
    )
    owner = "*" if OWN_SKILL_MARK in body else owner.lower()
    return [one_line(value) for value in (identifier, owner, description)]


def add_skills(catalog: Catalog, sources: Sources, external_paths: Collection[str]) -> None:
    skills = _find_skills(sources, external_paths)
    base = catalog["skills_folder"] = next(
        (f for f in layout.SKILL_FOLDERS if any(s.path.startswith(f) for s in skills)),
        layout.SKILL_FOLDERS[0],
    )
    owned = _assign(skills, _read_manifest(catalog, sources), catalog)
    for skill in skills:
        if not skill.is_listed and skill.owner:
            if skill.owner not in owned and skill.owner not in catalog["agents"]:
                catalog["unknown_owners"].append(skill.owner)
            owned.setdefault(skill.owner, []).append(skill)
        elif not skill.is_listed:
            catalog["unowned"].append(skill.path)
    for name, its_skills in owned.items():
        lines = (skill.line(base) for skill in its_skills)
        agent_entry(catalog, name)["skills"] = list(dict.fromkeys(lines))


def agent_entry(catalog: Catalog, name: str) -> Agent:
    return catalog["agents"].setdefault(name, {"phase": "", "skills": []})


def _find_skills(sources: Sources, external_paths: Collection[str]) -> list[_Skill]:
    skills: dict[str, _Skill] = {}
    for top in layout.SKILL_FOLDERS:
        for path in sources.walk(top, SKILL_FILE):
            folder = path[len(top) + 1 :].rpartition("/")[0]
            if folder in skills or path in external_paths:
                continue
            if (fields := sources.fields(path, parse_skill)) and fields[1] != "*":
                skills[folder] = _Skill(path, folder, fields)
    return list(skills.values())


def _read_manifest(catalog: Catalog, sources: Sources) -> dict[str, Any]:
    path = sources.locate(layout.CONFIG_FOLDERS, layout.SKILLS_MANIFEST)
    manifest = sources.json(path) if path else None
    if path and isinstance(manifest, dict) and isinstance(manifest.get("ownership", {}), dict):
        catalog["skills_manifest"] = path
        return manifest
    if manifest is not None:
        sources.warn(f"{path}: `ownership` is not a map of agents. Correct it.")
    return {}


def _assign(
    skills: list[_Skill], manifest: dict[str, Any], catalog: Catalog
) -> dict[str, list[_Skill]]:
    by_key: dict[str, list[_Skill]] = {}
    for skill in skills:
        by_key.setdefault(skill.id, []).append(skill)
        by_key.setdefault(skill.folder, []).append(skill)
    owned: dict[str, list[_Skill]] = {}
    for agent, keys in _claims(manifest, catalog):
        matches = next((by_key[key] for key in keys if key in by_key), [])
        # Where skills share an id, each one's own `owner` tells them apart.
        for skill in [s for s in matches if s.owner == agent] or matches:
            skill.is_listed = True
            owned.setdefault(agent, []).append(skill)
        if keys and not matches:
            catalog["unresolved"].append(f"{keys[-1]} ({agent})")
    return owned


def _claims(manifest: dict[str, Any], catalog: Catalog) -> Iterator[tuple[str, list[str]]]:
    """Each listed skill's agent, and the keys to find it by: its folder, then its id."""
    for table, field in (("ownership", "skills"), ("additional_assignments", "additional_skills")):
        entries = manifest.get(table)
        for agent, entry in entries.items() if isinstance(entries, dict) else ():
            if not isinstance(entry, dict):
                continue
            if isinstance(entry.get("phase"), str):
                agent_entry(catalog, agent)["phase"] = entry["phase"]
            for skill in entry[field] if isinstance(entry.get(field), list) else ():
                keys = [skill.get("path"), skill.get("id")] if isinstance(skill, dict) else [skill]
                yield agent, [key for key in keys if key and isinstance(key, str)]


def _first(pattern: str, text: str) -> str:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else ""
