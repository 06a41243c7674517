"""Plans `uninstall`."""

from collections.abc import Sequence

from isdlc_cache.clients import table
from isdlc_cache.goals import storage
from isdlc_cache.project import paths
from isdlc_installer import blocks, install, migrations, registration
from isdlc_installer.plan import Plan
from isdlc_installer.survey import Survey
from isdlc_installer.target import Target


def plan_uninstall(target: Target, clients: Sequence[str] = ()) -> Plan:
    """Remove the named clients. With none named, or none left, remove everything."""
    plan = Plan(target)
    plan.require_clients(clients)
    if clients and set(plan.known_clients()) - set(clients):
        return install.plan_install(target, install.Choices(dropped=clients))
    plan.receipt.clients = []
    registration.unregister(plan, plan.known_clients() or [table.DEFAULT])
    owned = plan.owned_paths()
    if not target.is_user:
        for path in install.command_files(target.root):
            if not plan.is_unedited(path):
                plan.unpatch(path, blocks.MARKDOWN.remove)
        migrations.revert(plan)
        for path in install.IGNORED:
            plan.unpatch(path, blocks.GITIGNORE.remove)
        if plan.previous and plan.may_touch(paths.CACHE):
            plan.put(paths.CACHE, plan.backups.original(paths.CACHE))
        has_backups = ".isdlc/.gitignore" in plan.backups
        if plan.installed and not has_backups and Survey(target.root).isdlc:
            plan.notes.append(
                "The install was made in another checkout, so there are no backups here. Take"
                " iSDLC's own cache hook and manifest lookups from git if you want them back."
            )
        _leave_goal(plan)
    for path in owned:
        plan.disown(path)
    return plan


def _leave_goal(plan: Plan) -> None:
    if plan.may_touch(storage.LOCK) and plan.read(storage.LOCK) is not None:
        plan.put(storage.LOCK, None)
    if (plan.target.root / storage.STATE).exists():
        plan.notes.append(f"Kept your open goal's {storage.STATE}, which git no longer ignores.")
