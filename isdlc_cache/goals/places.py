"""Where a goal's files are, from the project's root."""

import os

from isdlc_cache.system import files

FOLDER = "session-context"
PURPOSE = "CLAUDE-soul-purpose.md"
ACTIVE = "CLAUDE-activeContext.md"
DECISIONS = "CLAUDE-decisions.md"
FEATURES = "CLAUDE-features.md"

# These stay on this machine.
LOCAL_STEM = ".claude/session-lifecycle.local"
STATE = f"{LOCAL_STEM}.md"
WAITING = f"{LOCAL_STEM}.pr.json"
LOCK = f"{LOCAL_STEM}.lock"


def goal_file(root: str, name: str) -> str:
    """The path of a file in the goal folder, in whichever letter case it was saved."""
    return files.find_file(os.path.join(root, FOLDER), name)
