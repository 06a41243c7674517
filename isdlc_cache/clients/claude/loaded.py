"""The client's settings as it loads them: several files, of which a bad one is ignored."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from isdlc_cache.clients.base import Setup
from isdlc_cache.clients.claude import home, registration, settings
from isdlc_cache.clients.claude.settings import Hook, Settings
from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import files

_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}
MANAGED = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"), "managed-settings.json")


class LoadedSettings:
    """A later file wins over an earlier one; hooks add up."""

    def __init__(self, setup: Setup) -> None:
        names = registration.settings_files(setup).values()
        self.own_paths = [Path(os.path.normpath(Path(setup.root, name))) for name in names]
        self.files: dict[Path, Settings] = {}
        self.unreadable: list[IsdlcError] = []
        for path in dict.fromkeys([home.folder() / "settings.json", *self.own_paths, MANAGED]):
            try:
                if path.exists():
                    self.files[path] = _read(path)
            except IsdlcError as error:
                self.unreadable.append(error)

    def hooks(self) -> Iterator[tuple[Path, Hook]]:
        for path, content in self.files.items():
            for hook in settings.hooks(content):
                yield path, hook

    def in_own_files(self) -> list[Hook]:
        return [hook for path, hook in self.hooks() if path in self.own_paths]

    def ours(self) -> list[Hook]:
        return [hook for hook in self.in_own_files() if settings.is_ours(hook.command)]

    def switches(self) -> dict[str, object]:
        """Each thing that turns our hooks off, and where it is set."""
        found: dict[str, object] = {}

        def note(name: str, place: object, is_set: bool) -> None:
            found.pop(name, None)
            if is_set:
                found[name] = place

        note("ISDLC_HOOKS=off", "the environment", _is_off(os.environ.get("ISDLC_HOOKS")))
        for path, content in self.files.items():
            variables = content.get("env")
            if isinstance(variables, dict) and "ISDLC_HOOKS" in variables:
                note("ISDLC_HOOKS=off", path, _is_off(variables["ISDLC_HOOKS"]))
            if "disableAllHooks" in content:
                note("disableAllHooks", path, content["disableAllHooks"] is True)
            if path == MANAGED:
                note("allowManagedHooksOnly", path, content.get("allowManagedHooksOnly") is True)
        return found


def _is_off(value: object) -> bool:
    return str(value).lower() == "off"


def _read(path: Path) -> Settings:
    data = files.read_bytes(path)
    encoding = files.saved_as(data)[1]
    if encoding != "utf-8":
        cause = f"saved as {encoding}, which the client does not read"
        raise IsdlcError(cause, path=path, remedy="Save it as UTF-8.")
    return settings.parse(data, path)
