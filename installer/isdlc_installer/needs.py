"""How many capped hooks a project's content takes."""

import math
from typing import Any

from isdlc_cache import config, layout
from isdlc_cache.clients.base import Needs
from isdlc_cache.context import store
from isdlc_cache.context.compiler import compile_context, lacks_hooks
from isdlc_cache.context.sources import TooMuch

# Items do not fill a part exactly, so this is well under the client's cap of 10,000.
_CHARACTERS_PER_PART = 8_000
_LEAN_CHARACTERS = 32_000
_DECIDING = ("cache.budget", "cache.delivery", "cache.after_compact")
_BRIEF_PARTS = 3


def count(root: str, runtime: str, *, personal: bool) -> Needs:
    """The hooks to register, by the project's settings alone or with this person's too."""
    own = config.load(root)
    chosen = own if personal else config.load(root, personal=False)
    start = _for_budget(chosen)
    if all(own[key] == chosen[key] for key in _DECIDING):
        start = _for_sources(root, runtime, start)
    compact = start if chosen["cache.after_compact"] else _BRIEF_PARTS
    return Needs(start=start, compact=compact, brief=_BRIEF_PARTS, command=0)


def _for_budget(settings: dict[str, Any]) -> int:
    budget: int = settings["cache.budget"]
    if settings["cache.delivery"] == "lean":
        budget = min(budget, _LEAN_CHARACTERS)
    return max(math.ceil(budget / _CHARACTERS_PER_PART), 2)


def _for_sources(root: str, runtime: str, usual: int) -> int:
    """More than the usual number only if today's sources would not fit it."""
    hooks = {f"part {number + 1}": runtime for number in range(usual)}
    selected = layout.select(root, root)
    try:
        report = compile_context(selected, store.load(selected), hooks).index["report"]
    except TooMuch:
        # The build at the end of the install reports it.
        return usual
    return report["parts_needed"] if lacks_hooks(report) else usual
