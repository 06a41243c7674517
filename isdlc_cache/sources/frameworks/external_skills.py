"""External skills: those that a user or `discover` has registered and bound to agents."""

import os
import stat
from collections.abc import Iterator
from typing import Any

from isdlc_cache.base import config, frontmatter, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import canonical, one_line
from isdlc_cache.context.items import ALL, AT_START, Audience, Item, Section, new_item
from isdlc_cache.sources import skill_manifest
from isdlc_cache.sources.builder import NOBODY, CatalogBuilder

# As in iSDLC, a longer skill is delivered as a reference. An instruction is always sent whole.
MAX_INLINE_SKILL = 10_000

_LISTED = Section(config.EXTERNAL_SKILLS)
_BRIEFED = _LISTED._replace(is_listed=False)


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    sources = builder.sources
    path = sources.locate(builder.layout.manifest_folders, paths.EXTERNAL_MANIFEST)
    data = sources.json(path) if path else None
    try:
        listed = skill_manifest.Manifest({} if data is None else data, path)
    except IsdlcError as error:
        sources.warn(error)
        return
    for problem in listed.problems:
        sources.warn(problem)
    for name, entry in listed.entries().items():
        try:
            yield from _items(builder, one_line(name), entry, _locate(builder, name, entry))
        except IsdlcError as error:
            sources.warn(error)


def _locate(builder: CatalogBuilder, name: str, entry: dict[str, Any]) -> str:
    sources = builder.sources
    path = skill_manifest.skill_path(builder.layout, name, entry)
    if stat.S_ISDIR(sources.watch(path)):
        path = sources.locate([path], "SKILL.md") or f"{path}/SKILL.md"
    if not os.path.exists(sources.full(path)):
        remedy = f"Restore it, or run `isdlc skill remove {name}`."
        raise IsdlcError("this external skill's file is missing", path=path, remedy=remedy)
    return path


def _items(builder: CatalogBuilder, name: str, entry: dict[str, Any], path: str) -> Iterator[Item]:
    """Yield the skill twice: with its bindings for the main conversation, and for a brief."""
    text = builder.document(builder.sources.own(path))
    if not text:
        return
    phases, agents, mode, delivery = skill_manifest.bindings(entry)
    if len(text) > MAX_INLINE_SKILL and delivery != "instruction":
        delivery = "reference"
    heading = [f"### External Skill: {name}"]
    lead, body = [], _with_paths(builder, text, path)
    if delivery == "instruction":
        lead = ["Where this skill applies, you must follow it.", ""]
    elif delivery == "reference":
        described = frontmatter.text_of(frontmatter.split(text)[0], "description")
        description = one_line(described or str(entry.get("description") or ""))
        body = f"Read `{path}` if it bears on your task. {description}".strip()
    bindings = [
        f"Source: {entry.get('source') or 'unknown'}",
        f"Phases: {', '.join(phases) or 'none'}",
        f"Agents: {', '.join(agents) or 'none'}",
        f"Injection: {mode}",
        f"Delivery: {delivery}",
        "",
    ]
    bound = Audience(agents=tuple(map(canonical, agents)), phases=tuple(map(str.lower, phases)))
    is_for_all = mode == "always" and ALL in (*bound.agents, *bound.phases)
    for agent in agents:
        if canonical(agent) != ALL:
            builder.agent(agent, follows_workflow=True)
    forms = [
        (_LISTED, Audience(main=AT_START) if is_for_all else NOBODY, heading + bindings + lead),
        (_BRIEFED, bound if mode == "always" else NOBODY, heading + lead),
    ]
    for section, audience, lines in forms:
        label, head = f"external skill {name}", "\n".join(lines)
        item = new_item(section, audience, label, body, path=path, heading=head, is_whole=True)
        if delivery == "reference":
            item = item._replace(is_whole=False, key="", proof=(path,), remedy=f"Read `{path}`.")
        yield item


def _with_paths(builder: CatalogBuilder, text: str, path: str) -> str:
    """Fill in the path variables, which the client does only for skills that it loads itself."""
    # Forward slashes work on Windows too, and Git Bash would drop backslashes.
    folder = os.path.dirname(builder.sources.full(path)).replace(os.sep, "/")
    text = text.replace("${CLAUDE_SKILL_DIR}", folder)
    return text.replace("${CLAUDE_PROJECT_DIR}", builder.sources.root.replace(os.sep, "/"))
