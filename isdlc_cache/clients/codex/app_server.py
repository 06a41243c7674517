"""Asks `codex app-server` which hooks it would run, with no account and no network."""

import json
import subprocess
import threading
from pathlib import Path
from typing import Any

import tomlkit

from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import isolation, processes

PROGRAM = "codex"

_SECONDS = 30
_CLIENT = {"name": "isdlc", "version": "0"}
_ONLINE_FEATURES = (
    *("api_key_model_discovery", "apps", "daemon_auto_start", "daemon_updates"),
    *("in_app_updates", "plugins", "remote_plugin", "unbounded_connection_retries"),
)
_OFFLINE = {
    "model_provider": "fake_api",
    "check_for_update_on_startup": False,
    "web_search": "disabled",
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
    "otel": {"exporter": "none", "metrics_exporter": "none"},
    "features": dict.fromkeys(_ONLINE_FEATURES, False),
}


def configure(home: Path, more: dict[str, Any], url: str = "http://fake-api.invalid") -> None:
    """Write an offline configuration into a temporary home. The default URL leads nowhere."""
    provider = {"name": "fake", "base_url": f"{url}/v1", "env_key": "FAKE_API_KEY"}
    retries = {"request_max_retries": 0, "stream_max_retries": 0}
    config = {**_OFFLINE, "model_providers": {"fake_api": provider | retries}, **more}
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(tomlkit.dumps(config), "utf-8")


def list_hooks(home: Path, project: Path) -> list[dict[str, Any]]:
    """Return what /hooks would show. The server exits when its input closes, so that stays open."""
    questions = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": _CLIENT}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(project)]}},
    ]
    with processes.start(
        [isolation.find_program(PROGRAM), "app-server"],
        cwd=home,
        env=isolation.environment(home),
        stdin=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
    ) as server:
        limit = threading.Timer(_SECONDS, processes.signal_group, [server.pid], {"force": True})
        limit.start()
        try:
            answers = [_ask(server, question) for question in questions]
            return list(answers[-1]["data"][0]["hooks"])
        except (OSError, ValueError, LookupError):
            remedy = "Update Codex, and see /hooks in it."
            raise IsdlcError("`codex app-server` did not list its hooks", remedy=remedy) from None
        finally:
            limit.cancel()
            processes.end_group(server)


def _ask(server: "subprocess.Popen[str]", question: dict[str, Any]) -> Any:
    print(json.dumps(question), file=server.stdin, flush=True)
    for message in map(json.loads, server.stdout or ()):
        if message.get("id") == question["id"]:
            return message["result"]
    raise LookupError(question["method"])
