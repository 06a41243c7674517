"""Plans `init` and `update`."""

import os
import shutil
from pathlib import Path

from isdlc_cache import config, files, git, launchers, layout
from isdlc_cache.context.skill_index import OWN_SKILL_MARK
from isdlc_cache.errors import IsdlcError
from isdlc_installer import blocks, migrations, payload, registration
from isdlc_installer.plan import Plan
from isdlc_installer.receipt import Receipt, refuse_downgrade
from isdlc_installer.target import Target

IGNORED = {
    ".isdlc/.gitignore": "/local/\n/session-cache.md\n*.isdlc-tmp",
    ".claude/.gitignore": "/session-lifecycle.local.*\n/settings.local.json",
}
COMMAND_FOLDERS = (".claude/commands", "src/claude/commands")


def plan_install(target: Target, scope: str | None = None, runtime: str | None = None) -> Plan:
    """Scope and runtime default to those of the install that is already there."""
    plan = Plan(target)
    previous = plan.previous or Receipt(scope="user" if target.is_user else "project")
    refuse_downgrade(previous, target.receipt)
    plan.receipt = Receipt(scope=scope or previous.scope, runtime=runtime or previous.runtime)
    cli = launchers.cli_command(plan.receipt.runtime, user=target.is_user)
    texts = payload.Payload(target.root, cli)
    _plan_launcher(plan)
    registration.register(plan)
    _plan_start_skill(plan, texts)
    if not target.is_user:
        framework = find_framework(target.root)
        plan.receipt.starter = previous.starter or not framework
        if not plan.receipt.starter and not plan.previous:
            plan.notes.append(f"Found a framework ({framework}), so the starter was left out.")
        _plan_project(plan, texts)
        _note_effects_on_team(plan)
    for path in plan.owned_paths():
        if path not in plan.receipt.files:
            plan.disown(path)
    return plan


def find_framework(root: Path) -> str | None:
    """A file that shows the project has a framework of its own."""
    configs = (*layout.CONFIG_FILES.values(), layout.SKILLS_MANIFEST)
    signs = [
        *((folder, name) for folder in layout.CONFIG_FOLDERS for name in configs),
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
            other = "node" if runtime == "sh" else "sh"
            remedy = f"Move it away, or use --hook-runtime {other}."
            raise IsdlcError("another script is in the launcher's place", path=path, remedy=remedy)
        plan.displace(path, data)
    elif not plan.own(path, data):
        plan.notes.append(f"Kept your edited {path}. Delete it and run `isdlc update` to renew it.")
    # Files that the user edited may still name the launcher of an earlier runtime.
    for earlier, script in launchers.SCRIPTS.items():
        if earlier != runtime and plan.is_unedited(script):
            plan.own(script, payload.launcher(earlier))
    if launchers.SCRIPTS["sh"] in plan.receipt.files and not plan.target.is_user:
        # With CRLF line ends from a Windows checkout, sh cannot run the launcher.
        rule = b"session-hooks.sh text eol=lf\n"
        plan.own(".claude/hooks/.gitattributes", rule, restore=not current)


def _note_effects_on_team(plan: Plan) -> None:
    root, shared = plan.target.root, launchers.SETTINGS_FILES["project"]
    if plan.previous and (plan.previous.scope, plan.receipt.scope) == ("project", "local"):
        plan.notes.append(f"The hooks leave {shared}. Committing that turns them off for others.")
    is_new = plan.receipt.scope == "project" and not plan.previous
    if is_new and root.is_dir() and shutil.which("git") and git.ask(root, "check-ignore", shared):
        plan.notes.append(f"Git ignores {shared}, so each clone needs its own `isdlc init`.")


def _plan_start_skill(plan: Plan, texts: payload.Payload) -> None:
    path = f"{plan.target.claude}/skills/start/SKILL.md"
    for target in (plan.target, Target.user()):
        home = target.root / target.claude
        skill = Path(files.find_file(home / "skills/start", "SKILL.md"))
        is_theirs = skill.is_file() and OWN_SKILL_MARK.encode() not in skill.read_bytes()
        is_taken = is_theirs or (home / "commands/start.md").exists()
        if is_taken and (target is plan.target or path not in plan.owned_paths()):
            plan.notes.append(f"You have your own /start in {home}, so ours was left out.")
            return
    plan.own(path, texts.template("start.md").encode())


def _plan_project(plan: Plan, texts: payload.Payload) -> None:
    root = plan.target.root
    for path, patterns in IGNORED.items():
        ignored = blocks.GITIGNORE.put(plan.read(path), patterns, path)
        plan.patch(path, ignored, blocks.GITIGNORE.remove)
    plan.own(config.PROJECT_FILE, texts.template("isdlc.toml").encode())
    if not plan.previous and (cache := plan.read(layout.CACHE)) is not None:
        plan.backups.note(layout.CACHE, cache, None)
    for path, data in texts.starter() if plan.receipt.starter else ():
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
