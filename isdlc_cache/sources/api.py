"""The public Python function that rebuilds the session cache."""

import os
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache.base import paths
from isdlc_cache.base.paths import find_project
from isdlc_cache.clients import table
from isdlc_cache.sources import build, report


@dataclass(frozen=True)
class CacheResult:
    """What a rebuild wrote. `size` is in characters."""

    path: Path
    size: int
    hash: str
    sections: tuple[str, ...]
    left_out: tuple[str, ...]
    warnings: tuple[str, ...]


def rebuild_session_cache(project: str | os.PathLike[str] = ".") -> CacheResult:
    """Rebuild `.isdlc/session-cache.md` for the project at or above `project`.

    A bad source is a warning in the result. `IsdlcError` means that nothing was written.
    """
    root = find_project(project)
    catalog, cache_file = build.rebuild(paths.select(root, os.fspath(project)))
    built = report.describe(root, catalog, table.find(table.DEFAULT), cache_file)
    return CacheResult(
        path=Path(root, paths.CACHE),
        size=built.characters,
        hash=catalog.content_hash,
        sections=tuple(section.name for section in built.sections),
        left_out=tuple(entry.item for entry in built.left_out),
        warnings=tuple(map(str, built.problems)),
    )
