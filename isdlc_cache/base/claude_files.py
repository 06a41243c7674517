"""Where Claude Code keeps its settings. Both its adapter and the door read them."""

import os
import sys

from isdlc_cache.base import git, launchers
from isdlc_cache.base.errors import IsdlcError

# Where an administrator puts the settings that users cannot override.
MANAGED_FOLDER = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}.get(sys.platform, "/etc/claude-code")
DROP_INS = "managed-settings.d"


def user_folder() -> str:
    """Return the folder with the user's own settings, agents and transcripts."""
    folder = os.environ.get("CLAUDE_CONFIG_DIR")
    return os.path.abspath(folder or os.path.expanduser("~/.claude"))


def git_root(folder: str) -> str:
    """Return the main checkout whose local settings the client obeys in `folder`, or ""."""
    try:
        top = git.top_of_checkout(folder)
        common = git.common_folder_of(top) if top else ""
    except IsdlcError:
        return ""
    if os.path.basename(common) == ".git":
        top = os.path.dirname(common)
    # Dotfiles kept in git do not make the home folder a project's root.
    return "" if top == os.path.realpath(os.path.expanduser("~")) else top


def paths(scope: str) -> list[str]:
    """Return where a scope's files are or would be. A project's paths are relative to its root."""
    if scope in ("project", "local"):
        return [launchers.SETTINGS_FILES[scope]]
    if scope == "user":
        return [os.path.join(user_folder(), "settings.json")]
    found = [os.path.join(MANAGED_FOLDER, "managed-settings.json")]
    drop_ins = os.path.join(MANAGED_FOLDER, DROP_INS)
    try:
        names = sorted(os.listdir(drop_ins))
    except OSError:
        return found
    for name in names:
        if name.endswith(".json") and not name.startswith("."):
            found.append(os.path.join(drop_ins, name))
    return found
