"""Turns skills into items: the text of external skills, and an index of each agent's own.

An agent owns the skills that iSDLC's manifest gives it, and those that name it as their `owner`.
"""

import os
import re
import stat
from collections.abc import Iterator
from typing import NamedTuple

from isdlc_cache.base import config, frontmatter, paths, program
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.jsonfile import lookup, members, strings
from isdlc_cache.base.text import canonical, join_truncated, one_line
from isdlc_cache.context.items import ALL, AT_START, Audience, Item, Section, new_item
from isdlc_cache.sources import skill_manifest
from isdlc_cache.sources.builder import CatalogBuilder
from isdlc_cache.sources.frameworks import isdlc_files

# Where an older skill states each field, in place of its header.
_HEADINGS = {
    "skill_id": re.compile(r"(?m)^# +([A-Z][A-Z0-9]*-\d+):"),
    "owner": re.compile(r"(?im)^## +Owner\s+(?:[-*] +)?(?:\**Agent\**:\** *)?`?(\w[\w-]*)"),
    "description": re.compile(r"(?im)^## +(?:Description|Purpose)\s+((?:[^#\n].*\n?)+)"),
}


class OwnedSkill(NamedTuple):
    id: str
    owner: str
    description: str
    # The skills folder that has it, its own folder from there, and its file from the root.
    top: str = ""
    folder: str = ""
    path: str = ""


def add(builder: CatalogBuilder) -> None:
    sources = builder.sources
    path = sources.locate(builder.layout.manifest_folders, paths.EXTERNAL_MANIFEST)
    if path and (data := sources.json(path)) is not None:
        manifest = skill_manifest.Manifest(data, path)
        for problem in manifest.problems:
            sources.warn(problem)
        for name, entry in manifest.entries.items():
            builder.items += _external(builder, name, entry)
    builder.items += _index(builder)


def _external(builder: CatalogBuilder, name: str, entry: skill_manifest.Entry) -> Iterator[Item]:
    """Yield the skill twice: with its bindings for the main conversation, and for a brief."""
    sources, row = builder.sources, skill_manifest.row(builder.layout, name, entry)
    path, name, delivery = row.path, one_line(name), row.delivery
    if path and stat.S_ISDIR(sources.watch(path)):
        path = sources.locate([path], "SKILL.md") or f"{path}/SKILL.md"
    if not os.path.exists(sources.full(path)) or not path:
        cause = f"the file of the external skill '{name}' is missing or outside the skills folders"
        remedy = f"Restore it, or run `isdlc skill remove {name}`."
        sources.warn(Problem(path or paths.EXTERNAL_MANIFEST, cause, remedy))
        return
    text = builder.document(sources.own(path))
    if not text:
        return
    lead = "\nWhere this skill applies, you must follow it.\n" if delivery == "instruction" else ""
    if delivery == "reference" or (len(text) > skill_manifest.MAX_INLINE_SKILL and not lead):
        about = frontmatter.text_of(frontmatter.split(text)[0], "description") or row.description
        text, delivery = one_line(f"Read `{path}` if it bears on your task. {about}"), "reference"
    # The client fills these in only for a skill that it loads itself. Git Bash drops backslashes.
    folder = os.path.dirname(sources.full(path))
    for variable, value in (("CLAUDE_SKILL_DIR", folder), ("CLAUDE_PROJECT_DIR", sources.root)):
        text = text.replace(f"${{{variable}}}", value.replace(os.sep, "/"))
    bindings = (
        f"\nSource: {row.source}\nPhases: {', '.join(row.phases) or 'none'}"
        f"\nAgents: {', '.join(row.agents) or 'none'}"
        f"\nInjection: {row.injection_mode}\nDelivery: {delivery}\n"
    )
    for agent in row.agents:
        if canonical(agent) != ALL:
            builder.agent(agent, follows_workflow=True)
    bound = main = Audience()
    if row.injection_mode == "always":
        agents, phases = tuple(map(canonical, row.agents)), tuple(map(str.lower, row.phases))
        bound = Audience(agents=agents, phases=phases)
        if ALL in agents + phases:
            main = Audience(AT_START)
    for is_listed, audience, lines in ((True, main, bindings + lead), (False, bound, lead)):
        section = Section(config.EXTERNAL_SKILLS, is_listed=is_listed)
        label, heading = f"external skill {name}", f"### External Skill: {name}{lines}"
        item = new_item(section, audience, label, text, path=path, heading=heading, is_whole=True)
        if delivery == "reference":
            item = item._replace(is_whole=False, key="", proof=(path,), remedy=f"Read `{path}`.")
        yield item


def parse(text: str) -> OwnedSkill | None:
    """Read a skill's ID, owner and description. Return None for a skill that we installed."""
    fields, body = frontmatter.split(text)
    if paths.OWN_SKILL_MARK in body:
        return None
    found, metadata = {}, members(fields, "metadata")
    for key, heading in _HEADINGS.items():
        stated = frontmatter.text_of(fields, key) or frontmatter.text_of(metadata, key)
        if not stated and (match := heading.search(body)):
            stated = match[1]
        found[key] = one_line(stated)
    return OwnedSkill(found["skill_id"], found["owner"].lower(), found["description"])


