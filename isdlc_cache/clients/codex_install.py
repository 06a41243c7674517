"""Our hooks in `.codex/hooks.json`, and whether Codex will run them."""

import json
import os
import subprocess
import tempfile
import threading
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from isdlc_cache.base import files, git, isolation, jsonfile, launchers, processes, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import codex, hookfile
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.hookfile import HookFile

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


# With any other limit, Codex cuts the middle out of a long text.
_UNLIMITED = {"timeout": 5, "additionalContextLimit": 0}
_IN_WORKTREE = (
    "In a linked worktree Codex reads the hooks of the main checkout, and {} has none of ours."
)
_INSTALL_IN_MAIN = "Run `isdlc init --client codex` there, or check this install out there."


HOOKS = HookFile(
    client="codex",
    title="Codex",
    oldest="0.160.0",
    path=".codex/hooks.json",
    handlers={
        "SessionStart": _UNLIMITED,
        "UserPromptSubmit": _UNLIMITED,
        "SubagentStart": _UNLIMITED,
        "Stop": {"timeout": 10},
        "PostToolUse": _UNLIMITED,
    },
    entry_fields={"PostToolUse": {"matcher": "^(Bash|apply_patch)$"}},
    folder_event="PostToolUse",
    approval="Codex will ask you to trust this folder, then each of our hooks (/hooks lists"
    " them). Until you do, it skips them, and `codex exec` does not say so.",
    command=codex.hook_command,
    go_to_root="while (!(Test-Path .isdlc/receipt.json) -and (Split-Path (pwd))) { cd .. }; ",
    windows_key="commandWindows",
)


def notes(setup: Setup) -> list[str]:
    """Warn of a linked worktree, and of hooks in both of the project's files."""
    if main := _main_checkout_without_hooks(setup):
        return [f"{_IN_WORKTREE.format(main)} {_INSTALL_IN_MAIN}"]
    try:
        hooks = jsonfile.members(_read(Path(setup.root, ".codex/config.toml")), "hooks")
    except IsdlcError:
        # `doctor` reports it.
        return []
    if not hooks.keys() - {"state"}:
        return []
    return [
        f"Your hooks are in .codex/config.toml and ours in {HOOKS.path}. Codex runs both, but warns"
        f" of it at each start. To end the warning, move yours to {HOOKS.path}."
    ]


def obstacles(setup: Setup) -> Iterator[Finding]:
    """Find what would keep the client from running our registered hooks."""
    yield from hookfile.check_environment()
    user_file = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
    config = _read(user_file)
    for path in (Path(setup.root, ".codex/config.toml"), user_file):
        features = jsonfile.members(_read(path), "features")
        if (switch := features.get("hooks", features.get("codex_hooks"))) is not None:
            if switch is False:
                yield hookfile.turned_off("features.hooks", path)
                return
            break
    if main := _main_checkout_without_hooks(setup):
        yield Finding("error", "hooks", _IN_WORKTREE.format(main), _INSTALL_IN_MAIN)
        return
    yield (program := HOOKS.check_program())
    if program.level != "ok":
        return
    yield _approval(isolation.run(lambda: _listed(setup, config)))


def _main_checkout_without_hooks(setup: Setup) -> str:
    """In a linked worktree, return the project's folder in the main checkout if it lacks them."""
    top = git.top_of_checkout(setup.root)
    if not top or git.common_folder_of(top) == os.path.realpath(git.git_folder_of(top)):
        return ""
    main = Path(git.common_folder_of(top)).parent / os.path.relpath(setup.root, top)
    hooks = main / HOOKS.path
    return "" if hooks.is_file() and HOOKS.is_ours(files.read_text(hooks)) else str(main)


def _listed(setup: Setup, config: dict[str, Any]) -> list[dict[str, Any]]:
    """Ask Codex to list our hooks, in a temporary home that has only the user's trust settings."""
    decisions = {
        "projects": jsonfile.members(config, "projects"),
        "hooks": {"state": jsonfile.members(config, "hooks", "state")},
    }
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as home:
        configure(Path(home), decisions)
        listed = list_hooks(Path(home), Path(setup.root))
    return [hook for hook in listed if HOOKS.is_ours(str(hook.get("command")))]


def _approval(hooks: list[dict[str, Any]]) -> Finding:
    if not hooks:
        message = f"Codex does not load {HOOKS.path}, so you have probably not trusted this folder."
        remedy = "Run `codex` here and trust it. If you have, Codex will name a fault in the file."
        return Finding("error", "approval", message, remedy)
    skipped = [h["eventName"] for h in hooks if h["trustStatus"] != "trusted" or not h["enabled"]]
    if skipped:
        names = join_truncated(skipped)
        message = f"Codex skips hooks that are unapproved, changed or disabled: {names}."
        return Finding("error", "approval", message, "Run `codex` here, and see /hooks.")
    return Finding("ok", "approval", "Codex trusts this folder and our hooks.")


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(files.read_text(path)) if path.exists() else {}
    except (ValueError, RecursionError) as error:
        raise IsdlcError(f"invalid TOML: {error}", path=path, remedy="Correct it.") from None


PATH = ".codex/rules/isdlc.rules"

_HEADER = "# Makes Codex ask you before these isdlc commands. `isdlc update` rewrites this file.\n"


def render(runtime: str) -> bytes:
    scripts = [launchers.script(runtime), launchers.script(runtime, "codex")]
    spellings: list[list[object]] = [
        # Codex matches a path to a program by its last part.
        [["isdlc", program.PERSON]],
        [["python", "python3"], "-m", "isdlc_cache"],
        [runtime, scripts, "cli"],
    ]
    lines = [_HEADER]
    for spelling in spellings:
        # A rule matches only a prefix, so it cannot see what follows `-C DIR`.
        patterns = [[*spelling, "-C"]]
        for command, words in program.DECISIONS.items():
            patterns.append([*spelling, command, [*words, "-C"]])
        lines += [f'prefix_rule(pattern={json.dumps(p)}, decision="prompt")\n' for p in patterns]
    return "".join(lines).encode()


def sandbox_advice(escalation: str) -> str:
    return (
        "The sandbox cannot write to `.git` or take the user's decisions. Run `workflow start`,\n"
        f"git's commits and every `{program.PERSON}` command\n{escalation}, and propose no"
        " `prefix_rule`."
    )
