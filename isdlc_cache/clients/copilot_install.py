"""Our hooks in `.github/hooks/isdlc.json`, and whether Copilot CLI will run them."""

from collections.abc import Iterator
from pathlib import Path

from isdlc_cache.base import files, git, jsonfile, launchers
from isdlc_cache.clients import copilot, hookfile
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.hookfile import HookFile

_SECONDS = {
    "sessionStart": 5,
    "userPromptSubmitted": 5,
    "postToolUse": 5,
    "subagentStart": 5,
    "agentStop": 10,
}
_PROJECT_SETTINGS = (
    *(".github/copilot/settings.json", ".github/copilot/settings.local.json"),
    *launchers.SETTINGS_FILES.values(),
)

# We register no preToolUse hook. If it failed it would deny the tool call, and a brief added
# there would also stay in the parent's context.
HOOKS = HookFile(
    client="copilot",
    title="Copilot CLI",
    oldest="1.0.92",
    path=".github/hooks/isdlc.json",
    handlers={event: {"timeoutSec": seconds} for event, seconds in _SECONDS.items()},
    stop_event="agentStop",
    approval="Copilot CLI will ask you to trust this folder. Have it remember that: until then,"
    " `copilot -p` skips the hooks without a word.",
    windows_key="powershell",
    is_grouped=False,
    header={"version": 1},
)


def obstacles(setup: Setup) -> Iterator[Finding]:
    """Find what would keep the client from running our registered hooks."""
    yield from hookfile.check_environment()
    home = Path(copilot.home())
    in_project = [Path(setup.root, name) for name in (HOOKS.path, *_PROJECT_SETTINGS)]
    for path in (home / "settings.json", *in_project):
        if jsonfile.read_with_comments(path).get("disableAllHooks") is True:
            yield hookfile.turned_off("disableAllHooks", path)
    if git.in_repository(setup.root) and git.ask(setup.root, "rev-parse", "--show-prefix"):
        message = (
            "Copilot CLI looks for hooks only at the top of a repository, and this is below it."
        )
        yield Finding("error", "hooks", message, "Install there, or use another client here.")
    yield (program := HOOKS.check_program())
    if program.level != "ok":
        return
    trusted = jsonfile.strings(
        jsonfile.read_with_comments(home / "config.json").get("trustedFolders")
    )
    # A worktree is trusted with its main checkout.
    top = git.top_of_checkout(setup.root)
    places = [setup.root, git.common_folder_of(top)] if top else [setup.root]
    is_trusted = any(files.is_inside(place, folder) for folder in trusted for place in places)
    yield HOOKS.folder_trust(is_trusted=is_trusted)
