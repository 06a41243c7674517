"""Plans `uninstall`."""

from isdlc_cache import layout
from isdlc_installer import blocks, install, migrations, registration
from isdlc_installer.plan import Plan
from isdlc_installer.target import Target


def plan_uninstall(target: Target) -> Plan:
    plan = Plan(target)
    registration.unregister(plan)
    owned = plan.owned_paths()
    if not target.is_user:
        for path in install.command_files(target.root):
            if not plan.is_unedited(path):
                plan.unpatch(path, blocks.MARKDOWN.remove)
        migrations.revert(plan)
        for path in install.IGNORED:
            plan.unpatch(path, blocks.GITIGNORE.remove)
        if plan.previous:
            plan.put(layout.CACHE, plan.backups.original(layout.CACHE))
        if (
            plan.installed
            and not plan.installed.starter
            and ".isdlc/.gitignore" not in plan.backups
        ):
            plan.notes.append(
                "The install was made in another checkout, so there are no backups here. Take"
                " iSDLC's own cache hook and manifest lookups from git if you want them back."
            )
    for path in owned:
        plan.disown(path)
    return plan
