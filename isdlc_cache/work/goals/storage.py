"""Names the goal files, and guards the local ones against what a clone could ship or link."""

import os
import re
import zlib

from isdlc_cache.base import files, git, signing

FOLDER = "session-context"
PURPOSE = "CLAUDE-soul-purpose.md"
ACTIVE = "CLAUDE-activeContext.md"
DECISIONS = "CLAUDE-decisions.md"
FEATURES = "CLAUDE-features.md"
PATTERNS = "CLAUDE-patterns.md"
TROUBLESHOOTING = "CLAUDE-troubleshooting.md"
NOTES = (PATTERNS, TROUBLESHOOTING)
# Folders with a file for each closed goal, and for the decisions of each.
CLOSED = "closed"
CLOSED_DECISIONS = "decisions"

# These stay on this machine.
LOCAL_STEM = ".claude/session-lifecycle.local"
STATE = f"{LOCAL_STEM}.md"
PENDING_REQUESTS = f"{LOCAL_STEM}.pr.json"
LOCK = f"{LOCAL_STEM}.lock"

# A folder of the same name may hold the user's own notes.
ARCHIVED = r"\d{4}-\d\d-\d\d-\d{6}-[^/\\]*\.md"


def goal_file(root: str, name: str) -> str:
    """Return the path of a file in the goal folder, in whichever letter case it was saved."""
    return files.find_file(os.path.join(root, FOLDER), name)


def list_archive(root: str, folder: str) -> list[str]:
    """List a folder of the archive, oldest first, by paths from the goal folder."""
    path = goal_file(root, folder)
    names = sorted(os.listdir(path)) if os.path.isdir(path) else []
    return [f"{os.path.basename(path)}/{name}" for name in names if re.fullmatch(ARCHIVED, name)]


def lock(root: str, timeout: float = 60) -> files.Lock:
    """Return the lock that every change to the goal files and the local files takes."""
    path = os.path.join(root, LOCK)
    files.require_inside(os.path.dirname(path), root)
    return files.Lock(path, timeout)


def exists(root: str, path: str) -> bool:
    """Say whether a local file exists. We make no links, so a link does not count."""
    return os.path.exists(path) and not os.path.islink(path) and files.is_inside(path, root)


def sign(root: str, text: str) -> str:
    """Return a signature that proves that this user wrote `text` in this checkout."""
    digest = signing.keyed_hash()
    digest.update(os.fsencode(os.path.realpath(root)) + b"\0" + text.encode(errors="replace"))
    return digest.hexdigest()


def fingerprint(text: str) -> str:
    """Return the short hash, ignoring whitespace, that we store in place of a text."""
    return f"{zlib.crc32(''.join(text.split()).encode(errors='replace')):08x}"


def remove(root: str, path: str) -> None:
    files.require_inside(os.path.dirname(path), root)
    files.remove(path)


def hide_from_git(root: str) -> None:
    """Add the local files to `.git/info/exclude`, unless git already ignores them."""
    if not git.in_repository(root) or git.ask(root, "check-ignore", "--no-index", LOCK):
        return
    # A worktree shares this folder with its main checkout, so it may lie outside the project.
    git_folder = os.path.join(root, git.run(root, "rev-parse", "--git-common-dir"))
    path = os.path.join(git_folder, "info", "exclude")
    if not files.is_inside(path, git_folder):
        return
    pattern = f"**/{LOCAL_STEM}.*\n".encode()
    before = files.read_bytes(path) if os.path.exists(path) else b""
    if pattern not in before:
        files.write_atomic(path, before + b"\n" + pattern, inside=git_folder)
