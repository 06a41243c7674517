"""Collects each framework's items, agents and commands, and turns them into a catalog."""

import os
import re
import time
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from isdlc_cache.base import config
from isdlc_cache.base.errors import IsdlcError, Problem
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import canonical
from isdlc_cache.context import instruction_files, references
from isdlc_cache.context.audience import subagents_of
from isdlc_cache.context.catalog import (
    Agent,
    Catalog,
    Command,
    Explanation,
    Framework,
    Options,
    Refusal,
    merged,
)
from isdlc_cache.context.items import Audience, Item, Section, file_item
from isdlc_cache.context.references import Rules
from isdlc_cache.context.source_files import Installation, Sources, digest

NOBODY = Audience()


class CatalogBuilder:
    """A catalog under construction, which every framework module adds to."""

    def __init__(
        self, layout: Layout, sources: Sources, settings: dict[str, Any], cli: str
    ) -> None:
        self.layout = layout
        self.sources = sources
        self.settings = settings
        self.cli = cli
        self.items: list[Item] = []
        # Files that go only to the agents whose definition or prompt names them.
        self.library: list[str] = []
        self.agents: dict[str, Agent] = {}
        self.commands: dict[str, Command] = {}
        self.phases: list[str] = []
        self.workflows: list[str] = []
        self.advice: list[str] = []
        self.frameworks: list[Framework] = []
        self.nameable: dict[str, list[str]] = {}
        self.rules = Rules([], {}, [], [])
        self.remarks: dict[str, list[Problem]] = {}
        self.lists: dict[str, list[str]] = {}
        self.dropped: dict[str, list[str]] = {}
        self.explanation = Explanation()
        # The installed clients, each with its folders of agents, commands and skills.
        self.clients: dict[str, tuple[str, ...]] = {}
        self.native: dict[str, Sequence[str]] = {}
        self.installations: list[Installation] = []
        # The agents and `/commands` whose framework decides what they read, in lower case.
        self.not_scanned = {"/isdlc", "/discover", "/start"}

    def agent(self, name: str, **changes: Any) -> Agent:
        """Add the agent if it is new, apply `changes` to its fields, and return it."""
        key = canonical(name)
        known = self.agents.get(key) or Agent(name, "", False, [], [], [])
        self.agents[key] = known._replace(**changes)
        return self.agents[key]

    def remark(self, topic: str, problem: Problem) -> None:
        """Record a minor problem, which reports show and hooks do not."""
        self.remarks.setdefault(topic, []).append(problem)

    def leave_to_framework(self, *prefixes: str) -> None:
        """Send nothing for the sentences of the agents and `/commands` whose names start so."""
        names = [*(a.name.lower() for a in self.agents.values()), *(f"/{c}" for c in self.commands)]
        self.not_scanned.update(name for name in names if name.startswith(prefixes))

    def refuse(self, refusal: Refusal) -> None:
        self.explanation.refused.append(refusal)

    def parse_definition(self, path: str, parser: str, parse: Callable[[str], Any]) -> Any:
        """Return what `parse` finds in the instructions of an agent, a command or a skill."""
        found = self.sources.peek(path, parser, lambda text: parse(_instructions_in(path, text)))
        return found or ()

    def places(self, written: str, source: str) -> list[str]:
        """Return the paths that a reference in `source` may mean, the likeliest first."""
        places = references.places(written, self.sources.root, self.rules, source)
        if self.sources.is_home and not written.startswith(("~", "$HOME", "${HOME", "/")):
            places = self._within_installation(written, places)
        is_relative = written.startswith(("./", "../", ".\\", "..\\", "${CLAUDE_SKILL_"))
        return places[::-1] if is_relative or source.endswith("/SKILL.md") else places

    def _within_installation(self, written: str, places: list[str]) -> list[str]:
        """Leave out what a personal or plugin definition may mean to be the project's file."""
        if "CLAUDE_PLUGIN_ROOT" in written or os.path.isabs(written):
            return places[:1]
        top, *beside = places
        is_projects = "/" not in written or os.path.exists(os.path.join(self.layout.root, top))
        found = beside if is_projects else places
        return [p for p in found if "PROJECT_DIR" not in written and self.sources.is_file(p)]

    def send_with(self, section: str, main: str, commands: Iterable[str]) -> None:
        """Set when the main conversation gets the items that a section has so far."""
        added = tuple(commands)
        for position, item in enumerate(self.items):
            if item.section.name == section and item.section.is_listed:
                audience = item.audience._replace(main=main, commands=added)
                self.items[position] = item._replace(audience=audience)

    def document(self, path: str) -> str:
        """Read a file and strip the blank lines around it. Return "" if it cannot be read."""
        text = self.sources.text(path) or ""
        return "" if text.isspace() else text.strip("\n")

    def whole_files(self, section: Section, audience: Audience, paths: Iterable[str]) -> list[Item]:
        """Make an item of each file that has text, under a heading with its path."""
        texts = {path: self.document(path) for path in paths}
        return [file_item(section, audience, path, text) for path, text in texts.items() if text]

    def collect(self, modules: Iterable["FrameworkModule"]) -> None:
        """Add the items of each framework that is installed."""
        for module in modules:
            marker = module.detect(self.sources)
            if marker:
                for item in list(module.collect(self)):
                    self.items.append(item)
                    if module.TITLE:
                        self.explanation.note_section(item.section.name, f"part of {module.TITLE}")
            if marker and module.TITLE:
                self.frameworks.append(Framework(module.TITLE, marker, module.NOTE))

    def finish(self) -> Catalog:
        sources = self.sources
        self._check_priority()
        self.explanation.suggestions = merged(self.explanation.suggestions)
        native = {
            key: instruction_files.loaded(sources, paths, self.items)
            for key, paths in self.native.items()
        }
        self._withhold_hidden(native)
        self.explanation.refused = merged(self.explanation.refused)
        contents = "".join(f"{path}\0{known}" for path, known in sorted(sources.digests.items()))
        return Catalog(
            built_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            source_count=len(sources.digests),
            content_hash=digest(contents)[:8],
            options=Options(*(self.settings[f"cache.{name}"] for name in Options._fields)),
            cli=self.cli,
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
            remarks={topic: list(dict.fromkeys(found)) for topic, found in self.remarks.items()},
            lists=self.lists,
            watched=sources.watched,
        )

    def _withhold_hidden(self, not_sent: dict[str, list[str]]) -> None:
        """Add the files that a client's own ignore file hides to those that it is never sent."""
        paths = sorted({*(item.path for item in self.items if item.path), *self.nameable})
        for client in self.clients:
            for problem in self.sources.door.hidden_from(client, paths):
                self.refuse(Refusal(problem.path, "", [], problem.cause, problem.remedy))
                for key in (client, subagents_of(client)):
                    not_sent.setdefault(key, []).append(problem.path)

    def _check_priority(self) -> None:
        known = {*config.BUILT_IN, *(item.section.name for item in self.items)}
        known.update(extra["name"] for extra in self.settings["cache.extra"])
        for name in self.settings["cache.priority"]:
            if name.upper() not in known:
                cause = f"cache.priority: there is no section '{name}'"
                self.sources.warn(Problem(config.PROJECT_FILE, cause, "Correct the name."))


