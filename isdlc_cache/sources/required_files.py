"""Sends the files that a definition requires with `@path`, and those that they require in turn."""

import os
import posixpath
import stat
from functools import cache, partial
from itertools import filterfalse

from isdlc_cache.base.errors import Problem
from isdlc_cache.base.text import join_truncated
from isdlc_cache.context import references
from isdlc_cache.context.door import Origin, is_document
from isdlc_cache.sources.builder import CatalogBuilder

MAX_DEPTH = 5
MAX_MATCHES = 500
_RESTORE = "Restore the file, or correct the reference."


def add(builder: CatalogBuilder) -> None:
    """Add the required files as items, and record which files a prompt may require."""
    definitions = builder.definitions()
    for command in builder.commands.values():
        # Claude Code expands the references in its commands, and the other clients do not.
        if command.expands:
            definitions.pop(f"/{command.name}", None)
    resolver = _Resolver(builder, definitions)
    readers: dict[str, list[str]] = {}
    for name, required in resolver.follow().items():
        for path in required:
            readers.setdefault(path, []).append(name)
        if not name.startswith("/"):
            pointers = resolver.mentioned_in(definitions[name])
            builder.agent(name, pointers=[path for path in pointers if path not in required])
    builder.require(readers, "its definition requires it")
    builder.nameable |= resolver.nameable(list(readers))


class _Resolver:
    def __init__(self, builder: CatalogBuilder, definitions: dict[str, list[str]]) -> None:
        self._builder = builder
        self._sources = builder.sources
        self._definitions = definitions
        self._items = builder.whole_items()
        # The files of frameworks and settings.
        self._known = dict.fromkeys([*map(self._sources.own, builder.library), *self._items])
        self._definition_files = set().union(*definitions.values()) - self._known.keys()
        self._required_by = cache(self._find_required)

    def follow(self) -> dict[str, dict[str, None]]:
        """Return the files that each reader requires, the nearest first."""
        found: dict[str, dict[str, None]] = {name: {} for name in self._definitions}
        level = self._definitions
        for depth in range(1, MAX_DEPTH + 2):
            wanted = {}
            for name, sources in level.items():
                for source in sources:
                    for path in self._required_by(source):
                        wanted[name, path] = source
            # Git is asked about a whole level at once.
            self._sources.door.prepare(path for _, path in wanted if path not in self._known)
            level = {}
            for (name, path), source in wanted.items():
                is_new = path not in found[name] and path not in self._definitions[name]
                if is_new and self._may_send(name, source, path, depth):
                    found[name][path] = None
                    level.setdefault(name, []).append(path)
        return found

    def mentioned_in(self, definitions: list[str]) -> list[str]:
        """Return the files that these definitions refer to without requiring them."""
        found: dict[str, None] = {}
        for source in definitions:
            for reference in self._references(source):
                if reference.is_certain and not reference.is_required:
                    found |= dict.fromkeys(self._resolve(reference, source))
        # Only the path is sent, so an ignored file may be offered too.
        door = self._sources.door
        return [p for p in found if not os.path.isabs(p) and not door.refusal(p, Origin.OWN)]

    def nameable(self, required: list[str]) -> dict[str, list[str]]:
        """Return the files that a prompt may require, each with those that it requires."""
        found: dict[str, list[str]] = {}
        for path in sorted({*self._known, *required}):
            if self._sources.watch(path) and not self._sources.why_refused(path):
                found[path] = []
        # References in an item, such as a persona, are followed only from a definition.
        for path in found.keys() - self._items.keys():
            for reference in self._references(path):
                if reference.is_required:
                    places = self._builder.places(reference.written, path)
                    found[path] += [place for place in places if place in found][:1]
        return found

    def _may_send(self, name: str, source: str, path: str, depth: int) -> bool:
        if not self._sources.watch(path):
            self._builder.refuse(Problem(path, "it does not exist", _RESTORE), source, name)
            return False
        problem = self._sources.why_refused(path)
        if not problem and depth > MAX_DEPTH:
            cause = f"it is over {MAX_DEPTH} references from a definition"
            problem = Problem(path, cause, "Name it in the agent's own file.")
        if problem:
            self._warn(source, path, problem.cause, problem.remedy)
            self._builder.refuse(problem, source, name)
        return not problem

    def _references(self, source: str) -> list[references.Reference]:
        if source in self._definition_files:
            find = partial(references.find, rules=self._builder.rules)
            return list(self._builder.parse_definition(source, "requirements", find))
        # A reading list counts only in a definition. In any other file it is a template.
        find = partial(references.find, rules=references.NO_RULES)
        return self._sources.facts(source, "mentions", find) or []

    def _find_required(self, source: str) -> list[str]:
        """Return the files that `source` requires, with those that are missing or refused."""
        paths: dict[str, None] = {}
        for reference in self._references(source):
            if reference.is_required:
                paths |= dict.fromkeys(self._resolve(reference, source))
        if missing := list(filterfalse(self._sources.watch, paths)):
            self._warn(source, join_truncated(missing), "it does not exist", _RESTORE)
        return list(paths)

    def _resolve(self, reference: references.Reference, source: str) -> list[str]:
        """Return the files at the first place that has any. A required file may be missing."""
        sources, rules = self._sources, self._builder.rules
        is_order = reference.is_required and not reference.is_listed
        places = self._builder.places(reference.written, source)
        for place in places:
            found = references.among(place, self._known, sources.root, rules)
            if references.is_withheld(place, rules):
                return found
            if not found and "*" not in place:
                place = sources.as_saved(place)
                if stat.S_ISREG(sources.watch(place)):
                    return [place]
            if is_order and ("*" in place or stat.S_ISDIR(sources.watch(place))):
                found += self._expand(reference.written, place, source)
            if found:
                return found
        if is_order and reference.is_certain:
            return places[:1]
        is_many = "*" in reference.written or reference.written.endswith("/")
        if is_order and is_many and places:
            self._warn(source, reference.written, "it matches no document", _RESTORE)
        return []

    def _expand(self, written: str, place: str, source: str) -> list[str]:
        """List the documents that a folder or a glob stands for, and warn of anything else."""
        sources, rules = self._sources, self._builder.rules
        folder = posixpath.dirname(f"{place}/".partition("*")[0])
        if problem := sources.door.bounds_refusal(folder or "."):
            self._warn(source, written, problem.cause, problem.remedy)
            return []
        documents, others = [], []
        if "*" in place:
            matches = self._builder.expand(place)
        else:
            matches = [f"{place}/{name}" for name in sources.names(place)]
        for path in matches:
            if path == source or path in rules.only_by_name or references.is_withheld(path, rules):
                continue
            if is_document(path) and sources.is_file(path):
                documents.append(path)
            elif path not in self._known:
                others.append(path)
        remedy = "Name each file on a line of its own."
        if len(documents) > MAX_MATCHES:
            self._warn(source, written, f"it stands for over {MAX_MATCHES} files", remedy)
            return []
        if others:
            self._warn(source, join_truncated(others), f"{written} means only documents", remedy)
        return documents

    def _warn(self, source: str, what: str, cause: str, remedy: str) -> None:
        self._sources.warn(Problem(source, f"{what} is not sent: {cause}", remedy))
