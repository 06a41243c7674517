"""Collects items, agents and commands from every source, and turns them into a catalog."""

import os
import re
import time
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from isdlc_cache.base import config, globs
from isdlc_cache.base.errors import IsdlcError, Problem, from_os_error
from isdlc_cache.base.paths import CACHE, OWN_COMMANDS, Layout
from isdlc_cache.base.text import canonical
from isdlc_cache.context import catalog, instruction_files, items, references
from isdlc_cache.context.audience import subagents_of
from isdlc_cache.context.catalog import MAIN, Agent, CacheSettings, Catalog, Refusal, SlashCommand
from isdlc_cache.context.items import ADDED, ALWAYS, REQUIRED_READING, Audience, Item, Section
from isdlc_cache.context.source_files import Installation, Sources, digest

# These change with every build, as `.isdlc` does, so they can be neither watched nor sent.
_OURS = (".isdlc/local", CACHE)


class Profile(NamedTuple):
    """What isdlc knows about one framework. `init` announces it with its title and note."""

    title: str
    note: str
    # Returns a path that shows that the framework is installed, or "".
    detect: Callable[[Sources], str]
    # Yields its items, and may add agents, phases and rules to the builder.
    collect: Callable[["CatalogBuilder"], Iterable[Item]] = lambda builder: ()
    # Its files and folders that are never sent: they change, or it loads them by itself.
    withheld: tuple[str, ...] = ()
    # How the names of the agents and `/commands` begin whose sentences are no required reading.
    not_scanned: tuple[str, ...] = ()


