"""Carries out a plan. If a run is killed at any write, running it again completes it."""

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from isdlc_cache.base import files, git, launchers, paths
from isdlc_cache.context import generated
from isdlc_installer import migrations
from isdlc_installer.plan import Change, Plan
from isdlc_installer.target import Target


def checked_changes(plan: Plan) -> list[Change]:
    """List every change to a file, and check each path, so that no run stops halfway."""
    target, changes, is_staying = plan.target, plan.changes, bool(plan.receipt.clients)
    # The receipt is removed with the last client.
    after = plan.receipt.dump() if is_staying else None
    before = plan.installed.dump() if plan.installed else None
    if before != after:
        changes.append(Change(target.receipt.relative_to(target.root).as_posix(), before, after))
    written = [plan.journal, target.local / "backups/index.json", target.receipt]
    if not target.is_user:
        # The files that deliver lost instructions, which git ignores.
        root = str(target.root)
        stored = {name: generated.stored(root, name) or "" for name in generated.existing(root)}
        for name in sorted({*stored, *plan.generated}):
            old = stored.get(name, "").encode(errors="replace")
            new = plan.generated.get(name, "").encode(errors="replace")
            if old != new:
                changes.append(Change(name, old or None, new or None))
        if is_staying:
            written.append(target.root / paths.CACHE)
    for path in [*written, *(target.root / change.path for change in changes)]:
        target.require_writable(path)
    return changes


def records(plan: Plan) -> list[str]:
    """Name what an install writes besides the plan's changes."""
    in_home = f"~/{launchers.STATE_FOLDER}/"
    if plan.target.is_user:
        return ["~/.claude/isdlc/", in_home]
    places = [".isdlc/local/", paths.CACHE, in_home]
    if plan.generated and git.top_of_checkout(str(plan.target.root)):
        places.append(".git/info/exclude")
    return places


def exclusive(target: Target) -> AbstractContextManager[None]:
    """Return the install's lock. Hold it from before the plan is made until it is applied."""
    if not target.is_user:
        paths.local_dir(target.root, "backups")
    return files.Lock(target.local / "install.lock")


def carry_out(make_plan: Callable[[], Plan], *, is_dry: bool) -> tuple[Plan, list[Change]]:
    """Check a plan and, unless this is a dry run, apply it. One with no client uninstalls."""
    # The first plan refuses bad input before even the lock is created.
    plan = make_plan()
    target, changes = plan.target, checked_changes(plan)
    if is_dry:
        return plan, changes
    with exclusive(target):
        plan = make_plan()
        (install if plan.receipt.clients else _uninstall)(plan)
    if not plan.receipt.clients:
        # This machine's records go last, because the lock is among them.
        shutil.rmtree(target.local)
        _remove_empty_parents(target.root, target.local)
    return plan, changes


def install(plan: Plan) -> None:
    target, receipt = plan.target, plan.receipt.dump()
    if plan.changes or plan.interrupted or plan.receipt != plan.installed:
        plan.backups.save()
        target.write_record(plan.journal, receipt)
        # The launcher goes first, so that no hook is registered before it exists.
        for change in sorted(plan.changes, key=lambda c: c.path not in launchers.EVERY_SCRIPT):
            _make(target, change)
        if plan.receipt != plan.installed:
            target.write(target.receipt, receipt)
        plan.journal.unlink()
    if not target.is_user:
        generated.sync(str(target.root), plan.generated)
    launchers.save(str(target.root))
    migrations.remove_earlier_record(target)


def _uninstall(plan: Plan) -> None:
    if not plan.target.is_user:
        generated.sync(str(plan.target.root), {})
    launchers.remove(str(plan.target.root))
    for change in plan.changes:
        _make(plan.target, change)
    files.remove(plan.target.receipt)


def _make(target: Target, change: Change) -> None:
    path = target.root / change.path
    if change.after is None:
        target.require_touchable(path)
        files.remove(path)
        _remove_empty_parents(target.root, path)
    else:
        is_new_script = change.before is None and path.suffix == ".sh"
        target.write(path, change.after, mode=0o755 if is_new_script else None)


def _remove_empty_parents(root: Path, path: Path) -> None:
    for folder in path.parents:
        if folder == root or folder.is_symlink() or os.listdir(folder):
            return
        folder.rmdir()
