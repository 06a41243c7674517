"""Gets an up-to-date catalog for a hook, or fails in time for the hook to say so."""

import os
import threading
import time

from isdlc_cache.base import launchers, processes
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources import freshness
from isdlc_hooks.hook import Hook


def for_hook(hook: Hook, selected: Layout) -> Catalog:
    """Return the current catalog, with our commands spelt as this client's model runs them."""
    catalog = current(selected, hook.deadline)._replace(cli=hook.cli)
    if not hook.started_in:
        return catalog
    # Started in a subfolder, a client loads less: Claude Code drops the root file's imports.
    loaded = set(hook.client.reading(Sources(selected.root), (), hook.started_in).loaded)
    native = {key: sorted(loaded.intersection(paths)) for key, paths in catalog.native.items()}
    return catalog._replace(native=native)


def current(selected: Layout, deadline: float) -> Catalog:
    results: list[Catalog | Exception] = []

    def load() -> None:
        try:
            results.append(freshness.current_catalog(selected))
        except Exception as error:
            results.append(error)

    # In a thread, so that the hook can stop waiting for it.
    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    loader.join(max(0.2, deadline - time.monotonic()))
    for result in results:
        if isinstance(result, Exception):
            raise result
        return result
    _rebuild_in_background(selected)
    cause = "reading the sources takes longer than a hook may, and goes on in the background"
    raise IsdlcError(cause, remedy="It is ready in a moment.")


def _rebuild_in_background(selected: Layout) -> None:
    """Start a rebuild that outlives the hook, so that the next start finds it done."""
    environment = {**os.environ, "ISDLC_PROJECT": selected.member}
    processes.detach(
        launchers.python_command("cache", "rebuild"), cwd=selected.root, env=environment
    )
