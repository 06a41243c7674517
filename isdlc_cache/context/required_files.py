"""Gives each agent the files that its definition requires, and those that they require in turn."""

import os
import stat
from functools import partial

from isdlc_cache.context import references
from isdlc_cache.context.builder import Draft
from isdlc_cache.context.items import REQUIRED_READING, Audience, Item
from isdlc_cache.context.references import Mention
from isdlc_cache.context.sources import digest
from isdlc_cache.errors import Problem
from isdlc_cache.formats.text import canonical

MAX_DEPTH = 5
MISSING = "mentions"


def apply(draft: Draft) -> None:
    """Add the required files as items, and record which files a prompt may require."""
    resolver = _Resolver(draft)
    readers: dict[str, list[str]] = {}
    for agent in list(draft.agents.values()):
        mandated: dict[str, None] = {}
        for definition in agent.paths:
            resolver.follow([definition], mandated)
        for path in mandated:
            readers.setdefault(path, []).append(canonical(agent.name))
        passing = (path for definition in agent.paths for path in resolver.passing(definition))
        if pointers := [path for path in dict.fromkeys(passing) if path not in mandated]:
            draft.agent(agent.name, pointers=pointers)
    for path, agents in readers.items():
        draft.items += resolver.items_for(path, Audience(agents=tuple(agents)))
    draft.nameable = resolver.nameable()


class _Resolver:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._sources = draft.sources
        # Every file that a reference can match, with its item if it already has one.
        self._known: dict[str, Item | None] = dict.fromkeys(draft.library)
        for item in reversed(draft.items):
            if item.is_whole:
                self._known[item.path] = item
        self._mandated: dict[str, list[str]] = {}
        self._parser_of_definitions = f"mentions {digest(repr(draft.rules.reading_lists))}"

    def follow(self, chain: list[str], found: dict[str, None]) -> None:
        """Add to `found` the files that the last file of `chain` requires, recursively."""
        for path in self._mandates_of(chain[-1]):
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
        for mention in self._mentions(source):
            if not mention.is_mandated and mention.is_certain:
                place = self._locate(mention, source)
                if place and not os.path.isabs(place) and not self._sources.refusal(place):
                    paths.append(place)
        return paths

    def items_for(self, path: str, audience: Audience) -> list[Item]:
        if item := self._known[path]:
            # The copy has the original's key, so nobody gets both.
            return [item._replace(audience=audience)]
        return self._draft.whole_files(REQUIRED_READING, audience, [path])

    def nameable(self) -> dict[str, list[str]]:
        """Return the files that a prompt may require, each with those that it requires."""
        allowed = {path for path in self._known if not self._sources.refusal(path)}
        found: dict[str, list[str]] = {}
        for path in sorted(allowed):
            found[path] = []
            # References in an item, such as a persona, are followed only from a definition.
            for mention in () if self._known[path] else self._mentions(path):
                places = self._places(mention, path) if mention.is_mandated else []
                found[path] += [place for place in places if place in allowed][:1]
        return found

    def _mentions(self, source: str) -> list[Mention]:
        parser, rules = self._parser_of_definitions, self._draft.rules
        if source in self._known:
            # A reading list counts only in a definition. In any other file it is a template.
            parser, rules = "mentions", references.NO_RULES
        rows = self._sources.facts(source, parser, partial(references.find, rules=rules))
        return [Mention(*row) for row in rows or ()]

    def _mandates_of(self, source: str) -> list[str]:
        if source not in self._mandated:
            paths = []
            for mention in self._mentions(source):
                if mention.is_mandated:
                    paths += self._resolve(mention, source)
            self._mandated[source] = list(dict.fromkeys(paths))
        return self._mandated[source]

    def _resolve(self, mention: Mention, source: str) -> list[str]:
        for place in self._places(mention, source):
            if matches := references.among(place, self._known, self._draft.rules):
                return [path for path in matches if self._is_allowed(path, source)]
        place = self._locate(mention, source)
        if not place or not self._is_allowed(place, source, is_new=True):
            return []
        self._known[place] = None
        return [place]

    def _locate(self, mention: Mention, source: str) -> str:
        """Return the file that a reference names, or "" if it is missing or withheld."""
        places = self._places(mention, source)
        if references.is_withheld(places[0], self._draft.rules):
            return ""
        for place in places:
            is_file = stat.S_ISREG(self._sources.watch(place))
            if is_file and not references.is_withheld(place, self._draft.rules):
                return place
        if mention.is_mandated and stat.S_ISDIR(self._sources.watch(places[0])):
            cause = f"it names {mention.written}, which is a folder, so nothing is sent for it"
            self._draft.remark(MISSING, Problem(source, cause, "Name its files, one a line."))
        elif mention.is_certain:
            cause = f"it names {mention.written}, which does not exist"
            problem = Problem(source, cause, "Restore the file, or correct the mention.")
            self._draft.remark(MISSING, problem)
            if mention.is_mandated:
                self._sources.warn(problem)
        return ""

    def _places(self, mention: Mention, source: str) -> list[str]:
        return references.places(mention.written, self._sources.root, self._draft.rules, source)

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
