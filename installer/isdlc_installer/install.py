"""Plans `init`, `update` and `uninstall`."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from isdlc_cache.base import config, files, git, jsonfile, paths
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Registration
from isdlc_cache.sources.frameworks.isdlc_files import DOCS_HOME
from isdlc_cache.work.goals import storage
from isdlc_installer import (
    checkers,
    commands,
    instructions,
    isdlc_manifests,
    migrations,
    reach,
    registration,
    starter,
)
from isdlc_installer.packaged_files import Templates
from isdlc_installer.plan import GITIGNORE_BLOCK, MARKDOWN_BLOCK, Plan
from isdlc_installer.receipt import Receipt, refuse_downgrade
from isdlc_installer.starter import Survey
from isdlc_installer.target import Target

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
    choices = choices or Choices()
    plan = Plan(target)
    previous = plan.previous or Receipt(scope="user" if target.is_user else "project", clients=[])
    refuse_downgrade(previous, target.receipt)
    clients = dict.fromkeys([*previous.clients, *registration.orphaned(plan), *choices.added])
    plan.receipt = Receipt(
        scope=choices.scope or previous.scope,
        runtime=choices.runtime or previous.runtime,
        clients=[name for name in clients if name not in choices.dropped] or [table.DEFAULT],
    )
    templates = Templates(target.root)
    survey = None if target.is_user else Survey(target.root)
    if survey:
        plan.receipt.starter = starter.is_chosen(plan, survey, choices.starter)
        plan.delivery = choices.delivery
    registration.plan_launcher(plan)
    registrations = registration.register(plan)
    for registered in registrations:
        commands.plan_start_skill(plan, registered, templates)
    if survey:
        _plan_project(plan, survey, templates)
        command_paths = commands.plan_commands(plan, survey, templates)
        for name, registered in zip(plan.receipt.clients, registrations, strict=True):
            if folder := registered.skill_folder:
                commands.plan_skills(plan, table.find(name), folder, command_paths, templates)
        _note_effects_on_team(plan, registrations)
        _note_checkers(plan, registrations)
    for path in plan.owned_paths():
        if path not in plan.receipt.files:
            plan.disown(path)
    for finding in reach.obstacles(registration.bare_setup(target, plan.receipt), plan.receipt):
        plan.notes.append(f"{finding.message} {finding.remedy}")
    return plan


def plan_uninstall(target: Target, clients: Sequence[str] = ()) -> Plan:
    """Remove the named clients. With none named, or none left, remove everything."""
    plan = Plan(target)
    plan.require_clients(clients)
    if clients and set(plan.known_clients()) - set(clients):
        return plan_install(target, Choices(dropped=clients))
    plan.receipt.clients = []
    registration.unregister(plan, plan.known_clients() or [table.DEFAULT])
    owned = plan.owned_paths()
    if not target.is_user:
        for path in commands.command_files(target.root):
            if not plan.is_unedited(path):
                plan.unpatch(path, MARKDOWN_BLOCK.remove)
        isdlc_manifests.revert(plan)
        if "codex" in plan.known_clients():
            instructions.plan_codex_settings(plan, "")
        for path in _IGNORED:
            plan.unpatch(path, GITIGNORE_BLOCK.remove)
        if plan.previous and plan.may_touch(paths.CACHE):
            plan.put(paths.CACHE, plan.backups.original(paths.CACHE))
        has_backups = ".isdlc/.gitignore" in plan.backups
        if plan.installed and not has_backups and Survey(target.root).isdlc:
            plan.notes.append(
                "The install was made in another checkout, so there are no backups here. Take"
                " iSDLC's own cache hook and manifest lookups from git if you want them back."
            )
        _keep_goal_state(plan)
    for path in owned:
        plan.disown(path)
    return plan


def _note_effects_on_team(plan: Plan, registrations: list[Registration]) -> None:
    root = plan.target.root
    paths: list[str] = []
    for registered in registrations:
        paths += registered.owned
        paths += [shared.path for shared in registered.shared if not shared.is_personal]
    if plan.previous and plan.previous.scope == "project" and plan.receipt.scope == "local":
        plan.notes.append(
            f"The hooks leave {join_truncated(paths)}. Committing that turns them off for others."
        )
    is_new = plan.receipt.scope == "project" and not plan.previous
    if is_new and root.is_dir() and shutil.which("git"):
        for path in paths:
            if git.ask(root, "check-ignore", path):
                plan.notes.append(f"Git ignores {path}, so each clone needs its own `isdlc init`.")


def _note_checkers(plan: Plan, registrations: list[Registration]) -> None:
    ours = [*plan.receipt.files, *plan.generated]
    for registered in registrations:
        ours += [shared.path for shared in registered.shared if not shared.path.startswith("..")]
    if plan.receipt.starter:
        ours += [f"{DOCS_HOME}run/gates.json", f"{DOCS_HOME}run/plan.md"]
    plan.notes += checkers.notes(plan.target.root, ours)


def _plan_project(plan: Plan, survey: Survey, templates: Templates) -> None:
    for path, patterns in _IGNORED.items():
        if plan.receipt.starter or not survey.isdlc:
            patterns += _STATE_IGNORED.get(path, "")
        ignored = GITIGNORE_BLOCK.put(plan.read(path), patterns, path)
        plan.patch(path, ignored, GITIGNORE_BLOCK.remove)
    _plan_settings(plan, templates)
    migrations.keep_other_tools_rules(plan)
    is_first = not plan.previous and plan.may_touch(paths.CACHE)
    if is_first and (cache := plan.read(paths.CACHE)) is not None:
        plan.backups.note(paths.CACHE, cache, None)
    if plan.receipt.starter:
        starter.plan_files(plan, survey, templates)
        migrations.migrate_starter(plan)
    isdlc_manifests.migrate(plan)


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


def _keep_goal_state(plan: Plan) -> None:
    if plan.may_touch(storage.LOCK) and plan.read(storage.LOCK) is not None:
        plan.put(storage.LOCK, None)
    kept = [storage.STATE, storage.PENDING_REQUESTS]
    if not Survey(plan.target.root).isdlc:
        kept.append(".isdlc/state.json")
    if kept := [path for path in kept if (plan.target.root / path).exists()]:
        plan.notes.append(
            f"Kept the state of your goal and workflows, which git no longer ignores:"
            f" {', '.join(kept)}. Delete it unless you may install isdlc again."
        )
