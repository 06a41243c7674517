"""The client's settings as it reads them: several files, of which a bad one is ignored."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from isdlc_cache import files
from isdlc_cache.clients.claude import home
from isdlc_cache.errors import IsdlcError
from isdlc_installer import settings
from isdlc_installer.target import Target

_MANAGED = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}


class Hook(NamedTuple):
    path: Path
    event: str
    matcher: object
    command: str

    def matches(self, name: str) -> bool:
        if self.matcher in (None, "", "*"):
            return True
        try:
            return isinstance(self.matcher, str) and bool(re.search(self.matcher, name))
        except re.error:
            return False


class ClientSettings:
    """A later file wins over an earlier one; hooks add up."""

    def __init__(self, target: Target) -> None:
        managed = Path(_MANAGED.get(sys.platform, "/etc/claude-code"), "managed-settings.json")
        self.own_paths = [target.root / path for path in target.settings_files.values()]
        self.files: dict[Path, dict[str, Any]] = {}
        self.unreadable: list[IsdlcError] = []
        for path in dict.fromkeys([home.folder() / "settings.json", *self.own_paths, managed]):
            try:
                self.files[path] = _read(path) if path.exists() else {}
            except IsdlcError as error:
                self.unreadable.append(error)

    def hooks(self) -> Iterator[Hook]:
        for path, content in self.files.items():
            yield from (Hook(path, *fields) for fields in settings.commands(content))

    def ours(self) -> list[Hook]:
        return [h for h in self.hooks() if h.path in self.own_paths and settings.is_ours(h.command)]

    def switches(self) -> dict[str, object]:
        """Each thing that turns our hooks off, and where it is set."""
        found: dict[str, tuple[object, object]] = {
            "ISDLC_HOOKS=off": (
                "the environment",
                os.environ.get("ISDLC_HOOKS", "").lower() == "off",
            )
        }
        for path, content in self.files.items():
            variables = content.get("env")
            if isinstance(variables, dict) and "ISDLC_HOOKS" in variables:
                found["ISDLC_HOOKS=off"] = path, str(variables["ISDLC_HOOKS"]).lower() == "off"
            keys = ["disableAllHooks", *["allowManagedHooksOnly"] * ("managed" in path.name)]
            found |= {key: (path, content[key] is True) for key in keys if key in content}
        return {name: place for name, (place, is_set) in found.items() if is_set}


def _read(path: Path) -> dict[str, Any]:
    data = files.read_bytes(path)
    if (encoding := files.saved_as(data)[1]).startswith(("utf-16", "utf-32")):
        cause = f"saved as {encoding}, which the client does not read"
        raise IsdlcError(cause, path=path, remedy="Save it as UTF-8.")
    return settings.parse(data, path)
