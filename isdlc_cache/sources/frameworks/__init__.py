"""The frameworks that isdlc knows. To add one, write a module with `PROFILES` and name it here."""

from importlib import import_module
from typing import TYPE_CHECKING

# Hooks import this package for iSDLC's paths, and must not pay for the build.
if TYPE_CHECKING:
    from isdlc_cache.sources.builder import Profile

# They add to the catalog in this order.
MODULES = ("isdlc", "gsd", "small", "rules")


def profiles() -> "list[Profile]":
    return [one for name in MODULES for one in import_module(f"{__name__}.{name}").PROFILES]
