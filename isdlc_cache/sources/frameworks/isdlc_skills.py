"""The skill index: which agent owns which skill, by the manifest or else the skill's `owner`.

This is a framework module of its own, since a skill can name its owner in any project.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from isdlc_cache.base import config, frontmatter
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.jsonfile import lookup, members
from isdlc_cache.base.paths import OWN_SKILL_MARK, SKILL_FOLDERS
from isdlc_cache.base.text import canonical, join_truncated, one_line
from isdlc_cache.context.items import Audience, Item, Section, new_item
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import NOBODY, CatalogBuilder, Folders
from isdlc_cache.sources.frameworks import isdlc_files

TITLE = NOTE = ""
FOLDERS = Folders()

_FILE = "SKILL.md"
_MOST_NAMED = 5
_ID = re.compile(r"(?m)^# +([A-Z][A-Z0-9]*-\d+):")
_OWNER = re.compile(r"(?im)^## +Owner\s+(?:[-*] +)?(?:\**Agent\**:\** *)?`?(\w[\w-]*)")
_DESCRIPTION = re.compile(r"(?im)^## +(?:Description|Purpose)\s+((?:[^#\n].*\n?)+)")


class Skill(NamedTuple):
    path: str
    folder: str
    id: str
    owner: str
    description: str


def detect(sources: Sources) -> str:
    manifest = sources.locate(isdlc_files.CONFIG_FOLDERS, isdlc_files.SKILLS_MANIFEST)
    return manifest or sources.first(*SKILL_FOLDERS)


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    skills = _find_skills(builder)
    manifest_path = (
        builder.sources.locate(isdlc_files.CONFIG_FOLDERS, isdlc_files.SKILLS_MANIFEST) or ""
    )
    owned = _by_manifest(builder, skills, manifest_path)
    _add_by_owner_field(builder, skills, owned)
    homes = (home for home in SKILL_FOLDERS if any(s.path.startswith(home) for s in skills))
    base = next(homes, SKILL_FOLDERS[0])
    legend = (
        f"One skill a line: ID | FOLDER | description. To apply one, read `{base}/FOLDER/{_FILE}`."
    )
    for name in sorted(owned):
        builder.agent(name, follows_workflow=True)
        lines = {_line(skill, base): skill for skill in owned[name]}
        heading = f"## Agent: {name}"
        yield new_item(
            Section(config.SKILL_INDEX, legend),
            NOBODY,
            f"skills of {name}",
            "\n".join(lines),
            heading=heading,
            remedy=f"Run `{builder.cli} cache brief {name}`.",
        )
        # In a brief each line is an item, since the parent may have pasted some of them already.
        section = Section(config.SKILL_INDEX, f"{legend}\n{heading}", joint="\n", is_listed=False)
        audience = Audience(agents=(canonical(name),))
        for line, skill in lines.items():
            proof = (skill.id, skill.description) if skill.id and skill.description else ()
            yield new_item(section, audience, skill.folder, line, path=manifest_path, proof=proof)


def parse(text: str) -> tuple[str, str, str] | None:
    """Return a skill's ID, owner and description, from its frontmatter or else its headings."""
    fields, body = frontmatter.split(text)
    if OWN_SKILL_MARK in body:
        return None

    def field(key: str, heading: re.Pattern[str]) -> str:
        stated = frontmatter.text_of(fields, key) or frontmatter.text_of(metadata, key)
        match = None if stated else heading.search(body)
        return one_line(match[1] if match else stated)

    metadata = members(fields, "metadata")
    return (
        field("skill_id", _ID),
        field("owner", _OWNER).lower(),
        field("description", _DESCRIPTION),
    )


def _find_skills(builder: CatalogBuilder) -> list[Skill]:
    external = {item.path for item in builder.items}
    skills: dict[str, Skill] = {}
    for top in SKILL_FOLDERS:
        for path in builder.sources.topmost(top, _FILE):
            folder = path[len(top) + 1 :].rpartition("/")[0]
            is_new = folder not in skills and path not in external
            if is_new and (fields := builder.sources.facts(path, "skill", parse)):
                skills[folder] = Skill(path, folder, *fields)
    return list(skills.values())


