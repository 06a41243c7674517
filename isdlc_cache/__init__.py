"""Gives coding agents a project's static knowledge once, whole and fresh."""

from importlib import import_module
from typing import TYPE_CHECKING

# Every hook imports this package, so the public names load on first use.
if TYPE_CHECKING:
    from isdlc_cache.base.errors import IsdlcError
    from isdlc_cache.pipelines.decorator import cached_stage
    from isdlc_cache.sources.build import CacheResult, rebuild_session_cache

__version__ = "0.4.0"
__all__ = ["CacheResult", "IsdlcError", "__version__", "cached_stage", "rebuild_session_cache"]

_HOMES = {
    "CacheResult": "sources.build",
    "IsdlcError": "base.errors",
    "cached_stage": "pipelines.decorator",
    "rebuild_session_cache": "sources.build",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
