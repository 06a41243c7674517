"""What any project may have: agents, commands, a constitution and external skills."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import partial

from isdlc_cache.base import config, frontmatter, paths
from isdlc_cache.base.errors import Problem
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client, DeclaresAgents
from isdlc_cache.context import references
from isdlc_cache.context.catalog import Command
from isdlc_cache.context.door import Origin
from isdlc_cache.context.items import ALL, AT_START, Audience, Item, Section, new_item
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Folders, parse_toml
from isdlc_cache.sources.frameworks import external_skills

TITLE = NOTE = ""
FOLDERS = Folders(always=(".isdlc/", "session-context/"))
CONSTITUTION = Section(config.CONSTITUTION)

_INLINED_IN_TOML = r"(?:@\{|!\{cat )([^{}\n]+)\}"
_OTHER_CONSTITUTIONS = (
    *("CONSTITUTION.md", "constitution.md", "Constitution.md"),
    *("docs/CONSTITUTION.md", "docs/constitution.md", "memory/constitution.md"),
)


def detect(sources: Sources) -> str:
    return "."


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    builder.rules.withheld.extend(["session-context", builder.layout.state, ".isdlc/local"])
    builder.rules.withheld.append(paths.CACHE)
    clients = [table.find(name) for name in table.CLIENTS]
    _add_agents(builder, clients)
    _add_commands(builder, clients)
    audience = Audience(main=AT_START, agents=(ALL,))
    builder.explanation.note_section(CONSTITUTION.name, "the project's constitution")
    for path in _constitutions(builder):
        yield from constitution(builder, path, audience)
    yield from external_skills.collect(builder)


def constitution(builder: CatalogBuilder, path: str, audience: Audience) -> Iterator[Item]:
    """Yield the constitution at `path` as an item, if it has text."""
    builder.sources.origins.setdefault(path, Origin.OWN)
    if text := builder.document(path):
        label = "constitution"
        own_folders = tuple(folder.lower() for folder in builder.layout.manifest_folders)
        if builder.layout.member and path.lower().startswith(own_folders):
            label = f"constitution of {builder.layout.member}"
        yield new_item(CONSTITUTION, audience, label, text, path=path, is_whole=True)


def _constitutions(builder: CatalogBuilder) -> list[str]:
    """Return the shared constitution's path and, in a monorepo, the selected project's."""
    sources = builder.sources
    found = [
        _named_constitution(builder) or sources.locate(paths.SHARED_FOLDERS, "constitution.md")
    ]
    if not found[0]:
        found = [sources.first(*map(sources.as_saved, _OTHER_CONSTITUTIONS))]
    if builder.layout.member:
        found.append(sources.locate(builder.layout.manifest_folders, "constitution.md"))
    return [path for path in found if path]


def _named_constitution(builder: CatalogBuilder) -> str:
    written = builder.settings["cache.constitution"].strip()
    if not written:
        return ""
    path = references.places(written, builder.sources.root, references.NO_RULES)[0]
    if builder.sources.watch(path):
        builder.sources.origins[path] = Origin.NAMED
        return path
    cause = f"cache.constitution names {written}, which does not exist"
    builder.sources.warn(Problem(config.PROJECT_FILE, cause, "Correct the path."))
    return ""


def _add_agents(builder: CatalogBuilder, clients: list[Client]) -> None:
    sources = builder.sources
    definitions: list[str] = []
    declared: dict[str, str] = {}
    for client in clients:
        if isinstance(client, DeclaresAgents):
            declared |= client.declared_agents(sources)
        for folder in client.agent_folders:
            definitions += sources.walk(folder, (client.agent_extension,))
    for name, path in declared.items():
        builder.agent(name, paths=[path])
    # Two clients may read the same folder.
    for path in dict.fromkeys(definitions):
        add_agent(builder, path)


def add_agent(builder: CatalogBuilder, path: str, plugin: str = "", folder: str = "") -> None:
    """Add the agent that a file defines. A plugin's has its subfolders of `folder` in its name."""
    parse = parse_toml if path.lower().endswith(".toml") else _header_fields
    fields = builder.sources.facts(path, "agent", parse) or {}
    name = frontmatter.text_of(fields, "name").strip()
    skills = frontmatter.list_of(fields, "skills") if parse is _header_fields else []
    omits = frontmatter.text_of(fields, "omitclaudemd").lower() not in ("", "false")
    if not name and (plugin or path.endswith(".agent.md")):
        name = posixpath.basename(path).removesuffix(".md").removesuffix(".agent")
    if plugin:
        name = ":".join([plugin, *path.removeprefix(folder).split("/")[1:-1], name])
    if name:
        known = builder.agent(name)
        skill_folder = table.find(table.DEFAULT).skill_folders[0]
        if builder.sources.is_home:
            skill_folder = posixpath.basename(skill_folder)
        builder.agent(
            name,
            paths=list(dict.fromkeys([*known.paths, path])),
            follows_workflow=known.follows_workflow or "owned_skills" in fields,
            omits_instructions=known.omits_instructions or omits,
            preloaded=[*known.preloaded, *(f"{skill_folder}/{skill}/SKILL.md" for skill in skills)],
        )


def _header_fields(text: str) -> frontmatter.Fields:
    return frontmatter.parse(text, None)[0]


def command_files(
    sources: Sources, skills: Iterable[str], commands: Iterable[str], extension: str = ".md"
) -> Iterator[tuple[str, str]]:
    """Yield the name and path of each skill and command in these folders."""
    for folder in skills:
        for name in sources.names(folder):
            if sources.watch(f"{folder}/{name}/SKILL.md"):
                yield name, f"{folder}/{name}/SKILL.md"
    for folder in commands:
        for path in sources.walk(folder, (extension,)):
            name = posixpath.splitext(path.removeprefix(f"{folder}/"))[0]
            yield name.replace("/", ":"), path


def _add_commands(builder: CatalogBuilder, clients: list[Client]) -> None:
    for client in clients:
        places = (client.skill_folders, client.command_folders, client.command_extension)
        for name, path in command_files(builder.sources, *places):
            # The first client wins: the skills that we write for the others wrap its commands.
            if name.lower() not in builder.commands:
                add_command(builder, name, path, expands=client.name == table.DEFAULT)


def add_command(builder: CatalogBuilder, name: str, path: str, *, expands: bool) -> None:
    """Add a command or a skill. With `expands`, its client inlines its `@path` references."""
    sources = builder.sources
    written: list[str] = []
    if expands:
        written = sources.peek(path, "inlined", references.inlined) or []
    elif path.lower().endswith(".toml"):
        written = builder.parse_definition(path, "inlined", partial(re.findall, _INLINED_IN_TOML))
    inlined = [references.places(one, sources.root, references.NO_RULES)[0] for one in written]
    # The client itself sends the command's own file, and the files that it inlines.
    builder.commands[name.lower()] = Command(name, path, [path, *inlined], [], expands)
