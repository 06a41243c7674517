"""Sends the files that a definition requires with `@path`, and those that they require in turn."""

import os
import posixpath
import stat
from functools import partial

from isdlc_cache.base import globs
from isdlc_cache.base.errors import IsdlcError, Problem
from isdlc_cache.context import references
from isdlc_cache.context.catalog import Refusal
from isdlc_cache.context.door import Origin, is_document
from isdlc_cache.context.items import REQUIRED_READING, Audience, Item
from isdlc_cache.context.references import Reference
from isdlc_cache.sources.builder import CatalogBuilder

MAX_DEPTH = 5
MAX_MATCHES = 500
MISSING = "mentions"


def apply(builder: CatalogBuilder) -> None:
    """Add the required files as items, and record which files a prompt may require."""
    resolver = _Resolver(builder)
    definitions = {agent.name: agent.paths for agent in builder.agents.values()}
    # Claude Code expands the references in its commands, and the other clients do not.
    definitions |= {f"/{c.name}": [c.path] for c in builder.commands.values() if not c.expands}
    # A definition in the home folder has been resolved within its own installation.
    definitions = {
        n: paths for n, paths in definitions.items() if not any(map(os.path.isabs, paths))
    }
    resolver.ask_git([path for paths in definitions.values() for path in paths])
    recipients: dict[str, list[str]] = {}
    for name, paths in definitions.items():
        required: dict[str, None] = {}
        for definition in paths:
            resolver.follow(name, [definition], required)
        for path in required:
            recipients.setdefault(path, []).append(name)
            builder.explanation.note(name, path, "its definition requires it")
        passing = (path for definition in paths for path in resolver.passing(definition))
        pointers = [path for path in dict.fromkeys(passing) if path not in required]
        if pointers and not name.startswith("/"):
            builder.agent(name, pointers=pointers)
    for path, names in recipients.items():
        builder.items += resolver.items_for(path, Audience.of(names))
    builder.nameable |= resolver.nameable()


