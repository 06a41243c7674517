"""Asks a client's own program about itself, offline and in a temporary home."""

import json
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

import tomlkit
from packaging.version import Version

from isdlc_cache.base import isolation, processes
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.base import Finding

_ONLINE_FEATURES = (
    *("api_key_model_discovery", "apps", "daemon_auto_start", "daemon_updates"),
    *("in_app_updates", "plugins", "remote_plugin", "unbounded_connection_retries"),
)
_CODEX_OFFLINE = {
    "model_provider": "fake_api",
    "check_for_update_on_startup": False,
    "web_search": "disabled",
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
    "otel": {"exporter": "none", "metrics_exporter": "none"},
    "features": dict.fromkeys(_ONLINE_FEATURES, False),
}


def check_version(program: str, title: str, oldest: str, in_subfolders: str = "0") -> Finding:
    """Compare with the oldest supported version, and the oldest that works from a subfolder."""
    try:
        version = isolation.version_of(program)
    except IsdlcError as error:
        # A team registers clients that not everyone has.
        return Finding.from_error("warning", "client", error)
    if Version(version) < Version(oldest):
        message = f"{title} {version} is older than {oldest}, the oldest supported."
        return Finding("error", "client", message, f"Update {title}.")
    if Version(version) < Version(in_subfolders):
        message = f"{title} {version} may run no hook when it is started in a subfolder."
        return Finding("warning", "client", message, f"Update {title}.")
    return Finding("ok", "client", f"{title} {version}.")


def configure_codex(home: Path, more: dict[str, Any], url: str = "http://fake-api.invalid") -> None:
    """Write an offline configuration into a temporary home. The default URL leads nowhere."""
    provider = {"name": "fake", "base_url": f"{url}/v1", "env_key": "FAKE_API_KEY"}
    retries = {"request_max_retries": 0, "stream_max_retries": 0}
    config = {**_CODEX_OFFLINE, "model_providers": {"fake_api": provider | retries}, **more}
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(tomlkit.dumps(config), "utf-8")


def codex_hooks(project: str, trust: dict[str, Any]) -> list[dict[str, Any]]:
    """Return what Codex's /hooks would show to a user who has only these settings."""
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as home:
        configure_codex(Path(home), trust)
        command = [isolation.find_program("codex"), "app-server"]
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL, "encoding": "utf-8"}
        env = isolation.environment(Path(home))
        with processes.start(command, cwd=home, env=env, **pipes) as server:
            limit = threading.Timer(30, processes.signal_group, [server.pid], {"force": True})
            limit.start()
            try:
                _ask(server, "initialize", clientInfo={"name": "isdlc", "version": "0"})
                return list(_ask(server, "hooks/list", cwds=[project])["data"][0]["hooks"])
            except (OSError, ValueError, LookupError):
                cause = "`codex app-server` did not list its hooks"
                raise IsdlcError(cause, remedy="Update Codex, and see /hooks in it.") from None
            finally:
                limit.cancel()
                processes.end_group(server)


def _ask(server: "subprocess.Popen[str]", method: str, **params: object) -> Any:
    """Put one question. The server exits when its input closes, so that stays open."""
    question = {"id": method, "method": method, "params": params}
    print(json.dumps(question), file=server.stdin, flush=True)
    for message in map(json.loads, server.stdout or ()):
        if message.get("id") == method:
            return message["result"]
    raise LookupError(method)
