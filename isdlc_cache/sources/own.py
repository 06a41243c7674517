"""The user's own agents, commands and constitution: the project's, and those of the home folder."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import partial

from isdlc_cache.base import config, frontmatter, paths
from isdlc_cache.base.errors import Problem
from isdlc_cache.clients import table
from isdlc_cache.clients.base import DeclaresAgents
from isdlc_cache.context import references
from isdlc_cache.context.catalog import SlashCommand
from isdlc_cache.context.door import Origin
from isdlc_cache.context.items import ALL, AT_START, Audience, Item, Section, file_item, new_item
from isdlc_cache.context.source_files import Installation, Sources
from isdlc_cache.sources import required_files, required_reading
from isdlc_cache.sources.builder import CatalogBuilder, parse_toml
from isdlc_cache.sources.frameworks import gsd

_INLINED_IN_TOML = r"(?:@\{|!\{cat )([^{}\n]+)\}"
_OTHER_CONSTITUTIONS = (
    *("CONSTITUTION.md", "constitution.md", "Constitution.md"),
    *("docs/CONSTITUTION.md", "docs/constitution.md", "memory/constitution.md"),
)


def add_project(builder: CatalogBuilder) -> None:
    sources, layout = builder.sources, builder.layout
    builder.rules.withheld.extend(["session-context", layout.state, ".isdlc/local", paths.CACHE])
    for client in map(table.find, table.CLIENTS):
        if isinstance(client, DeclaresAgents):
            for name, path in client.declared_agents(sources).items():
                builder.agent(name, paths=list(dict.fromkeys([*builder.agent(name).paths, path])))
        for folder in client.agent_folders:
            for path in sources.walk(folder, (client.agent_extension,)):
                _add_agent(builder, path)
        folders = (client.skill_folders, client.command_folders)
        for name, path in _command_files(sources, *folders, client.command_extension):
            # The first client wins: the skills that we write for the others wrap its commands.
            if name.lower() not in builder.commands:
                _add_command(builder, name, path, expands=client.name == table.DEFAULT)
    builder.explanation.note_section(config.CONSTITUTION, "the project's constitution")
    if path := _shared_constitution(builder):
        builder.items += _constitution(builder, path, "constitution")
    if layout.member and (path := sources.locate(layout.manifest_folders, "constitution.md") or ""):
        builder.items += _constitution(builder, path, f"constitution of {layout.member}")


def _shared_constitution(builder: CatalogBuilder) -> str:
    sources = builder.sources
    if written := builder.settings["cache.constitution"].strip():
        path = references.places(written, sources.root, references.NO_RULES)[0]
        if sources.watch(path):
            sources.origins[path] = Origin.NAMED
            return path
        cause = f"cache.constitution names {written}, which does not exist"
        sources.warn(Problem(config.PROJECT_FILE, cause, "Correct the path."))
    usual = sources.locate(paths.SHARED_FOLDERS, "constitution.md")
    return usual or sources.first(*map(sources.as_saved, _OTHER_CONSTITUTIONS))


def _constitution(builder: CatalogBuilder, path: str, label: str) -> Iterator[Item]:
    builder.sources.origins.setdefault(path, Origin.OWN)
    if text := builder.document(path):
        section, audience = Section(config.CONSTITUTION), Audience(main=AT_START, agents=(ALL,))
        yield new_item(section, audience, label, text, path=path, is_whole=True)


def _add_agent(builder: CatalogBuilder, path: str, plugin: str = "", folder: str = "") -> None:
    """Add the agent that a file defines. A plugin's has its subfolders of `folder` in its name."""
    sources, preloaded = builder.sources, []
    if path.lower().endswith(".toml"):
        fields = sources.facts(path, "agent", parse_toml) or {}
    else:
        fields = sources.facts(path, "agent", lambda text: frontmatter.parse(text, None)[0]) or {}
        skills = "skills" if sources.is_home else ".claude/skills"
        preloaded = [f"{skills}/{one}/SKILL.md" for one in frontmatter.list_of(fields, "skills")]
    name = frontmatter.text_of(fields, "name").strip()
    if not name and (plugin or path.endswith(".agent.md")):
        name = posixpath.basename(path).removesuffix(".md").removesuffix(".agent")
    if plugin:
        name = ":".join([plugin, *path.removeprefix(folder).split("/")[1:-1], name])
    if name:
        known = builder.agent(name)
        omits = frontmatter.text_of(fields, "omitclaudemd").lower() not in ("", "false")
        builder.agent(
            name,
            paths=list(dict.fromkeys([*known.paths, path])),
            follows_workflow=known.follows_workflow or "owned_skills" in fields,
            omits_instructions=known.omits_instructions or omits,
            preloaded=list(dict.fromkeys([*known.preloaded, *preloaded])),
        )


