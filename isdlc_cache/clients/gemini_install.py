"""Our hooks in `.gemini/settings.json`, and whether Gemini CLI will run them."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from isdlc_cache.base import files, jsonfile
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import hookfile
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.gemini import PROJECT_FILE, user_folder
from isdlc_cache.clients.hookfile import HookFile

_MILLISECONDS = {
    "BeforeAgent": 5_000,
    "BeforeTool": 5_000,
    "AfterTool": 5_000,
    "AfterAgent": 10_000,
}
# Gemini CLI shows this name in its status line, and `hooksConfig.disabled` can list it.
_NAME = "isdlc"

HOOKS = HookFile(
    client="gemini",
    title="Gemini CLI",
    oldest="0.60.0",
    path=PROJECT_FILE,
    handlers={event: {"name": _NAME, "timeout": time} for event, time in _MILLISECONDS.items()},
    # In sequence, each hook gets the call as the one before left it, so no rewrite is lost.
    entry_fields={"BeforeTool": {"matcher": "^invoke_agent$", "sequential": True}},
    stop_event="AfterAgent",
    approval="Gemini CLI will ask you to trust this folder, and to accept each agent in"
    " .gemini/agents. Start it in this folder: it finds no hooks from a subfolder.",
    allows_comments=True,
)


def obstacles(setup: Setup) -> Iterator[Finding]:
    """Find what would keep the client from running our registered hooks."""
    yield from hookfile.check_environment()
    if os.path.realpath(setup.run_from) != setup.root:
        message = (
            f"Gemini CLI gets no context when it is started here: it reads {HOOKS.path} only in"
            " the folder where it starts."
        )
        yield Finding("warning", "subfolders", message, f"Start it in {setup.root}.")
    user_file = user_folder() / "settings.json"
    user, project = jsonfile.read_with_comments(user_file), HOOKS.read(setup)
    if jsonfile.lookup(jsonfile.merge(user, project), "hooksConfig", "enabled") is False:
        is_projects = jsonfile.lookup(project, "hooksConfig", "enabled") is False
        yield hookfile.turned_off("hooksConfig.enabled", HOOKS.path if is_projects else user_file)
    for place, settings in ((user_file, user), (HOOKS.path, project)):
        if _NAME in jsonfile.strings(jsonfile.lookup(settings, "hooksConfig", "disabled")):
            yield hookfile.turned_off(f"`{_NAME}` under hooksConfig.disabled", place)
    yield (program := HOOKS.check_program())
    if program.level != "ok":
        return
    asks = jsonfile.lookup(user, "security", "folderTrust", "enabled") is not False
    yield HOOKS.folder_trust(is_trusted=not asks or _is_trusted(setup))
    if waiting := _unaccepted_agents(setup):
        names = join_truncated(waiting)
        message = f"Gemini CLI does not offer agents that you have not accepted: {names}."
        yield Finding("warning", "approval", message, "Run `gemini` here, and accept them.")


def _is_trusted(setup: Setup) -> bool:
    if (forced := os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return forced == "true"
    path = (
        os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or user_folder() / "trustedFolders.json"
    )
    verdict = None
    # The longest rule that applies decides.
    for rule, level in sorted(jsonfile.read_with_comments(path).items(), key=lambda r: len(r[0])):
        if files.is_inside(setup.root, os.path.dirname(rule) if level == "TRUST_PARENT" else rule):
            verdict = level
    return verdict in ("TRUST_FOLDER", "TRUST_PARENT")


def _unaccepted_agents(setup: Setup) -> list[str]:
    record = jsonfile.read_with_comments(user_folder() / "acknowledgments/agents.json")
    accepted = jsonfile.members(record, setup.root).values()
    paths = sorted(Path(setup.root).glob(".gemini/agents/[!_]*.md"))
    return [
        p.stem for p in paths if hashlib.sha256(files.read_bytes(p)).hexdigest() not in accepted
    ]
