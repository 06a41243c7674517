"""Rebuilding the cache: once, under a lock, and atomically."""

from __future__ import annotations

import os

from isdlc_cache import files, hooklog
from isdlc_cache.context import store
from isdlc_cache.context.compiler import Compiled, compile_context, explain_left_out
from isdlc_cache.context.sources import TooMuch
from isdlc_cache.errors import IsdlcError, from_os_error
from isdlc_cache.layout import CACHE, Layout
from isdlc_cache.locks import Lock
from isdlc_cache.project import local_dir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isdlc_cache.context.model import Index, Report


def rebuild(layout: Layout, *, only_if_stale: bool = False) -> Index:
    try:
        with Lock(os.path.join(local_dir(layout.root), "build.lock")):
            previous = store.load(layout)
            if only_if_stale and previous and store.is_fresh(layout, previous):
                return previous
            compiled = _compile_settled(layout, previous)
            path = os.path.join(layout.root, CACHE)
            data = compiled.text.encode()
            files.write_atomic(path, data, durable=False, locked=True, follow_link=False)
            compiled.index["cache_signature"] = store.signature_of(path)
            store.save(layout, compiled.index)
            return compiled.index
    except OSError as error:
        raise from_os_error(error) from error


def refresh(layout: Layout) -> Index:
    """For hooks: where the disk refuses the result, it is still good for this one answer."""
    try:
        return rebuild(layout, only_if_stale=True)
    except TooMuch:
        raise
    except IsdlcError as error:
        hooklog.record(layout.root, "rebuild", error)
        return _compile_settled(layout, store.load(layout)).index


def problems(report: Report) -> list[str]:
    """All that a user should hear about a build."""
    unowned = report["unowned_skills"]
    lines = [*report["warnings"], *explain_left_out(report)]
    lines += [
        f"{path}: no agent owns this skill, so it is not in the index."
        " Add `owner: AGENT` to it, or bind it with `isdlc skill add`."
        for path in unowned[:5]
    ]
    if len(unowned) > 5:
        lines.append(f"{len(unowned) - 5:,} more skills have no owner; --json lists them.")
    return lines


def _compile_settled(layout: Layout, previous: Index | None) -> Compiled:
    """Compile again if a source moved meanwhile, as during a `git checkout`."""
    compiled = compile_context(layout, previous)
    for _ in range(2):
        if store.sources_unchanged(layout.root, compiled.index):
            break
        compiled = compile_context(layout, compiled.index)
    return compiled
