"""What a stage's globs match, remembered for as long as the paths that decided it are unchanged."""

import contextlib
import os
import re

from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import signing
from isdlc_cache.stages import keys
from isdlc_cache.stages.keys import Stage
from isdlc_cache.stages.store import MATCHES, Store
from isdlc_cache.system import stamps


class Dependencies:
    def __init__(self, store: Store, stage: Stage) -> None:
        self._store = store
        self._stage = stage
        identity = keys.digest([stage.folder, stage.dependencies, os.path.expanduser("~")])
        self._record = store.side_file(MATCHES + identity[:32])
        self._matches: dict[str, list[str]] = {}
        self._consulted: dict[str, str] = {}
        self._is_news = False

    def match(self) -> list[str]:
        """The files that match now, from the stage's folder."""
        if not self._stage.dependencies:
            return []
        if not self._consulted and (known := signing.load(self._record)):
            self._matches, self._consulted = known
        if not self._consulted or not stamps.are_unchanged(self._stage.folder, self._consulted):
            self._walk()
        return [path for matched in self._matches.values() for path in matched]

    def mistyped(self) -> list[str]:
        """The globs that found nothing. A plain name in a real folder may be optional."""
        patterns = []
        for pattern, matched in self._matches.items():
            folder = os.path.join(self._stage.folder, os.path.dirname(pattern))
            if not matched and (re.search(r"[*?\[{,]", pattern) or not os.path.isdir(folder)):
                patterns.append(pattern)
        return patterns

    def remember(self) -> None:
        if self._is_news:
            with contextlib.suppress(OSError, IsdlcError):
                self._store.prepare()
                record = [self._matches, self._consulted]
                signing.save(self._record, record, inside=self._store.root)

    def _walk(self) -> None:
        # Loading wcmatch takes as long as the rest of a hit, which is why matches are remembered.
        from isdlc_cache.system import globs

        folder = self._stage.folder
        consulted: dict[str, str] = {}

        def note(path: str) -> None:
            if path not in consulted:
                consulted[path] = stamps.record(os.path.join(folder, path))

        patterns = self._stage.dependencies
        self._matches = {pattern: globs.expand(folder, pattern, note) for pattern in patterns}
        self._consulted, self._is_news = consulted, True
