"""Personas and topics, in the forms that iSDLC's command and its roundtable agent look for."""

import posixpath
import re
from collections.abc import Iterator

from isdlc_cache.base import config, frontmatter
from isdlc_cache.base.paths import SKILL_FOLDERS
from isdlc_cache.base.text import canonical
from isdlc_cache.context.items import IN_FULL, Audience, Item, Section, new_item
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder
from isdlc_cache.sources.frameworks import isdlc_files

_AGENTS = ("roundtable-analyst", "bug-roundtable-analyst")
_LISTED = Section(config.ROUNDTABLE_CONTEXT)
_PERSONAS = Section("PERSONA_CONTEXT", joint="\n", is_delimited=False, is_listed=False)
_TOPICS = _PERSONAS._replace(name="TOPIC_CONTEXT")


def collect(builder: CatalogBuilder, commands: tuple[str, ...]) -> list[Item]:
    main = Audience(main=IN_FULL, commands=commands)
    items: list[Item] = []
    for name, path in persona_paths(builder.sources).items():
        if text := builder.document(builder.sources.own(path)):
            title = " ".join(word.capitalize() for word in re.split("[-_]", name))
            items.append(_listed(main, "Persona", title, text, path))
            items.append(_briefed(_PERSONAS, f"persona-{name}", text, path))
    for path in _topic_paths(builder.sources):
        if text := builder.document(builder.sources.own(path)):
            identifier = _topic_id(text) or _stem(path)
            items.append(_listed(main, "Topic", _stem(path), text, path))
            items.append(_briefed(_TOPICS, f"topic: {identifier}", text, path))
    for name in _AGENTS if items else ():
        builder.agent(name, follows_workflow=True)
    return items


def persona_paths(sources: Sources) -> dict[str, str]:
    """Return each persona's path by name. One in the user's own folder overrides iSDLC's."""
    paths: dict[str, str] = {}
    for folder in (isdlc_files.PERSONA_FOLDER, *isdlc_files.AGENT_FOLDERS):
        for name in sources.names(folder):
            key = name.lower()
            is_persona = key.startswith("persona-") or folder == isdlc_files.PERSONA_FOLDER
            if is_persona and key.endswith(".md") and key != "readme.md":
                paths.setdefault(_stem(key).removeprefix("persona-"), f"{folder}/{name}")
    return dict(sorted(paths.items()))


def _topic_paths(sources: Sources) -> Iterator[str]:
    paths: dict[str, str] = {}
    for folder in SKILL_FOLDERS:
        for path in sources.walk(f"{folder}/{isdlc_files.TOPICS}"):
            paths.setdefault(path.removeprefix(folder).lower(), path)
    return (paths[key] for key in sorted(paths))


def _listed(audience: Audience, kind: str, title: str, text: str, path: str) -> Item:
    label, heading = f"{kind.lower()} {title}", f"### {kind}: {title}"
    return new_item(_LISTED, audience, label, text, path=path, heading=heading, is_whole=True)


def _briefed(section: Section, label: str, text: str, path: str) -> Item:
    # Escape any line of the file that looks like the start of the next block.
    body = re.sub(r"(?m)^(?=--- (?:persona-|topic:))", r"\\", text) if "--- " in text else text
    audience, heading = Audience(agents=tuple(map(canonical, _AGENTS))), f"--- {label} ---"
    return new_item(section, audience, label, body, path=path, heading=heading, is_whole=True)


def _topic_id(text: str) -> str:
    return frontmatter.text_of(frontmatter.split(text)[0], "topic_id")


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