class CatalogBuilder:
    """A catalog under construction. Most attributes become the `Catalog` field of that name."""

    def __init__(self, layout: Layout, sources: Sources, settings: dict[str, Any]) -> None:
        self.layout = layout
        self.sources = sources
        self.settings = settings
        self.items: list[Item] = []
        self.agents: dict[str, Agent] = {}
        self.commands: dict[str, SlashCommand] = {}
        self.phases: list[str] = []
        self.workflows: list[str] = []
        self.advice: list[str] = []
        self.frameworks: list[catalog.Framework] = []
        self.nameable: dict[str, list[str]] = {}
        self.native: dict[str, Sequence[str]] = {}
        self.rules = references.Rules([], {}, [], [])
        self.remarks: dict[str, list[Problem]] = {}
        self.lists: dict[str, list[str]] = {}
        self.dropped: dict[str, list[str]] = {}
        self.explanation = catalog.Explanation()
        # Files that go only to the agents whose definition or prompt names them.
        self.library: list[str] = []
        # The installed clients, each with its folders of agents, commands and skills.
        self.clients: dict[str, tuple[str, ...]] = {}
        self.installations: list[Installation] = []
        # The agents and `/commands` whose framework decides what they read, in lower case.
        self.not_scanned = {f"/{name}" for name in OWN_COMMANDS}

    def agent(self, name: str, **changes: Any) -> Agent:
        """Add the agent if it is new, apply `changes` to its fields, and return it."""
        key = canonical(name)
        known = self.agents.get(key) or Agent(name, "", False, [], [], [])
        self.agents[key] = known._replace(**changes)
        return self.agents[key]

    def definitions(self) -> dict[str, list[str]]:
        """Return the files that define each agent and `/command`, but those of the home folder."""
        found = {agent.name: agent.paths for agent in self.agents.values()}
        for command in self.commands.values():
            found[f"/{command.name}"] = [command.path]
        return {name: paths for name, paths in found.items() if not any(map(os.path.isabs, paths))}

    def commands_like(self, pattern: str) -> tuple[str, ...]:
        return tuple(filter(re.compile(pattern).match, self.commands))

    def known_paths(self) -> set[str]:
        """Return the files that may be sent to anyone."""
        return {item.path for item in self.items if item.path} | self.nameable.keys()

    def whole_items(self) -> dict[str, Item]:
        """Return, by path, the first item that holds each whole file."""
        return {item.path: item for item in reversed(self.items) if item.is_whole}

    def remark(self, problem: Problem, topic: str = "sources") -> None:
        """Record a minor problem, which hooks do not show. Only `doctor` shows other topics."""
        if problem not in self.remarks.setdefault(topic, []):
            self.remarks[topic].append(problem)

    def refuse(self, problem: Problem, source: str = "", *recipients: str) -> None:
        """Record a file that is not sent, and the definition that asked for it."""
        refusal = Refusal(problem.path, source, list(recipients), problem.cause, problem.remedy)
        self.explanation.refused.append(refusal)

    def parse_definition(self, path: str, parser: str, parse: Callable[[str], Any]) -> Any:
        """Return what `parse` finds in the instructions of an agent, a command or a skill."""
        return self.sources.peek(path, parser, lambda text: parse(_instructions(path, text))) or ()

    def places(self, written: str, source: str) -> list[str]:
        """Return the paths that a reference in `source` may mean, the likeliest first."""
        places = references.places(written, self.sources.root, self.rules, source)
        # A personal or plugin definition may well mean a file of the project, which is not its own.
        if self.sources.is_home and not written.startswith(("~", "$HOME", "${HOME", "/")):
            if "CLAUDE_PLUGIN_ROOT" in written or os.path.isabs(written):
                return places[:1]
            if "/" not in written or os.path.exists(os.path.join(self.layout.root, places[0])):
                del places[0]
            places = [p for p in places if "PROJECT_DIR" not in written and self.sources.is_file(p)]
        is_relative = written.startswith(("./", "../", ".\\", "..\\", "${CLAUDE_SKILL_"))
        return places[::-1] if is_relative or source.endswith("/SKILL.md") else places

    def expand(self, pattern: str) -> list[str]:
        """Return the files that a glob matches, and watch what it visits. Warn if it fails."""
        try:
            found = globs.expand(self.sources.root, pattern, self._watch_unless_ours)
        except (OSError, IsdlcError) as error:
            self.sources.warn(error if isinstance(error, IsdlcError) else from_os_error(error))
            return []
        return [path for path in found if not path.startswith(_OURS)]

    def _watch_unless_ours(self, path: str) -> None:
        if path != ".isdlc" and not path.startswith(_OURS):
            self.sources.watch(path)

    def document(self, path: str) -> str:
        """Read a file and strip the blank lines around it. Return "" if it cannot be read."""
        text = self.sources.text(path) or ""
        return "" if text.isspace() else text.strip("\n")

    def whole_files(self, section: Section, audience: Audience, paths: Iterable[str]) -> list[Item]:
        """Make an item of each file that has text, under a heading with its path."""
        texts = {path: self.document(path) for path in paths}
        return [items.file_item(section, audience, p, text) for p, text in texts.items() if text]

    def require(self, readers: Mapping[str, list[str]], reason: str) -> None:
        """Send each file to its readers: `main`, agents and `/commands`."""
        whole = self.whole_items()
        for path, names in readers.items():
            commands = tuple(name[1:].lower() for name in names if name.startswith("/"))
            agents = tuple(canonical(name) for name in names if name != MAIN and name[0] != "/")
            audience = Audience(ALWAYS if MAIN in names else "", commands, agents)
            if item := whole.get(path):
                # The copy has the same key, so nobody gets both.
                section = REQUIRED_READING if item.section.name == ADDED else item.section
                self.items.append(item._replace(section=section, audience=audience))
            else:
                self.items += self.whole_files(REQUIRED_READING, audience, [path])
            for name in names:
                self.explanation.note(name, path, reason)

    def add_framework(self, profile: Profile) -> None:
        """Add the framework's items, if it is installed."""
        marker = profile.detect(self.sources)
        if not marker:
            return
        self.frameworks.append(catalog.Framework(profile.title, marker, profile.note))
        self.rules.withheld.extend(profile.withheld)
        for name in map(str.lower, self.definitions()):
            if name.startswith(profile.not_scanned):
                self.not_scanned.add(name)
        for item in list(profile.collect(self)):
            self.items.append(item)
            self.explanation.note_section(item.section.name, f"part of {profile.title}")

    def finish(self) -> Catalog:
        sources = self.sources
        native = self._never_sent()
        for problem in sources.refused.values():
            self.refuse(problem)
        self.explanation.suggestions = catalog.merged(self.explanation.suggestions)
        self.explanation.refused = catalog.merged(self.explanation.refused)
        options = [self.settings[f"cache.{name}"] for name in CacheSettings._fields]
        return Catalog(
            built_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            source_count=len(sources.digests),
            content_hash=digest(repr(sorted(sources.digests.items())))[:8],
            options=CacheSettings(*options),
            items=sorted(instruction_files.keyed_by_text(self.items), key=_rank),
            agents=self.agents,
            commands=self.commands,
            phases=self.phases,
            workflows=self.workflows,
            frameworks=self.frameworks,
            advice=self.advice,
            rules=self.rules,
            nameable=self.nameable,
            native=native,
            dropped=self.dropped,
            unreadable=list(sources.unreadable),
            problems=list(sources.problems),
            remarks=self.remarks,
            lists=self.lists,
            watched=sources.watched,
        )

    def _never_sent(self) -> dict[str, list[str]]:
        """List the files that each client loads by itself, or that its own ignore file hides."""
        found = {}
        for key, loaded in self.native.items():
            found[key] = instruction_files.loaded(self.sources, loaded, self.items)
        for client in self.clients:
            for problem in self.sources.door.hidden_from(client, sorted(self.known_paths())):
                self.refuse(problem)
                for key in (client, subagents_of(client)):
                    found.setdefault(key, []).append(problem.path)
        return found


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise IsdlcError(f"invalid TOML: {error}", remedy="Correct it.") from None


def _instructions(path: str, text: str) -> str:
    """Return the instructions in a definition, or "" if no hook can reach their reader."""
    if path.lower().endswith(".toml"):
        fields = parse_toml(text)
        return str(fields.get("developer_instructions") or fields.get("prompt") or "")
    # Such a skill runs in a subagent, and its context would go to the main conversation.
    if text.startswith("---") and re.search(r"(?m)^context: *['\"]?fork\b", text.split("\n---")[0]):
        return ""
    return text


def _rank(item: Item) -> int:
    """Put the built-in sections first, in their order."""
    return (*config.BUILT_IN, item.section.name).index(item.section.name)
