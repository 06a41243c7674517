"""The base class of the adapters for clients that do not limit a hook's output."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

from isdlc_cache.clients.base import UNCAPPED, Finding, Registration, Setup

if TYPE_CHECKING:
    from isdlc_cache.clients.shared.hookfile import HookFile


class _Install(Protocol):
    """A client's `install` module."""

    HOOKS: "HookFile"

    def obstacles(self, setup: Setup) -> Iterable[Finding]:
        """Find what keeps the client from running hooks that are registered."""


class Uncapped:
    """Hands registration and checks to the client's `install.py`, which hooks never import."""

    name: str
    capacity = UNCAPPED
    command_sign = "/"
    agent_folders: tuple[str, ...]
    command_folders: tuple[str, ...] = ()
    skill_folders: tuple[str, ...] = (".agents/skills",)
    agent_extension = ".md"
    built_in_agents: tuple[str, ...]

    def registration(self, setup: Setup) -> Registration:
        return self._install().HOOKS.registration(setup)

    def checks(self, setup: Setup) -> Iterable[Finding]:
        yield self._install().HOOKS.check(setup)
        yield from self._install().obstacles(setup)

    def _install(self) -> _Install:
        return cast(_Install, import_module(f"isdlc_cache.clients.{self.name}.install"))
