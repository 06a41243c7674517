"""Find the files that a stage's globs match."""

import contextlib
import os
import re

from isdlc_cache.errors import IsdlcError
from isdlc_cache.project.memo import Memo
from isdlc_cache.stages import checkout, keys
from isdlc_cache.stages.keys import Stage
from isdlc_cache.stages.store import MATCHES, Store
from isdlc_cache.system import stamps


class Dependencies:
    """The files that a stage's globs match, memoized until a folder that they search changes."""

    def __init__(self, store: Store, stage: Stage) -> None:
        self._store = store
        self._stage = stage
        home = os.path.expanduser("~")
        identity = keys.digest([stage.folder, stage.dependencies, home, stage.counts_ignored])
        self._memo = Memo(store.side_file(MATCHES + identity[:32]), stage.folder, inside=store.root)
        self._matches: dict[str, list[str]] = {}
        # The stamps of the paths that this process searched. Empty while the memo serves.
        self._searched: dict[str, str] = {}
        # The files that were left out of the matches because git ignores them.
        self.ignored: set[str] = set()

    def match(self) -> list[str]:
        """Return the files that match now, relative to the stage's folder."""
        if not self._stage.dependencies:
            return []
        if not (self._searched and stamps.are_unchanged(self._stage.folder, self._searched)):
            self._searched = {}
            self._matches = self._memo.load() or self._search()
        return [path for matched in self._matches.values() for path in matched]

    def written(self) -> set[str]:
        """Return the real paths of the files that the stage's output globs match now."""
        folder, paths = self._stage.folder, set()
        for pattern in self._stage.output_globs:
            from isdlc_cache.system import globs

            for name in globs.search(folder, pattern, whole_folders=True):
                # A link in an output's place must not excuse the file that it points at.
                parent, last = os.path.split(os.path.join(folder, name))
                paths.add(os.path.join(os.path.realpath(parent), last))
        return paths

    def unmatched(self) -> list[str]:
        """Return the globs that found nothing. A plain name in a real folder may be optional."""
        patterns = []
        for pattern, matched in self._matches.items():
            folder = os.path.join(self._stage.folder, os.path.dirname(pattern))
            if not matched and (re.search(r"[*?\[{,]", pattern) or not os.path.isdir(folder)):
                patterns.append(pattern)
        return patterns

    def save(self) -> None:
        # What git ignores can change while no folder does, so such a result is not kept.
        if self._searched and not self.ignored:
            with contextlib.suppress(OSError, IsdlcError):
                self._store.prepare()
                self._memo.save(self._matches, self._searched)

    def _search(self) -> dict[str, list[str]]:
        # Loading wcmatch takes as long as the rest of a hit, which is why matches are memoized.
        from isdlc_cache.system import globs

        folder = self._stage.folder

        def stamp(path: str) -> None:
            if path not in self._searched:
                self._searched[path] = stamps.record(os.path.join(folder, path))

        found = {glob: globs.search(folder, glob, stamp) for glob in self._stage.dependencies}
        in_folders = [name for matched in found.values() for name in matched if matched[name]]
        self.ignored = set()
        if in_folders and not self._stage.counts_ignored:
            self.ignored = checkout.ignored_among(folder, in_folders)
        matches = {}
        for glob, matched in found.items():
            kept = [name for name in matched if not (matched[name] and name in self.ignored)]
            # Whoever names a folder of only ignored files, such as `dist`, means those files.
            matches[glob] = sorted(kept or matched)
        return matches
