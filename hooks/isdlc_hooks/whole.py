"""The Node launcher with no argument: the whole cache, as iSDLC's own hook prints it."""

from isdlc_cache import layout
from isdlc_cache.context import store
from isdlc_cache.context.compiler import compile_context
from isdlc_hooks.event import Event


def handle(event: Event) -> str:
    if not event.has_project:
        return ""
    selected = layout.select(event.root, event.cwd)
    # Compiled, not read back: the file may be stale where the disk refused the rebuild.
    return compile_context(selected, store.current(selected)).text
