"""Gives Claude Code a project's static knowledge once, whole and fresh."""

# Every hook imports this package, so public names load on first use and `typing` not at all.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from isdlc_cache.errors import IsdlcError

__version__ = "0.1.0"
__all__ = ["IsdlcError", "__version__"]

_HOMES = {"IsdlcError": "errors"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