def _index(builder: CatalogBuilder) -> Iterator[Item]:
    skills = _find_skills(builder)
    manifest = builder.sources.locate(isdlc_files.CONFIG_FOLDERS, isdlc_files.SKILLS_MANIFEST) or ""
    owned = _by_manifest(builder, skills, manifest)
    _add_by_owner(builder, skills, owned)
    if not owned:
        return
    base = skills[0].top
    legend = "One skill a line: ID | FOLDER | description."
    legend += f" To apply one, read `{base}/FOLDER/SKILL.md`."
    for name in sorted(owned):
        builder.agent(name, follows_workflow=True)
        heading, audience, lines = f"## Agent: {name}", Audience(agents=(canonical(name),)), []
        # In a brief each line is an item, since the parent may have pasted some of them already.
        section = Section(config.SKILL_INDEX, f"{legend}\n{heading}", joint="\n", is_listed=False)
        for skill in dict.fromkeys(owned[name]):
            is_usual = skill.path == f"{base}/{skill.folder}/SKILL.md"
            cells = (skill.id or "-", skill.folder if is_usual else skill.path, skill.description)
            lines.append(" | ".join(cells).rstrip("| "))
            proof = (skill.id, skill.description) if skill.id and skill.description else ()
            yield new_item(section, audience, skill.folder, lines[-1], path=manifest, proof=proof)
        section, label = Section(config.SKILL_INDEX, legend), f"skills of {name}"
        remedy = f"Run `{program.AGENT} cache brief {name}`."
        yield new_item(section, Audience(), label, "\n".join(lines), heading=heading, remedy=remedy)


def _find_skills(builder: CatalogBuilder) -> list[OwnedSkill]:
    external = {item.path for item in builder.items}
    skills: dict[str, OwnedSkill] = {}
    for top in paths.SKILL_FOLDERS:
        for path in builder.sources.topmost(top, "SKILL.md"):
            folder = path[len(top) + 1 :].rpartition("/")[0]
            is_new = folder not in skills and path not in external
            if is_new and (skill := builder.sources.facts(path, "skill", parse)):
                skills[folder] = skill._replace(top=top, folder=folder, path=path)
    return list(skills.values())


def _by_manifest(
    builder: CatalogBuilder, skills: list[OwnedSkill], path: str
) -> dict[str, list[OwnedSkill]]:
    manifest = path and builder.sources.json(path)
    if manifest and not (members(manifest) and isinstance(manifest.get("ownership", {}), dict)):
        builder.sources.warn(Problem(path, "`ownership` is not a map of agents", "Correct it."))
    by_key: dict[str, list[OwnedSkill]] = {}
    for skill in skills:
        for key in (skill.id, skill.folder):
            by_key.setdefault(key, []).append(skill)
    owned: dict[str, list[OwnedSkill]] = {}
    unresolved = builder.lists["unresolved_skills"] = []
    for agent, keys in _claims(builder, manifest):
        matches = by_key.get(keys[0]) or by_key.get(keys[-1], [])
        # Where skills share an id, each one's own `owner` tells them apart.
        for skill in [skill for skill in matches if skill.owner == agent] or matches:
            owned.setdefault(agent, []).append(skill)
        if not matches:
            unresolved.append(f"{keys[-1]} ({agent})")
    if unresolved:
        cause = f"it lists {len(unresolved)} with no SKILL.md: {join_truncated(unresolved, 3)}"
        builder.remark(Problem(path, cause, "Restore them, or take them out."), "skills")
    return owned


def _claims(builder: CatalogBuilder, manifest: object) -> Iterator[tuple[str, list[str]]]:
    """Yield the agent of each skill in the manifest, with the skill's folder, its ID or both."""
    for table, field in (("ownership", "skills"), ("additional_assignments", "additional_skills")):
        for agent, entry in members(manifest, table).items():
            if isinstance(phase := lookup(entry, "phase"), str):
                builder.agent(agent, phase=phase, follows_workflow=True)
            if isinstance(skills := lookup(entry, field), list):
                for skill in skills:
                    if isinstance(skill, dict):
                        skill = [skill.get("path"), skill.get("id")]
                    if keys := list(filter(None, strings(skill))):
                        yield agent, keys


def _add_by_owner(
    builder: CatalogBuilder, skills: list[OwnedSkill], owned: dict[str, list[OwnedSkill]]
) -> None:
    """Give the skills that the manifest does not list to their owners, and remark on the rest."""
    listed = set().union(*owned.values())
    agents = {*builder.agents, *map(canonical, owned)}
    unowned = builder.lists["unowned_skills"] = []
    for skill in skills:
        is_agent = canonical(skill.owner) in agents
        # The client lists such a skill by itself, and its owner may be a person or a team.
        is_native = "/" not in skill.folder and not skill.id
        if skill in listed or (is_native and not is_agent):
            continue
        if skill.owner:
            owned.setdefault(skill.owner, []).append(skill)
        else:
            unowned.append(skill.path)
    # An unregistered skill in the external folder was removed, or is iSDLC's own.
    if lost := [path for path in unowned if not path.startswith(builder.layout.external_folder)]:
        cause = f"No agent owns these skills, so they are not in the index: {join_truncated(lost)}"
        remedy = "Add `owner: AGENT` under each one's `metadata`, or use `isdlc skill add`."
        builder.remark(Problem("", cause, remedy))
    if unknown := [name for name in owned if canonical(name) not in agents]:
        cause = f"Skills name an `owner` that is no agent: {join_truncated(unknown)}"
        builder.remark(Problem("", cause, "Correct the name in their SKILL.md."), "skills")
