"""Gives each agent the files that its definition requires, and those that they require in turn."""

import os
import stat
from functools import partial

from isdlc_cache.context import references
from isdlc_cache.context.builder import CatalogBuilder
from isdlc_cache.context.items import REQUIRED_READING, Audience, Item
from isdlc_cache.context.references import Reference
from isdlc_cache.context.sources import digest
from isdlc_cache.errors import Problem
from isdlc_cache.formats.text import canonical

MAX_DEPTH = 5
MISSING = "mentions"


def apply(builder: CatalogBuilder) -> None:
    """Add the required files as items, and record which files a prompt may require."""
    resolver = _Resolver(builder)
    recipients: dict[str, list[str]] = {}
    for agent in list(builder.agents.values()):
        required: dict[str, None] = {}
        for definition in agent.paths:
            resolver.follow([definition], required)
        for path in required:
            recipients.setdefault(path, []).append(canonical(agent.name))
        passing = (path for definition in agent.paths for path in resolver.passing(definition))
        if pointers := [path for path in dict.fromkeys(passing) if path not in required]:
            builder.agent(agent.name, pointers=pointers)
    for path, agents in recipients.items():
        builder.items += resolver.items_for(path, Audience(agents=tuple(agents)))
    builder.nameable = resolver.nameable()


class _Resolver:
    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._sources = builder.sources
        # Every file that a reference can match, with its item if it already has one.
        self._known: dict[str, Item | None] = dict.fromkeys(builder.library)
        for item in reversed(builder.items):
            if item.is_whole:
                self._known[item.path] = item
        self._required: dict[str, list[str]] = {}
        self._parser_of_definitions = f"mentions {digest(repr(builder.rules.reading_lists))}"

    def follow(self, chain: list[str], found: dict[str, None]) -> None:
        """Add to `found` the files that the last file of `chain` requires, recursively."""
        for path in self._required_by(chain[-1]):
            if path in chain:
                cause = f"its mention of {path} loops, so that file is sent once"
                self._sources.warn(Problem(chain[-1], cause, "Remove one of the mentions."))
            elif len(chain) > MAX_DEPTH:
                cause = f"{path} is over {MAX_DEPTH} mentions away from {chain[0]}, and is not sent"
                self._sources.warn(Problem(chain[-1], cause, "Name it in the agent's own file."))
            elif path not in found:
                found[path] = None
                self.follow([*chain, path], found)

    def passing(self, source: str) -> list[str]:
        """Return the files that `source` refers to without requiring them."""
        paths = []
        for reference in self._references(source):
            if not reference.is_required and reference.is_certain:
                place = self._locate(reference, source)
                if place and not os.path.isabs(place) and not self._sources.refusal(place):
                    paths.append(place)
        return paths

    def items_for(self, path: str, audience: Audience) -> list[Item]:
        if item := self._known[path]:
            # The copy has the original's key, so nobody gets both.
            return [item._replace(audience=audience)]
        return self._builder.whole_files(REQUIRED_READING, audience, [path])

    def nameable(self) -> dict[str, list[str]]:
        """Return the files that a prompt may require, each with those that it requires."""
        allowed = {path for path in self._known if not self._sources.refusal(path)}
        found: dict[str, list[str]] = {}
        for path in sorted(allowed):
            found[path] = []
            # References in an item, such as a persona, are followed only from a definition.
            for reference in () if self._known[path] else self._references(path):
                places = self._places(reference, path) if reference.is_required else []
                found[path] += [place for place in places if place in allowed][:1]
        return found

    def _references(self, source: str) -> list[Reference]:
        parser, rules = self._parser_of_definitions, self._builder.rules
        if source in self._known:
            # A reading list counts only in a definition. In any other file it is a template.
            parser, rules = "mentions", references.NO_RULES
        rows = self._sources.facts(source, parser, partial(references.find, rules=rules))
        return [Reference(*row) for row in rows or ()]

    def _required_by(self, source: str) -> list[str]:
        if source not in self._required:
            paths = []
            for reference in self._references(source):
                if reference.is_required:
                    paths += self._resolve(reference, source)
            self._required[source] = list(dict.fromkeys(paths))
        return self._required[source]

    def _resolve(self, reference: Reference, source: str) -> list[str]:
        for place in self._places(reference, source):
            if matches := references.among(place, self._known, self._builder.rules):
                return [path for path in matches if self._is_allowed(path, source)]
        place = self._locate(reference, source)
        if not place or not self._is_allowed(place, source, is_new=True):
            return []
        self._known[place] = None
        return [place]

    def _locate(self, reference: Reference, source: str) -> str:
        """Return the file that a reference names, or "" if it is missing or withheld."""
        places = self._places(reference, source)
        if references.is_withheld(places[0], self._builder.rules):
            return ""
        for place in map(self._sources.as_saved, places):
            is_file = stat.S_ISREG(self._sources.watch(place))
            if is_file and not references.is_withheld(place, self._builder.rules):
                return place
        if reference.is_required and stat.S_ISDIR(self._sources.watch(places[0])):
            cause = f"it names {reference.written}, which is a folder, so nothing is sent for it"
            self._builder.remark(MISSING, Problem(source, cause, "Name its files, one a line."))
        elif reference.is_certain:
            cause = f"it names {reference.written}, which does not exist"
            problem = Problem(source, cause, "Restore the file, or correct the mention.")
            self._builder.remark(MISSING, problem)
            if reference.is_required:
                self._sources.warn(problem)
        return ""

    def _places(self, reference: Reference, source: str) -> list[str]:
        return references.places(reference.written, self._sources.root, self._builder.rules, source)

    def _is_allowed(self, path: str, source: str, *, is_new: bool = False) -> bool:
        reason = self._sources.refusal(path)
        if is_new and not reason and self._sources.is_ignored(path):
            reason = "git ignores it, so it may be a secret"
        if reason:
            remedy = "Remove the mention, or name a file that may be shared."
            if os.path.isabs(path):
                remedy = (
                    "To allow it, add its folder to cache.trusted_folders in your own settings."
                )
            self._sources.warn(Problem(source, f"{path} is not sent: {reason}", remedy))
        return not reason
