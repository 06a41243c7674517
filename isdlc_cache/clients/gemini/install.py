"""Our hooks in `.gemini/settings.json`, and whether Gemini CLI will run them."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.gemini import home
from isdlc_cache.clients.shared import disabled_hooks
from isdlc_cache.clients.shared.hookfile import HookFile
from isdlc_cache.formats import jsoncomments, jsonfile
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.system import files

_MILLISECONDS = {
    "BeforeAgent": 5_000,
    "BeforeTool": 5_000,
    "AfterTool": 5_000,
    "AfterAgent": 10_000,
}
# Its status line shows a hook's name, and its settings turn one off by it.
_NAME = "isdlc"

HOOKS = HookFile(
    client="gemini",
    title="Gemini CLI",
    path=home.SETTINGS,
    handlers={event: {"name": _NAME, "timeout": time} for event, time in _MILLISECONDS.items()},
    matchers={"BeforeTool": "^invoke_agent$"},
    stop_event="AfterAgent",
    approval="Gemini CLI will ask you to trust this folder, and to accept each agent in"
    " .gemini/agents. Start it in this folder: it finds no hooks from a subfolder.",
    allows_comments=True,
)


def obstacles(setup: Setup) -> Iterator[Finding]:
    yield from disabled_hooks.in_environment()
    user_file = home.folder() / "settings.json"
    user, project = jsoncomments.read_object(user_file), HOOKS.read(setup)
    if jsonfile.lookup(jsonfile.merge(user, project), "hooksConfig", "enabled") is False:
        is_projects = jsonfile.lookup(project, "hooksConfig", "enabled") is False
        yield disabled_hooks.turned_off(
            "hooksConfig.enabled", HOOKS.path if is_projects else user_file
        )
    for place, settings in ((user_file, user), (HOOKS.path, project)):
        if _NAME in jsonfile.strings(jsonfile.lookup(settings, "hooksConfig", "disabled")):
            yield disabled_hooks.turned_off(f"`{_NAME}` under hooksConfig.disabled", place)
    if absence := disabled_hooks.absence("gemini"):
        yield absence
        return
    asks = jsonfile.lookup(user, "security", "folderTrust", "enabled") is not False
    yield disabled_hooks.folder_trust(
        HOOKS.title, "gemini", is_trusted=not asks or _is_trusted(setup)
    )
    if waiting := _unaccepted_agents(setup):
        names = join_truncated(waiting)
        message = f"Gemini CLI does not offer agents that you have not accepted: {names}."
        yield Finding("warning", "approval", message, "Run `gemini` here, and accept them.")


def _is_trusted(setup: Setup) -> bool:
    if (forced := os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return forced == "true"
    path = (
        os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or home.folder() / "trustedFolders.json"
    )
    verdict = None
    # The longest rule that applies decides.
    for rule, level in sorted(jsoncomments.read_object(path).items(), key=lambda r: len(r[0])):
        if files.is_inside(setup.root, os.path.dirname(rule) if level == "TRUST_PARENT" else rule):
            verdict = level
    return verdict in ("TRUST_FOLDER", "TRUST_PARENT")


def _unaccepted_agents(setup: Setup) -> list[str]:
    record = jsoncomments.read_object(home.folder() / "acknowledgments/agents.json")
    accepted = jsonfile.members(record, setup.root).values()
    paths = sorted(Path(setup.root).glob(".gemini/agents/[!_]*.md"))
    return [
        p.stem for p in paths if hashlib.sha256(files.read_bytes(p)).hexdigest() not in accepted
    ]
