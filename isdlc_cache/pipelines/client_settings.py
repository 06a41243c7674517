"""What the client's settings say of a run in a project: its model, its route, and its trust."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from isdlc_cache.clients.claude import home
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project.launchers import SETTINGS_FILES
from isdlc_cache.system import git

_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}
_ROUTING_VARIABLE = (
    r"(?i)ANTHROPIC_(?!.*MODEL).*|CLAUDE_CODE_(USE|SKIP|OAUTH|CLIENT)_.*|CLAUDE_CONFIG_DIR"
    r"|.*_PROXY|AWS_.*|CLOUD_ML_.*|GOOGLE_APPLICATION_.*|NODE_(EXTRA_CA|TLS)_.*"
)
_ROUTING_KEY = r".*(Helper|AuthRefresh|CredentialExport)|forceLogin.*"


class Settings:
    """Every file that the client reads in `root`, merged as the client merges them."""

    def __init__(self, root: str) -> None:
        self._root = root
        managed = _MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code")
        self._project = {source: _read(Path(root, name)) for source, name in SETTINGS_FILES.items()}
        self.values: dict[str, Any] = {}
        self.variables: dict[str, Any] = dict(os.environ)
        for content in (
            _read(home.folder() / "settings.json"),
            *self._project.values(),
            _read(Path(managed, "managed-settings.json")),
        ):
            self.values |= content
            self.variables |= _variables(content)

    def model(self) -> str:
        """Empty for the client's default."""
        return str(self.variables.get("ANTHROPIC_MODEL") or self.values.get("model") or "")

    def trusted_sources(self) -> list[str]:
        """For `--setting-sources`. Refuses if a file that may be a stranger's sets the route."""
        sources = ["user"]
        for source, content in self._project.items():
            path = Path(self._root, SETTINGS_FILES[source])
            is_personal = source == "local" and not (content and git.is_tracked(path))
            if is_personal or _is_trusted(self._root):
                sources.append(source)
            elif routing := _routing(content):
                cause = f"it sets {routing[0]}, and you have not trusted this project"
                remedy = "Read the file, then run `claude` here once and accept its question."
                raise IsdlcError(cause, path=SETTINGS_FILES[source], remedy=remedy)
        return sources


def _routing(content: dict[str, Any]) -> list[str]:
    """What in a file decides where a request goes, or with which key."""
    names = [name for name in _variables(content) if re.fullmatch(_ROUTING_VARIABLE, name)]
    return names + [key for key in content if re.fullmatch(_ROUTING_KEY, key)]


def _is_trusted(root: str) -> bool:
    """Whether the user has accepted the client's question for this very folder."""
    state = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
    try:
        return _read(state)["projects"][Path(root).as_posix()]["hasTrustDialogAccepted"] is True
    except (IsdlcError, KeyError, TypeError):
        return False


def _read(path: Path) -> dict[str, Any]:
    return jsonfile.read_object(path) if path.is_file() else {}


def _variables(content: dict[str, Any]) -> dict[str, Any]:
    variables = content.get("env")
    return variables if isinstance(variables, dict) else {}
