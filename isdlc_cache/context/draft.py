"""A catalog in the making, which each profile adds to."""

from collections.abc import Iterable
from typing import Any

from isdlc_cache.context.agent_names import canonical
from isdlc_cache.context.catalog import Agent, Command
from isdlc_cache.context.items import Audience, Item, Section, file_item
from isdlc_cache.context.references import Rules
from isdlc_cache.context.sources import Sources
from isdlc_cache.errors import Problem
from isdlc_cache.project.paths import Layout

NOBODY = Audience()


class Draft:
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
        self.rules = Rules([], {}, [], [])
        self.remarks: dict[str, list[Problem]] = {}
        self.lists: dict[str, list[str]] = {}

    def agent(self, name: str, **changes: Any) -> Agent:
        """The agent of that name, added if it is new, with these fields changed."""
        key = canonical(name)
        known = self.agents.get(key) or Agent(name, "", False, [], [], [])
        self.agents[key] = known._replace(**changes)
        return self.agents[key]

    def remark(self, topic: str, problem: Problem) -> None:
        self.remarks.setdefault(topic, []).append(problem)

    def send_with(self, section: str, main: str, commands: Iterable[str]) -> None:
        """Say when the main conversation needs the items that a section has so far."""
        added = tuple(commands)
        for position, item in enumerate(self.items):
            if item.section.name == section and item.section.is_listed:
                audience = item.audience._replace(main=main, commands=added)
                self.items[position] = item._replace(audience=audience)

    def document(self, path: str) -> str:
        """A file's text without blank lines around it. Empty if it cannot be read."""
        text = self.sources.text(path) or ""
        return "" if text.isspace() else text.strip("\n")

    def whole_files(self, section: Section, audience: Audience, paths: Iterable[str]) -> list[Item]:
        """One item for each file that has text, under a heading with its path."""
        texts = {path: self.document(path) for path in paths}
        return [file_item(section, audience, path, text) for path, text in texts.items() if text]