def _by_manifest(builder: CatalogBuilder, skills: list[Skill], path: str) -> dict[str, list[Skill]]:
    by_key: dict[str, list[Skill]] = {}
    for skill in skills:
        by_key.setdefault(skill.id, []).append(skill)
        by_key.setdefault(skill.folder, []).append(skill)
    owned: dict[str, list[Skill]] = {}
    unresolved = []
    for agent, keys in _claims(builder, _read_manifest(builder.sources, path)):
        matches = next((by_key[key] for key in keys if key in by_key), [])
        # Where skills share an id, each one's own `owner` tells them apart.
        for skill in [skill for skill in matches if skill.owner == agent] or matches:
            owned.setdefault(agent, []).append(skill)
        if keys and not matches:
            unresolved.append(f"{keys[-1]} ({agent})")
    builder.lists["unresolved_skills"] = unresolved
    if unresolved:
        cause = f"it lists {len(unresolved)} with no {_FILE}: {join_truncated(unresolved, 3)}"
        builder.remark("skills", Problem(path, cause, "Restore them, or take them out."))
    return owned


def _add_by_owner_field(
    builder: CatalogBuilder, skills: list[Skill], owned: dict[str, list[Skill]]
) -> None:
    listed = {skill.path for its_skills in owned.values() for skill in its_skills}
    agents = {*builder.agents, *map(canonical, owned)}
    unowned, unknown_owners = [], []
    for skill in skills:
        is_agent = canonical(skill.owner) in agents
        # The client lists such a skill by itself, and its owner may be a person or a team.
        is_native = "/" not in skill.folder and not skill.id
        if skill.path in listed or (is_native and not is_agent):
            continue
        if not skill.owner:
            unowned.append(skill.path)
            continue
        owned.setdefault(skill.owner, []).append(skill)
        if not is_agent and skill.owner not in unknown_owners:
            unknown_owners.append(skill.owner)
    builder.lists["unowned_skills"] = unowned
    remedy = "Add `owner: AGENT` under its `metadata`, or bind it with `isdlc skill add`."
    # An unregistered skill in the external folder was removed, or is iSDLC's own.
    unowned = [
        path for path in unowned if not path.startswith(f"{builder.layout.external_folder}/")
    ]
    for path in unowned[:_MOST_NAMED]:
        cause = "no agent owns this skill, so it is not in the index"
        builder.remark("sources", Problem(path, cause, remedy))
    if more := len(unowned[_MOST_NAMED:]):
        builder.remark("sources", Problem("", f"{more:,} more have no owner", "--json lists them."))
    if unknown_owners:
        cause = f"Skills name an `owner` that is no agent: {join_truncated(unknown_owners)}"
        builder.remark("skills", Problem("", cause, f"Correct the name in their {_FILE}."))


def _read_manifest(sources: Sources, path: str) -> Any:
    manifest = sources.json(path) if path else None
    is_valid = isinstance(manifest, dict) and isinstance(manifest.get("ownership", {}), dict)
    if manifest is not None and not is_valid:
        sources.warn(Problem(path, "`ownership` is not a map of agents", "Correct it."))
    return manifest


def _claims(builder: CatalogBuilder, manifest: Any) -> Iterator[tuple[str, list[str]]]:
    """Yield the agent of each skill in the manifest, with the skill's folder and ID."""
    for table, field in (("ownership", "skills"), ("additional_assignments", "additional_skills")):
        for agent, entry in members(manifest, table).items():
            if isinstance(phase := lookup(entry, "phase"), str):
                builder.agent(agent, phase=phase, follows_workflow=True)
            skills = lookup(entry, field)
            for skill in skills if isinstance(skills, list) else ():
                keys = [skill.get("path"), skill.get("id")] if isinstance(skill, dict) else [skill]
                yield agent, [key for key in keys if key and isinstance(key, str)]


def _line(skill: Skill, base: str) -> str:
    is_usual = skill.path == f"{base}/{skill.folder}/{_FILE}"
    cells = (skill.id or "-", skill.folder if is_usual else skill.path, skill.description)
    return " | ".join(cells).rstrip("| ")
