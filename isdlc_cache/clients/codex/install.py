"""Our hooks in `.codex/hooks.json`, and whether Codex will run them."""

import os
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.codex import app_server, commands
from isdlc_cache.clients.shared import hookfile
from isdlc_cache.clients.shared.hookfile import HookFile
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.system import files, git, isolation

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
    command=commands.hook_command,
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
        app_server.configure(Path(home), decisions)
        listed = app_server.list_hooks(Path(home), Path(setup.root))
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