class Folders(NamedTuple):
    """Gitignore patterns for a framework's own folders, which hold none of the project's code."""

    always: tuple[str, ...] = ()
    # Maps a marker path to an ordinary name, such as `specs/`, that counts only if it exists.
    if_marked: Mapping[str, str] = {}


class FrameworkModule(Protocol):
    """The names that every module in `frameworks/table.py` defines."""

    # `init` announces the framework with its title and note, unless the title is empty.
    TITLE: str
    NOTE: str
    FOLDERS: Folders

    def detect(self, sources: Sources) -> str:
        """Return a path that shows the framework is installed, or "" if it is not."""

    def collect(self, builder: CatalogBuilder) -> Iterable[Item]:
        """Yield the framework's items, and add its agents, phases and rules to the builder."""


def _instructions_in(path: str, text: str) -> str:
    """Return the instructions in a definition, or "" if no hook can reach their reader."""
    if path.lower().endswith(".toml"):
        fields = parse_toml(text)
        return str(fields.get("developer_instructions") or fields.get("prompt") or "")
    # Such a skill runs in a subagent, and its context would go to the main conversation.
    header = text.partition("\n---")[0] if text.startswith("---") else ""
    return "" if re.search(r"(?m)^context: *['\"]?fork\b", header) else text


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise IsdlcError(f"invalid TOML: {error}", remedy="Correct it.") from None


def _rank(item: Item) -> int:
    if item.section.name in config.BUILT_IN:
        return config.BUILT_IN.index(item.section.name)
    return len(config.BUILT_IN)
