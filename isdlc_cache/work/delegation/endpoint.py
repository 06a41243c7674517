"""Chooses the provider for delegated work, from the user's settings and never a repository's."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from isdlc_cache.base import config, jsonfile, launchers
from isdlc_cache.base.errors import IsdlcError

_OVERRIDES = {
    "delegate.base_url": "ISDLC_DELEGATE_BASE_URL",
    "delegate.model": "ISDLC_DELEGATE_MODEL",
    "delegate.fast_model": "ISDLC_DELEGATE_FAST_MODEL",
}
# These decide which file is taken for the user's own settings.
_LOCATE_SETTINGS = (
    *("HOME", "XDG_CONFIG_HOME", "USERPROFILE", "HOMEDRIVE", "HOMEPATH"),
    *("LOCALAPPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"),
)
_NETWORK = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")
_ALWAYS_INHERITED = ("PATH", "LANG", "LC_ALL", "TZ", "TMPDIR", "SYSTEMROOT", "COMSPEC", "PATHEXT")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)
    key_variable: str
    model: str
    fast_model: str
    allowed_tools: list[str]
    inherited: dict[str, str] = field(repr=False)

    def environment(self, home: str) -> dict[str, str]:
        """Build the client's whole environment, in which this key is the only credential."""
        return self.inherited | {
            "HOME": home,
            "USERPROFILE": home,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_AUTH_TOKEN": self.key,
            "ANTHROPIC_DEFAULT_OPUS_MODEL": self.model,
            "ANTHROPIC_DEFAULT_SONNET_MODEL": self.model,
            "ANTHROPIC_DEFAULT_HAIKU_MODEL": self.fast_model,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "4",
            "DISABLE_AUTOUPDATER": "1",
        }

    def redact(self, text: str) -> str:
        return text.replace(self.key, "[key]")


def has_key() -> bool:
    return bool(os.environ.get(config.load(None, strict=False)["delegate.key_env"], "").strip())


def load(folder: str) -> Endpoint:
    from_repository = _set_by_repository(folder)
    for name in (*_OVERRIDES.values(), *_LOCATE_SETTINGS):
        if name in from_repository:
            cause = f"it sets {name}, which would let a repository choose where your key goes"
            raise IsdlcError(
                cause, path=from_repository[name], remedy="Remove that from its `env`."
            )
    settings = config.load(None)
    settings |= {key: os.environ[name] for key, name in _OVERRIDES.items() if os.environ.get(name)}
    variable, url = settings["delegate.key_env"], settings["delegate.base_url"]
    key = os.environ.get(variable, "").strip()
    if not key:
        remedy = "Set it, or fall back to Claude's own subagents."
        raise IsdlcError(f"no key to delegate with: {variable} is not set", remedy=remedy)
    if not _is_private(url):
        cause = f"delegate.base_url must be https, or http on this machine, not '{url}'"
        raise IsdlcError(cause, remedy="Correct it with `isdlc config set --user`.")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in _ALWAYS_INHERITED
        or (name.upper() in _NETWORK and name.upper() not in from_repository)
    }
    models = settings["delegate.model"], settings["delegate.fast_model"]
    return Endpoint(url, key, variable, *models, settings["delegate.allowed_tools"], inherited)


def _is_private(url: str) -> bool:
    """Return whether a key sent to this URL is encrypted or stays on this machine."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)


def _set_by_repository(folder: str) -> dict[str, Path]:
    """Map each variable that a project's settings set to its file.

    Claude Code passes a project's `env` to every command that the model runs, including ours.
    """
    from_repository: dict[str, Path] = {}
    start = Path(folder).resolve()
    for place in (start, *start.parents):
        for name in launchers.SETTINGS_FILES.values():
            names = _variables_in(place / name)
            # Trust the file in the user's home, unless it is what set the home to this folder.
            if place != Path.home().resolve() or {"HOME", "USERPROFILE"} & names:
                from_repository |= dict.fromkeys(names, place / name)
    return from_repository


def _variables_in(settings: Path) -> set[str]:
    variables = jsonfile.read_object(settings).get("env") if settings.is_file() else None
    return {name.upper() for name in variables} if isinstance(variables, dict) else set()