def _command_files(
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


def _add_command(builder: CatalogBuilder, name: str, path: str, *, expands: bool) -> None:
    """Add a command or a skill. With `expands`, its client inlines its `@path` references."""
    sources = builder.sources
    written: list[str] = []
    if expands:
        written = sources.peek(path, "inlined", references.inlined) or []
    elif path.lower().endswith(".toml"):
        written = builder.parse_definition(path, "inlined", partial(re.findall, _INLINED_IN_TOML))
    inlined = [references.places(one, sources.root, references.NO_RULES)[0] for one in written]
    # The client itself sends the command's own file, and the files that it inlines.
    builder.commands[name.lower()] = SlashCommand(name, path, [path, *inlined], [], expands)


def add_installation(project: CatalogBuilder, installation: Installation) -> None:
    """Add the personal agents and commands with any global GSD, or those of a plugin.

    Each installation is built like a project of its own, so its references resolve only within it.
    """
    folder = os.path.realpath(installation.folder)
    sources = Sources(folder, project.sources.door.within(folder, is_home=True))
    sources.digests = project.sources.digests
    inner = CatalogBuilder(project.layout, sources, project.settings)
    for place in installation.agents:
        for path in [place] if sources.is_file(place) else sources.walk(place, (".md", ".toml")):
            _add_agent(inner, path, installation.plugin, place)
    for name, path in _command_files(sources, installation.skills, installation.commands):
        name = f"{installation.plugin}:{name}".lstrip(":")
        if name.lower() not in project.commands:
            _add_command(inner, name, path, expands=True)
    # The project's own definition wins, and so does its own GSD, which has set the anchors.
    for name, agent in project.agents.items():
        if agent.paths:
            inner.agents.pop(name, None)
    if not project.rules.anchors:
        inner.add_framework(gsd.GSD)
    required_files.add(inner)
    required_reading.add(inner)
    _merge(inner, project)


def _merge(inner: CatalogBuilder, project: CatalogBuilder) -> None:
    """Add what an installation has to the project's builder, with full paths."""

    def full(path: str) -> str:
        return path and inner.sources.full(path).replace(os.sep, "/")

    for agent in inner.agents.values():
        for field in ("paths", "preloaded", "pointers"):
            project.agent(agent.name, **{field: list(map(full, getattr(agent, field)))})
    for name, command in inner.commands.items():
        inlined = list(map(full, command.inlined))
        project.commands[name] = command._replace(path=full(command.path), inlined=inlined)
    for path, required in inner.nameable.items():
        project.nameable[full(path)] = list(map(full, required))
    for name, folder in inner.rules.anchors.items():
        project.rules.anchors[name] = full(folder)
    project.rules.reading_lists.extend(inner.rules.reading_lists)
    # A fault in the home folder is not the project's, so no session start reports it.
    for problem in inner.sources.problems:
        project.remark(problem._replace(path=full(problem.path)))
    for refusal in inner.explanation.refused:
        refusal = refusal._replace(path=full(refusal.path), source=full(refusal.source))
        project.explanation.refused.append(refusal)
    for item in inner.items:
        if item.path:
            item = file_item(item.section, item.audience, full(item.path), item.body)
        project.items.append(item)
        for name in (*item.audience.agents, *(f"/{one}" for one in item.audience.commands)):
            project.explanation.note(name, item.path, "it is required, in your home folder")
