"""Finds the model for a pipeline's `claude -p`, and which settings files it may trust."""

import os
import re
from pathlib import Path
from typing import Any

from isdlc_cache.clients.claude import settings
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project.launchers import SETTINGS_FILES
from isdlc_cache.system import git

_ROUTING_VARIABLE = (
    r"(?i)ANTHROPIC_(?!.*MODEL).*|CLAUDE_CODE_(USE|SKIP|OAUTH|CLIENT)_.*|CLAUDE_CONFIG_DIR"
    r"|.*_PROXY|AWS_.*|CLOUD_ML_.*|GOOGLE_APPLICATION_.*|NODE_(EXTRA_CA|TLS)_.*"
)
_ROUTING_KEY = r".*(Helper|AuthRefresh|CredentialExport)|forceLogin.*"


class Settings:
    """Claude Code's settings for the project in `root`. A later file's keys win."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._files = {}
        self.values: dict[str, Any] = {}
        self.variables: dict[str, Any] = dict(os.environ)
        for file in settings.read(root):
            if file.error and not file.content:
                raise file.error
            self._files[file.scope] = file.content
            self.values |= file.content
            self.variables |= jsonfile.members(file.content, "env")

    def model(self) -> str:
        """Return the configured model, or "" for the client's default."""
        return str(self.variables.get("ANTHROPIC_MODEL") or self.values.get("model") or "")

    def trusted_sources(self) -> list[str]:
        """List the scopes for `--setting-sources`. Refuse an untrusted file that sets a route."""
        sources = ["user"]
        for source, name in SETTINGS_FILES.items():
            path, content = Path(self._root, name), self._files.get(source, {})
            is_personal = source == "local" and not (content and git.is_tracked(path))
            if is_personal or _is_trusted(self._root):
                sources.append(source)
            elif routing := _routing(content):
                cause = f"it sets {routing[0]}, and you have not trusted this project"
                remedy = "Read the file, then run `claude` here once and accept its question."
                raise IsdlcError(cause, path=name, remedy=remedy)
        return sources


def _routing(content: dict[str, Any]) -> list[str]:
    """List the settings in a file that decide where a request goes, or with which key."""
    variables = jsonfile.members(content, "env")
    names = [name for name in variables if re.fullmatch(_ROUTING_VARIABLE, name)]
    return names + [key for key in content if re.fullmatch(_ROUTING_KEY, key)]


def _is_trusted(root: str) -> bool:
    """Check whether the user has accepted Claude Code's trust dialog for this exact folder."""
    state = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
    try:
        project = jsonfile.members(jsonfile.read_object(state), "projects", Path(root).as_posix())
    except IsdlcError:
        return False
    return project.get("hasTrustDialogAccepted") is True
