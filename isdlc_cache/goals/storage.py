"""Guarding the files in `.claude/` that stay on this machine, which a clone could ship or link."""

import os

from isdlc_cache.project import signing
from isdlc_cache.system import files, git
from isdlc_cache.system.locks import Lock

FOLDER = "session-context"
PURPOSE = "CLAUDE-soul-purpose.md"
ACTIVE = "CLAUDE-activeContext.md"
DECISIONS = "CLAUDE-decisions.md"
FEATURES = "CLAUDE-features.md"

# These stay on this machine.
LOCAL_STEM = ".claude/session-lifecycle.local"
STATE = f"{LOCAL_STEM}.md"
PENDING_REQUESTS = f"{LOCAL_STEM}.pr.json"
LOCK = f"{LOCAL_STEM}.lock"


def goal_file(root: str, name: str) -> str:
    """The path of a file in the goal folder, in whichever letter case it was saved."""
    return files.find_file(os.path.join(root, FOLDER), name)


def lock(root: str, timeout: float = 60) -> Lock:
    """Held for every change to the goal files and to the local ones."""
    path = os.path.join(root, LOCK)
    files.require_inside(os.path.dirname(path), root)
    return Lock(path, timeout)


def exists(root: str, path: str) -> bool:
    """We make no links, so one counts as no file."""
    return os.path.exists(path) and not os.path.islink(path) and files.is_inside(path, root)


def is_cloned(path: str) -> bool:
    """Whether it may have come with a clone. Then it counts only if it bears our `seal`."""
    return git.is_tracked(path)


def seal(root: str, text: str) -> str:
    """Proof that this user wrote `text` in this very checkout."""
    sealer = signing.sealer()
    sealer.update(os.fsencode(os.path.realpath(root)) + b"\0" + text.encode(errors="replace"))
    return sealer.hexdigest()


def remove(root: str, path: str) -> None:
    files.require_inside(os.path.dirname(path), root)
    files.remove(path)


def hide_from_git(root: str) -> None:
    """Without an install there is no `.gitignore` of ours, so git's private list is used."""
    if not files.on_path("git"):
        return
    answer = git.attempt(root, "check-ignore", "--quiet", "--no-index", LOCK)
    is_shown = answer.returncode == 1
    if not is_shown:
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
