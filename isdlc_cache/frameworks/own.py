"""What any project may have: agents, commands, a constitution and external skills."""

import posixpath
from collections.abc import Iterator

from isdlc_cache import config
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client, DeclaresAgents
from isdlc_cache.context import references
from isdlc_cache.context.builder import CatalogBuilder, Folders
from isdlc_cache.context.catalog import Command
from isdlc_cache.context.items import ALL, AT_START, Audience, Item, Section, new_item
from isdlc_cache.context.sources import Sources
from isdlc_cache.errors import IsdlcError, Problem
from isdlc_cache.formats import frontmatter, sections
from isdlc_cache.frameworks import external_skills
from isdlc_cache.project import paths

TITLE = NOTE = ""
FOLDERS = Folders(always=(".isdlc/", "session-context/"))
CONSTITUTION = Section(sections.CONSTITUTION)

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
        return path
    cause = f"cache.constitution names {written}, which does not exist"
    builder.sources.warn(Problem(config.PROJECT_FILE, cause, "Correct the path."))
    return ""


def _add_agents(builder: CatalogBuilder, clients: list[Client]) -> None:
    sources = builder.sources
    skill_folder = table.find(table.DEFAULT).skill_folders[0]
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
        read = _read_toml_agent if path.lower().endswith(".toml") else _read_agent
        name, is_isdlc, skills = sources.facts(path, "agent", read) or ("", False, [])
        if not name and path.endswith(".agent.md"):
            name = posixpath.basename(path).removesuffix(".agent.md")
        if name:
            known = builder.agent(name)
            builder.agent(
                name,
                paths=list(dict.fromkeys([*known.paths, path])),
                follows_workflow=known.follows_workflow or is_isdlc,
                preloaded=[f"{skill_folder}/{skill}/SKILL.md" for skill in skills],
            )


def _read_agent(text: str) -> tuple[str, bool, list[str]]:
    """Return the agent's name, whether it is one of iSDLC's, and its preloaded skills."""
    fields = frontmatter.parse(text, None)[0]
    name = frontmatter.text_of(fields, "name").strip()
    return name, "owned_skills" in fields, frontmatter.list_of(fields, "skills")


def _read_toml_agent(text: str) -> tuple[str, bool, list[str]]:
    # Few projects have such agents, and every rebuild would pay for this import.
    import tomllib

    try:
        return str(tomllib.loads(text).get("name", "")), False, []
    except (ValueError, RecursionError) as error:
        raise IsdlcError(f"invalid TOML: {error}", remedy="Correct it.") from None


def _command_files(sources: Sources, client: Client) -> Iterator[tuple[str, str]]:
    """Yield the name and path of each skill and command that a user of the client can invoke."""
    for folder in client.skill_folders:
        for name in sources.names(folder):
            if sources.watch(f"{folder}/{name}/SKILL.md"):
                yield name, f"{folder}/{name}/SKILL.md"
    for folder in client.command_folders:
        for path in sources.walk(folder):
            name = posixpath.splitext(path.removeprefix(f"{folder}/"))[0]
            yield name.replace("/", ":"), path


def _add_commands(builder: CatalogBuilder, clients: list[Client]) -> None:
    sources = builder.sources
    paths: dict[str, str] = {}
    for client in clients:
        for name, path in _command_files(sources, client):
            # The first client wins: the skills that we write for the others wrap its commands.
            paths.setdefault(name, path)
    for name, path in paths.items():
        written = sources.peek(path, "inlined", references.inlined) or []
        inlined = [references.places(one, sources.root, references.NO_RULES)[0] for one in written]
        # The client itself sends the command's own file, and the files that it inlines.
        builder.commands.setdefault(name.lower(), Command(name, path, [path, *inlined], []))
