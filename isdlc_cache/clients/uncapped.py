"""The base class of the adapters for clients that do not limit a hook's output."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from isdlc_cache.clients.base import UNCAPPED, Finding, Registration, Setup


class Uncapped:
    """Hands registration and checks to the module `NAME_install`, which hooks never import."""

    name: str
    capacity = UNCAPPED
    command_sign = "/"
    agent_folders: tuple[str, ...]
    command_folders: tuple[str, ...] = ()
    skill_folders: tuple[str, ...] = (".agents/skills",)
    agent_extension = ".md"
    command_extension = ".md"
    built_in_agents: tuple[str, ...]

    def registration(self, setup: Setup) -> Registration:
        registration: Registration = self._install().HOOKS.registration(setup)
        if explain := getattr(self._install(), "notes", None):
            return registration._replace(notes=[*registration.notes, *explain(setup)])
        return registration

    def checks(self, setup: Setup) -> Iterable[Finding]:
        yield self._install().HOOKS.check(setup)
        yield from self._install().obstacles(setup)

    def _install(self) -> Any:
        """Import the module, which has a `HookFile` named `HOOKS` and `obstacles(setup)`.

        It may also have `notes(setup)`, for what to tell the user when the hooks are written.
        """
        return import_module(f"isdlc_cache.clients.{self.name}_install")
