"""A fresh catalog for a hook, or word in time that there is none."""

import os
import threading
import time

from isdlc_cache.cache import status
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import interpreter
from isdlc_cache.project.paths import Layout


def current(selected: Layout, deadline: float) -> Catalog:
    reading = _Reading(selected)
    reading.start()
    reading.join(max(0.2, deadline - time.monotonic()))
    if reading.error:
        raise reading.error
    if reading.catalog:
        return reading.catalog
    _rebuild_in_background(selected)
    cause = "reading the sources takes longer than a hook may, and goes on in the background"
    raise IsdlcError(cause, remedy="Use /clear in a moment to load it.")


class _Reading(threading.Thread):
    """In a thread, so that it can be given up on."""

    def __init__(self, selected: Layout) -> None:
        super().__init__(daemon=True)
        self.selected = selected
        self.catalog: Catalog | None = None
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            self.catalog = status.current_catalog(self.selected)
        except Exception as error:
            self.error = error


def _rebuild_in_background(selected: Layout) -> None:
    """The process outlives the hook, so that the next start is right."""
    # A warm hook must not pay for `subprocess`.
    from isdlc_cache.system import processes

    environment = {**os.environ, "ISDLC_PROJECT": selected.member}
    processes.detach(interpreter.command("cache", "rebuild"), cwd=selected.root, env=environment)
