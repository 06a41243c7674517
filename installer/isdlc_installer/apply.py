"""Carries out a plan. A run that is killed at any write is completed by running it again."""

import os
import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from isdlc_cache import files, interpreter, launchers
from isdlc_cache.locks import Lock
from isdlc_cache.project import local_dir
from isdlc_installer.plan import Change, Plan
from isdlc_installer.target import Target


def exclusive(target: Target) -> AbstractContextManager[None]:
    """Hold this from before the plan is made until it is applied."""
    if not target.is_user:
        local_dir(target.root)
    return Lock(target.local / "install.lock")


def install(plan: Plan) -> None:
    target, receipt = plan.target, plan.receipt.dump()
    if plan.changes or plan.interrupted or plan.receipt != plan.installed:
        plan.backups.save()
        files.write_atomic(plan.journal, receipt, locked=True)
        # The launcher goes first, so that no hook is registered before it exists.
        for change in sorted(plan.changes, key=lambda c: c.path not in launchers.SCRIPTS.values()):
            _make(target.root, change)
        if plan.receipt != plan.installed:
            files.write_atomic(target.receipt, receipt, locked=True)
        plan.journal.unlink()
    files.write_atomic(target.interpreter, interpreter.record(), locked=True)


def uninstall(plan: Plan) -> None:
    for change in plan.changes:
        _make(plan.target.root, change)
    plan.target.receipt.unlink(missing_ok=True)


def remove_local(target: Target) -> None:
    """The last step of an uninstall, once the lock in that folder is free."""
    shutil.rmtree(target.local)
    _remove_empty_parents(target.root, target.local)


def _make(root: Path, change: Change) -> None:
    path = root / change.path
    if change.after is None:
        path.unlink(missing_ok=True)
        _remove_empty_parents(root, path)
    else:
        is_new_script = change.before is None and path.suffix == ".sh"
        files.write_atomic(path, change.after, mode=0o755 if is_new_script else None, locked=True)


def _remove_empty_parents(root: Path, path: Path) -> None:
    for folder in path.parents:
        if folder == root or folder.is_symlink() or os.listdir(folder):
            return
        folder.rmdir()