class _Resolver:
    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._sources = builder.sources
        # The files of frameworks and settings, each with its item if it has one.
        self._known: dict[str, Item | None] = dict.fromkeys(map(self._sources.own, builder.library))
        for item in reversed(builder.items):
            if item.is_whole:
                self._known[item.path] = item
        # The other files that a definition requires.
        self._new: dict[str, None] = {}
        self._required: dict[str, list[str]] = {}
        self._definitions: set[str] = set()

    def ask_git(self, definitions: list[str]) -> None:
        """Find which required files git ignores, asking once for each level of references."""
        self._definitions = set(definitions)
        level = definitions
        for _ in range(MAX_DEPTH + 1):
            found = dict.fromkeys(path for source in level for path in self._required_by(source))
            self._sources.door.prepare(path for path in found if path not in self._known)
            level = [path for path in found if path not in self._required and self._passes(path)]

    def follow(self, name: str, chain: list[str], found: dict[str, None]) -> None:
        """Add to `found` the files that the last file of `chain` requires, recursively."""
        source = chain[-1]
        for path in self._required_by(source):
            if not self._sources.watch(path):
                remedy = "Restore the file, or correct the reference."
                self._builder.refuse(Refusal(path, source, [name], "it does not exist", remedy))
            elif problem := self._sources.why_refused(path):
                cause = f"{path} is not sent: {problem.cause}"
                self._sources.warn(Problem(source, cause, problem.remedy))
                self._builder.refuse(Refusal(path, source, [name], problem.cause, problem.remedy))
            elif path in chain:
                cause = f"its reference to {path} loops, so that file is sent once"
                self._sources.warn(Problem(source, cause, "Remove one of the references."))
            elif len(chain) > MAX_DEPTH:
                cause = f"{path} is over {MAX_DEPTH} references from {chain[0]}, and is not sent"
                self._sources.warn(Problem(source, cause, "Name it in the agent's own file."))
            elif path not in found:
                found[path] = self._new[path] = None
                self.follow(name, [*chain, path], found)

    def passing(self, source: str) -> list[str]:
        """Return the files that `source` refers to without requiring them."""
        paths = []
        for reference in self._references(source):
            if not reference.is_required and reference.is_certain:
                paths += self._resolve(reference, source)
        paths = [path for path in paths if not os.path.isabs(path)]
        # Only the path is sent, so an ignored file may be offered too.
        return [path for path in paths if not self._sources.door.refusal(path, Origin.OWN)]

    def items_for(self, path: str, audience: Audience) -> list[Item]:
        if item := self._known.get(path):
            return [item.required_by(audience)]
        return self._builder.whole_files(REQUIRED_READING, audience, [path])

    def nameable(self) -> dict[str, list[str]]:
        """Return the files that a prompt may require, each with those that it requires."""
        allowed = {*filter(self._passes, self._known), *self._new}
        found: dict[str, list[str]] = {}
        for path in sorted(allowed):
            found[path] = []
            # References in an item, such as a persona, are followed only from a definition.
            for reference in () if self._known.get(path) else self._references(path):
                if reference.is_required:
                    places = self._builder.places(reference.written, path)
                    found[path] += [place for place in places if place in allowed][:1]
        return found

    def _references(self, source: str) -> list[Reference]:
        if source in self._definitions and source not in self._known:
            find = partial(references.find, rules=self._builder.rules)
            rows = self._builder.parse_definition(source, "requirements", find)
        else:
            # A reading list counts only in a definition. In any other file it is a template.
            find = partial(references.find, rules=references.NO_RULES)
            rows = self._sources.facts(source, "mentions", find)
        return [Reference(*row) for row in rows or ()]

    def _required_by(self, source: str) -> list[str]:
        """Return the files that `source` requires, with those that are missing or refused."""
        if source not in self._required:
            paths = []
            for reference in self._references(source):
                if reference.is_required:
                    paths += self._resolve(reference, source)
            self._required[source] = list(dict.fromkeys(paths))
        return self._required[source]

    def _resolve(self, reference: Reference, source: str) -> list[str]:
        rules = self._builder.rules
        places = self._builder.places(reference.written, source)
        for place in places:
            known = references.among(place, self._known, self._sources.root, rules)
            if references.is_withheld(place, rules):
                return known
            saved = place if known or "*" in place else self._sources.as_saved(place)
            if "*" in place or stat.S_ISDIR(self._sources.watch(saved)):
                if reference.is_required and not reference.is_listed:
                    known += self._expand(reference.written, saved, source)
            elif not known and stat.S_ISREG(self._sources.watch(saved)):
                return [saved]
            if known:
                return known
        if not places or reference.is_listed:
            return []
        if "*" in reference.written or reference.written.endswith("/"):
            if reference.is_required and not any(map(self._sources.watch, places)):
                self._not_sent(source, reference.written, "matches no document", is_quiet=False)
        elif reference.is_certain:
            self._not_sent(
                source, reference.written, "does not exist", is_quiet=not reference.is_required
            )
            return places[:1] if reference.is_required else []
        return []

    def _expand(self, written: str, place: str, source: str) -> list[str]:
        """List the documents that a folder or a glob stands for, and warn of anything else."""
        sources, rules = self._sources, self._builder.rules
        folder = posixpath.dirname(place.partition("*")[0]) if "*" in place else place
        if problem := sources.door.bounds_refusal(folder or "."):
            sources.warn(Problem(source, f"{written} is not sent: {problem.cause}", problem.remedy))
            return []
        paths = (
            self._glob(place) if "*" in place else [f"{place}/{n}" for n in sources.names(place)]
        )
        paths = [p for p in paths if p != source and not references.is_withheld(p, rules)]
        documents = [path for path in paths if is_document(path) and sources.is_file(path)]
        if len(documents) > MAX_MATCHES:
            self._not_sent(source, written, f"stands for over {MAX_MATCHES} files", is_quiet=False)
            return []
        if others := [path for path in paths if path not in documents and path not in self._known]:
            kind = "a glob" if "*" in place else "a folder"
            cause = f"it names {written}, which is {kind}, so only its documents are sent"
            remedy = f"Name each other file, such as {others[0]}, on a line of its own."
            sources.warn(Problem(source, cause, remedy))
        elif not documents and "*" not in place:
            self._not_sent(source, written, "is a folder with no document", is_quiet=False)
        return [path for path in documents if path not in rules.only_by_name]

    def _glob(self, pattern: str) -> list[str]:
        try:
            return globs.expand(self._sources.root, pattern, self._watch_unless_ours)
        except (OSError, IsdlcError):
            # The caller warns that nothing matched.
            return []

    def _watch_unless_ours(self, path: str) -> None:
        # `.isdlc` changes with every build, so it cannot be watched.
        if path != ".isdlc" and not references.is_withheld(path, self._builder.rules):
            self._sources.watch(path)

    def _not_sent(self, source: str, written: str, fault: str, *, is_quiet: bool) -> None:
        remedy = "Restore the file, or correct the reference."
        problem = Problem(source, f"it names {written}, which {fault}", remedy)
        self._builder.remark(MISSING, problem)
        if not is_quiet:
            self._sources.warn(problem)

    def _passes(self, path: str) -> bool:
        return bool(self._sources.watch(path)) and not self._sources.why_refused(path)
