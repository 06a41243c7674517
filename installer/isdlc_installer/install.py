"""Plans `init`, `update` and `uninstall`."""

from collections.abc import Sequence
from dataclasses import dataclass

from isdlc_cache.base import config, files, jsonfile, paths
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Registration
from isdlc_cache.work.goals import storage
from isdlc_installer import commands, migrations, obstacles, registration, starter, upstream
from isdlc_installer.commands import Templates
from isdlc_installer.plan import COMMENT_BLOCK, MARKDOWN_BLOCK, Plan
from isdlc_installer.target import Receipt, Target

_IGNORED = {
    ".isdlc/.gitignore": "/local/\n/session-cache.md\n*.isdlc-tmp",
    ".claude/.gitignore": "/session-lifecycle.local.*\n/settings.local.json",
}
# Only our own state is ignored. In a real iSDLC install, that is the user's choice.
_STATE_IGNORED = {".isdlc/.gitignore": "\n/state.json\n/projects/*/state.json"}


@dataclass(frozen=True)
class Choices:
    """The options that the user gave. Any other keeps its value from the existing install."""

    scope: str | None = None
    runtime: str | None = None
    added: Sequence[str] = ()
    dropped: Sequence[str] = ()
    starter: bool | None = None
    delivery: str = ""


def plan_install(target: Target, choices: Choices | None = None) -> Plan:
    choices, plan = choices or Choices(), Plan(target)
    previous = plan.previous or plan.receipt
    previous.refuse_downgrade(target.receipt)
    clients = dict.fromkeys([*previous.clients, *registration.orphaned(plan), *choices.added])
    plan.receipt = Receipt(
        scope=choices.scope or previous.scope,
        runtime=choices.runtime or previous.runtime,
        clients=[name for name in clients if name not in choices.dropped] or [table.DEFAULT],
    )
    if plan.previous and (previous.scope, plan.receipt.scope) == ("project", "local"):
        plan.notes.append("The hooks leave the tracked files. A commit turns them off for others.")
    plan.delivery, templates = choices.delivery, Templates(target.root)
    survey = None if target.is_user else starter.Survey(target.root)
    if survey:
        plan.receipt.starter = starter.is_chosen(plan, survey, choices.starter)
    registrations = registration.register(plan)
    for registered in registrations.values():
        if registered.start_skill:
            commands.plan_start(plan, registered, templates)
    if survey:
        _plan_project(plan, survey, templates, registrations)
    for path in plan.owned_paths():
        if path not in plan.receipt.files:
            plan.disown(path)
    for finding in obstacles.find(registration.bare_setup(target, plan.receipt), plan.receipt):
        plan.notes.append(f"{finding.message} {finding.remedy}".strip())
    return plan


def _plan_project(
    plan: Plan, survey: starter.Survey, templates: Templates, clients: dict[str, Registration]
) -> None:
    for path, patterns in _IGNORED.items():
        if plan.receipt.starter or not survey.upstream:
            patterns += _STATE_IGNORED.get(path, "")
        plan.patch(path, COMMENT_BLOCK.put(plan.read(path), patterns, path), COMMENT_BLOCK.remove)
    _plan_settings(plan, templates)
    migrations.keep_other_tools_rules(plan)
    if not plan.previous and plan.may_touch(paths.CACHE):
        plan.backups.note(paths.CACHE, plan.read(paths.CACHE), None)
    if plan.receipt.starter:
        starter.plan_files(plan, survey, templates)
    upstream.plan_manifests(plan)
    planned = commands.plan_commands(plan, templates, has_upstream=bool(survey.upstream))
    ours = list(plan.generated)
    for name, registered in clients.items():
        ours += [shared.path for shared in registered.shared if not shared.path.startswith("..")]
        if folder := registered.skill_folder:
            commands.plan_skills(plan, table.find(name), folder, planned, templates)
    if plan.receipt.starter:
        ours += [f"{templates.home}run/gates.json", f"{templates.home}run/plan.md"]
    plan.notes += obstacles.linter_notes(plan.target.root, [*ours, *plan.receipt.files])


def _plan_settings(plan: Plan, templates: Templates) -> None:
    """Write `isdlc.toml`. If only `init --delivery` has changed it, it still counts as unedited."""
    path, key = config.PROJECT_FILE, "cache.delivery"
    data, delivery = templates.render("isdlc.toml").encode(), plan.delivery
    if not delivery and plan.is_unedited(path):
        written = config.parse(files.decode(plan.read(path) or b""), path)
        delivery = jsonfile.lookup(written, "cache", "delivery")
    if delivery:
        data = config.with_value(data, path, key, delivery)
    if not plan.own(path, data) and plan.delivery:
        plan.put(path, config.with_value(plan.read(path) or b"", path, key, plan.delivery))


def plan_uninstall(target: Target, clients: Sequence[str] = ()) -> Plan:
    """Remove the named clients. With none named, or none left, remove everything."""
    plan = Plan(target)
    plan.require_clients(clients)
    if clients and set(plan.known_clients()) - set(clients):
        return plan_install(target, Choices(dropped=clients))
    registration.unregister(plan, plan.known_clients() or [table.DEFAULT])
    if not target.is_user:
        _revert_project(plan)
    for path in plan.owned_paths():
        plan.disown(path)
    return plan


def _revert_project(plan: Plan) -> None:
    root = plan.target.root
    for path in commands.command_files(root).values():
        if not plan.is_unedited(path):
            plan.unpatch(path, MARKDOWN_BLOCK.remove)
    upstream.revert_manifests(plan)
    for path in _IGNORED:
        plan.unpatch(path, COMMENT_BLOCK.remove)
    for path in (paths.CACHE, storage.LOCK):
        if plan.previous and plan.may_touch(path):
            plan.put(path, plan.backups.original(path))
    state = [storage.STATE, storage.PENDING_REQUESTS]
    if not starter.Survey(root).upstream:
        state.append(".isdlc/state.json")
    elif plan.installed and ".isdlc/.gitignore" not in plan.backups:
        plan.notes.append(
            "The install was made in another checkout, so there are no backups here. Take"
            " iSDLC's own cache hook and manifest lookups from git if you want them back."
        )
    if kept := [path for path in state if (root / path).exists()]:
        plan.notes.append(
            "Kept the state of your goal and workflows, which git no longer ignores:"
            f" {', '.join(kept)}. Delete it unless you may install isdlc again."
        )
