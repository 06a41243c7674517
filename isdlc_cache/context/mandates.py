"""Gives each agent the files that its definition mandates, and those that they mandate in turn."""

import os
import stat

from isdlc_cache.agent_names import canonical
from isdlc_cache.context import mentions
from isdlc_cache.context.draft import REQUIRED_READING, Draft
from isdlc_cache.context.items import Audience, Item
from isdlc_cache.context.mentions import Mention
from isdlc_cache.context.sources import digest
from isdlc_cache.errors import Problem

MAX_DEPTH = 5
MISSING = "mentions"


def apply(draft: Draft) -> dict[str, list[str]]:
    """Adds the items. Returns the files that a prompt may name, each with its own mandates."""
    resolver = _Resolver(draft)
    readers: dict[str, list[str]] = {}
    for agent in list(draft.agents.values()):
        mandated: dict[str, None] = {}
        for definition in agent.paths:
            resolver.follow([definition], mandated)
        for path in mandated:
            readers.setdefault(path, []).append(canonical(agent.name))
        passing = (path for definition in agent.paths for path in resolver.passing(definition))
        draft.agent(agent.name, pointers=[p for p in dict.fromkeys(passing) if p not in mandated])
    for path, agents in readers.items():
        resolver.send(path, Audience(agents=tuple(agents)))
    return resolver.nameable()


class _Resolver:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._sources = draft.sources
        # Where each whole file stands among the items.
        self._known: dict[str, int] = {}
        for position, item in enumerate(draft.items):
            if item.is_whole:
                self._known.setdefault(item.path, position)
        self._mandated: dict[str, list[str]] = {}
        self._parser = f"mentions {digest(repr(draft.rules.reading_lists))}"

    def follow(self, chain: list[str], found: dict[str, None]) -> None:
        """Add to `found` what the last file of `chain` mandates, and so on."""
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
        paths = []
        for mention in self._mentions(source):
            if not mention.is_mandated and mention.is_certain:
                place = self._locate(mention, source)
                if place and not os.path.isabs(place) and not self._sources.refusal(place):
                    paths.append(place)
        return paths

    def send(self, path: str, audience: Audience) -> None:
        item = self._draft.items[self._known[path]]
        if item.section == REQUIRED_READING:
            self._draft.items[self._known[path]] = item._replace(audience=audience)
        else:
            # It has another audience and keeps it. The shared key sends only one of the two.
            self._draft.items.append(item._replace(audience=audience))

    def nameable(self) -> dict[str, list[str]]:
        allowed = dict.fromkeys(path for path in self._known if not self._sources.refusal(path))
        return {path: self._nested(path, allowed) for path in allowed}

    def _nested(self, path: str, allowed: dict[str, None]) -> list[str]:
        item: Item = self._draft.items[self._known[path]]
        if item.section != REQUIRED_READING:
            return []
        found = []
        for mention in self._mentions(path):
            places = self._places(mention, path) if mention.is_mandated else []
            found += [place for place in places if place in allowed][:1]
        return found

    def _mentions(self, source: str) -> list[Mention]:
        # A reading list speaks to an agent. In a file that it was given, it is only a template.
        if source in self._known:
            rules = self._draft.rules._replace(reading_lists=[])
            return mentions.find(self._draft.items[self._known[source]].body, rules)
        rules = self._draft.rules
        rows = self._sources.facts(source, self._parser, lambda text: mentions.find(text, rules))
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
            if matches := mentions.among(place, self._known, self._draft.rules):
                return [path for path in matches if self._is_allowed(path, source)]
        place = self._locate(mention, source)
        if not place or not self._is_allowed(place, source, is_new=True):
            return []
        for item in self._draft.library([place]):
            self._known[place] = len(self._draft.items)
            self._draft.items.append(item)
        return [place] if place in self._known else []

    def _locate(self, mention: Mention, source: str) -> str:
        """The file that a mention names, if there is one that we may look at."""
        places = self._places(mention, source)
        if mentions.is_withheld(places[0], self._draft.rules):
            return ""
        for place in places:
            is_file = stat.S_ISREG(self._sources.watch(place))
            if is_file and not mentions.is_withheld(place, self._draft.rules):
                return place
        if mention.is_certain:
            cause = f"it names {mention.written}, which does not exist"
            problem = Problem(source, cause, "Restore the file, or correct the mention.")
            self._draft.remark(MISSING, problem)
            if mention.is_mandated:
                self._sources.warn(problem)
        return ""

    def _places(self, mention: Mention, source: str) -> list[str]:
        return mentions.places(mention.written, self._sources.root, self._draft.rules, source)

    def _is_allowed(self, path: str, source: str, *, is_new: bool = False) -> bool:
        reason = self._sources.refusal(path)
        if is_new and not reason and self._sources.is_ignored(path):
            reason = "git ignores it, so it may be a secret"
        if reason:
            remedy = "Remove the mention, or let the agent read the file itself."
            self._sources.warn(Problem(source, f"{path} is not sent: {reason}", remedy))
        return not reason
