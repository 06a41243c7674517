"""Reads every source into the catalog."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator

from isdlc_cache import files, frontmatter, globs
from isdlc_cache import layout as places
from isdlc_cache.context import skill_index
from isdlc_cache.context.sources import Sources
from isdlc_cache.errors import IsdlcError
from isdlc_cache.layout import Layout
from isdlc_cache.skills import manifest
from isdlc_cache.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isdlc_cache.context.model import Catalog, Document, External, Topic

# iSDLC's own rule: a longer external skill is delivered as a reference.
MAX_INLINE_SKILL = 10_000


def collect(layout: Layout, sources: Sources) -> Catalog:
    constitution = sources.locate(layout.constitution_folders, "constitution.md")
    catalog: Catalog = {
        "constitution": _document(sources, "Constitution", constitution) if constitution else None,
        "configs": {},
        "skills_folder": "",
        "skills_manifest": "",
        "agents": {},
        "other_agents": [],
        "external": list(_external_skills(layout, sources)),
        "personas": _personas(sources),
        "topics": _topics(sources),
        "unowned": [],
        "unknown_owners": [],
        "unresolved": [],
    }
    for section, name in places.CONFIG_FILES.items():
        path = sources.locate(places.CONFIG_FOLDERS, name)
        if path and (value := sources.json(path)):
            catalog["configs"][section] = {"path": path, "value": value}
    skill_index.add_skills(catalog, sources, {skill["path"] for skill in catalog["external"]})
    _add_agents(catalog, sources)
    return catalog


def collect_extras(sources: Sources, extras: list[dict[str, Any]]) -> dict[str, list[Document]]:
    sections = {}
    for extra in extras:
        paths = dict.fromkeys(path for glob in extra["files"] for path in _expand(sources, glob))
        documents = (_document(sources, path, path) for path in paths)
        sections[extra["name"]] = [document for document in documents if document]
    return sections


def _expand(sources: Sources, glob: str) -> list[str]:
    def is_generated(path: str) -> bool:
        return path.startswith((".isdlc/local", places.CACHE)) or path == ".isdlc"

    try:
        paths = globs.expand(sources.root, glob, lambda p: is_generated(p) or sources.watch(p))
    except (IsdlcError, OSError) as error:
        sources.warn(error)
        return []
    if not paths:
        sources.warn(f"[[cache.extra]]: '{glob}' matches no file. Correct the glob.")
    return [path for path in paths if not is_generated(path)]


def _document(sources: Sources, name: str, path: str) -> Document | None:
    text = sources.text(path)
    if not text or text.isspace():
        return None
    return {"name": name, "path": path, "text": text.strip("\n")}


def _stem(path: str) -> str:
    return path.rpartition("/")[2][:-3]


def _personas(sources: Sources) -> list[Document]:
    paths: dict[str, str] = {}
    for folder in (places.PERSONA_FOLDER, *places.AGENT_FOLDERS):
        for name in sources.names(folder):
            key = name.lower()
            is_persona = key.startswith("persona-") or folder == places.PERSONA_FOLDER
            if is_persona and key.endswith(".md") and key != "readme.md":
                paths.setdefault(_stem(key).removeprefix("persona-"), f"{folder}/{name}")
    documents = (_document(sources, name, path) for name, path in sorted(paths.items()))
    return [document for document in documents if document]


def _topics(sources: Sources) -> list[Topic]:
    paths: dict[str, str] = {}
    for folder in places.SKILL_FOLDERS:
        for path in sources.walk(f"{folder}/{places.TOPICS}"):
            paths.setdefault(path.removeprefix(folder).lower(), path)
    topics: list[Topic] = []
    for _, path in sorted(paths.items()):
        if document := _document(sources, _stem(path), path):
            identifier = frontmatter.split(document["text"])[0].get("topic_id")
            topics.append({**document, "id": identifier or document["name"]})
    return topics


def _external_skills(layout: Layout, sources: Sources) -> Iterator[External]:
    path = sources.locate(layout.manifest_folders, places.EXTERNAL_MANIFEST)
    data = sources.json(path) if path else None
    try:
        listed = manifest.Manifest({} if data is None else data, path)
    except IsdlcError as error:
        sources.warn(error)
        return
    for problem in listed.problems:
        sources.warn(problem)
    for name, entry in listed.entries().items():
        try:
            if skill := _external_skill(layout, sources, name, entry):
                yield skill
        except IsdlcError as error:
            sources.warn(error)


def _external_skill(
    layout: Layout, sources: Sources, name: str, entry: dict[str, Any]
) -> External | None:
    path = manifest.skill_path(layout, name, entry)
    if stat.S_ISDIR(sources.watch(path)):
        path = sources.locate([path], skill_index.SKILL_FILE) or f"{path}/{skill_index.SKILL_FILE}"
    homes = [*map(sources.full, manifest.skill_folders(layout)), *sources.trusted]
    if not any(files.is_inside(sources.full(path), home) for home in homes):
        remedy = "Copy it in with `isdlc skill add`."
        raise IsdlcError("skipped, as it links outside the skills folder", path=path, remedy=remedy)
    if not os.path.exists(sources.full(path)):
        remedy = f"Restore it, or run `isdlc skill remove {name}`."
        raise IsdlcError("this external skill's file is missing", path=path, remedy=remedy)
    document = _document(sources, one_line(name), path)
    if not document:
        return None
    phases, agents, mode, delivery = manifest.bindings(entry)
    delivery = "reference" if len(document["text"]) > MAX_INLINE_SKILL else delivery
    description = frontmatter.split(document["text"])[0].get("description")
    return {
        **document,
        "text": "" if delivery == "reference" else document["text"],
        "description": one_line(str(description or entry.get("description") or "")),
        "source": str(entry.get("source") or "unknown"),
        "phases": phases,
        "agents": agents,
        "mode": mode,
        "delivery": delivery,
    }


def _parse_agent(text: str) -> list[str]:
    fields = frontmatter.split(text)[0]
    # iSDLC gives each of its agents this field, even one with no skills.
    return [frontmatter.text_of(fields, "name"), "framework" if "owned_skills" in fields else ""]


def _add_agents(catalog: Catalog, sources: Sources) -> None:
    for folder in places.AGENT_FOLDERS:
        for path in sources.walk(folder):
            name, is_framework = sources.fields(path, _parse_agent) or ("", "")
            if name in catalog["unknown_owners"]:
                catalog["unknown_owners"].remove(name)
            if name and is_framework:
                skill_index.agent_entry(catalog, name)
            elif name:
                catalog["other_agents"].append(name)
