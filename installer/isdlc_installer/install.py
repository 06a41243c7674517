"""Plans `init` and `update`."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache import config, files, git, launchers, layout
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Registration
from isdlc_cache.errors import IsdlcError
from isdlc_cache.profiles.isdlc import layout as isdlc_layout
from isdlc_cache.text import some
from isdlc_installer import blocks, migrations, payload, registration
from isdlc_installer.plan import Plan
from isdlc_installer.receipt import Receipt, fingerprint, refuse_downgrade
from isdlc_installer.target import Target

IGNORED = {
    ".isdlc/.gitignore": "/local/\n/session-cache.md\n*.isdlc-tmp",
    ".claude/.gitignore": "/session-lifecycle.local.*\n/settings.local.json",
}
# iSDLC's own state is not ours to hide.
STARTER_IGNORED = {".isdlc/.gitignore": "\n/state.json\n/projects/*/state.json"}
COMMAND_FOLDERS = (".claude/commands", "src/claude/commands")


@dataclass(frozen=True)
class Choices:
    """What the user asked for. The rest stays as in the install that is already there."""

    scope: str | None = None
    runtime: str | None = None
    added: Sequence[str] = ()
    dropped: Sequence[str] = ()


def plan_install(target: Target, choices: Choices | None = None) -> Plan:
    choices = choices or Choices()
    plan = Plan(target)
    previous = plan.previous or Receipt(scope="user" if target.is_user else "project", clients=[])
    refuse_downgrade(previous, target.receipt)
    clients = dict.fromkeys([*previous.clients, *choices.added])
    plan.receipt = Receipt(
        scope=choices.scope or previous.scope,
        runtime=choices.runtime or previous.runtime,
        clients=[name for name in clients if name not in choices.dropped] or [table.DEFAULT],
    )
    cli = launchers.cli_command(plan.receipt.runtime, user=target.is_user)
    texts = payload.Payload(target.root, cli)
    _plan_launcher(plan)
    registrations = registration.register(plan)
    for registered in registrations:
        _plan_start_skill(plan, registered, texts)
    if not target.is_user:
        framework = find_framework(target.root)
        plan.receipt.starter = previous.starter or not framework
        if not plan.receipt.starter and not plan.previous:
            plan.notes.append(f"Found a framework ({framework}), so the starter was left out.")
        _plan_project(plan, texts)
        _note_effects_on_team(plan, registrations)
    for path in plan.owned_paths():
        if path not in plan.receipt.files:
            plan.disown(path)
    return plan


def find_framework(root: Path) -> str | None:
    """A file that shows the project has a framework of its own."""
    configs = (*isdlc_layout.CONFIG_FILES.values(), isdlc_layout.SKILLS_MANIFEST)
    signs = [
        *((folder, name) for folder in isdlc_layout.CONFIG_FOLDERS for name in configs),
        *((folder, "isdlc.md") for folder in COMMAND_FOLDERS),
        (".isdlc", "installed-files.json"),
        (".isdlc", "monorepo.json"),
    ]
    found = (files.find_file(root / folder, name) for folder, name in signs)
    theirs = (path for path in found if os.path.lexists(path) and not _is_starters(Path(path)))
    return next((os.path.relpath(path, root) for path in theirs), None)


def command_files(root: Path) -> dict[str, str]:
    """The name of each command that gets our block, by its path."""
    paths = {}
    for name in payload.COMMANDS:
        found = (Path(files.find_file(root / folder, name)) for folder in COMMAND_FOLDERS)
        if path := next((p for p in found if p.is_file() and files.is_inside(p, root)), None):
            paths[path.relative_to(root).as_posix()] = name
    return paths


def _is_starters(path: Path) -> bool:
    """What an uninstall kept of the starter, because it was edited, is no other framework."""
    return path.is_file() and payload.STARTER_MARK in path.read_bytes()


def _plan_launcher(plan: Plan) -> None:
    runtime = plan.receipt.runtime
    path, data = launchers.SCRIPTS[runtime], payload.launcher(runtime)
    current = plan.read(path) or b""
    if not current:
        plan.put(path, None)
    if current and payload.LAUNCHER_MARK not in current:
        if runtime != "node" or b"session-cache.md" not in current:
            remedy = f"Move it away, or use --hook-runtime {payload.other_runtime(runtime)}."
            raise IsdlcError("another script is in the launcher's place", path=path, remedy=remedy)
        plan.displace(path, data)
    elif not plan.own(path, data):
        plan.note_kept(path)
    # Files that the user edited may still name the launcher of an earlier runtime.
    for earlier, script in launchers.SCRIPTS.items():
        if earlier != runtime and plan.is_unedited(script):
            plan.own(script, payload.launcher(earlier))
    if launchers.SCRIPTS["sh"] in plan.receipt.files and not plan.target.is_user:
        # With CRLF line ends from a Windows checkout, sh cannot run the launcher.
        rule = b"session-hooks.sh text eol=lf\n"
        plan.own(".claude/hooks/.gitattributes", rule, restore=not current)


def _note_effects_on_team(plan: Plan, registrations: list[Registration]) -> None:
    root = plan.target.root
    paths: list[str] = []
    for registered in registrations:
        paths += registered.owned
        paths += [shared.path for shared in registered.shared if not shared.is_personal]
    if plan.previous and plan.previous.scope == "project" and plan.receipt.scope == "local":
        plan.notes.append(
            f"The hooks leave {some(paths)}. Committing that turns them off for others."
        )
    is_new = plan.receipt.scope == "project" and not plan.previous
    if is_new and root.is_dir() and shutil.which("git"):
        for path in paths:
            if git.ask(root, "check-ignore", path):
                plan.notes.append(f"Git ignores {path}, so each clone needs its own `isdlc init`.")


def _plan_start_skill(plan: Plan, registered: Registration, texts: payload.Payload) -> None:
    root, path = plan.target.root, registered.start_skill
    if not path:
        return
    for place in (path, *registered.rival_starts):
        rival = Path(files.find_file((root / place).parent, Path(place).name))
        if not rival.is_file() or layout.OWN_SKILL_MARK.encode() in files.read_bytes(rival):
            continue
        # One person's own /start does not take the team's away.
        if rival.is_relative_to(root) or path not in plan.owned_paths():
            plan.notes.append(f"You have your own /start in {rival}, so ours was left out.")
            return
    plan.own(path, texts.template("start.md").encode())


def _is_persona_left_behind(plan: Plan, path: str) -> bool:
    """Personas once lay among the agents. One that was edited or deleted there does not move."""
    folder, _, name = path.rpartition("/")
    if folder != isdlc_layout.PERSONA_FOLDER or plan.read(path) is not None:
        return False
    former = f".claude/agents/persona-{name}"
    if plan.read(former) is not None:
        return not plan.is_unedited(former)
    return former in plan.owned_paths() and (plan.target.root / ".claude/agents").is_dir()


def _plan_project(plan: Plan, texts: payload.Payload) -> None:
    root = plan.target.root
    for path, patterns in IGNORED.items():
        if plan.receipt.starter:
            patterns += STARTER_IGNORED.get(path, "")
        ignored = blocks.GITIGNORE.put(plan.read(path), patterns, path)
        plan.patch(path, ignored, blocks.GITIGNORE.remove)
    plan.own(config.PROJECT_FILE, texts.template("isdlc.toml").encode())
    is_first = not plan.previous and plan.may_touch(layout.CACHE)
    if is_first and (cache := plan.read(layout.CACHE)) is not None:
        plan.backups.note(layout.CACHE, cache, None)
    for path, data in texts.starter() if plan.receipt.starter else ():
        if _is_persona_left_behind(plan, path):
            # Listed as ours and absent, so that no later update brings it either.
            plan.receipt.files[path] = fingerprint(data)
            continue
        is_shadowing = (
            path.endswith("constitution.md") and (root / ".isdlc/constitution.md").exists()
        )
        # A clone lacks all of .claude where git ignores it; nobody deleted those files.
        restore = path.startswith(".claude/") and not (root / ".claude/hooks").exists()
        if not is_shadowing and not plan.own(path, data, restore=restore) and not plan.previous:
            plan.notes.append(f"Kept your own {path} in place of the starter's.")
    for path, name in command_files(root).items():
        is_frameworks = not plan.receipt.starter or name == "isdlc.md" or path in plan.receipt.files
        if is_frameworks and (command := plan.read(path)) is not None:
            patched = blocks.MARKDOWN.put(command, texts.template(name), path)
            plan.patch(path, patched, blocks.MARKDOWN.remove)
    migrations.migrate(plan)
