"""Plans `init` and `update`."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache import config
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Registration
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.frameworks import own
from isdlc_cache.frameworks.isdlc import locations as isdlc_layout
from isdlc_cache.project import config_edit, launchers, paths
from isdlc_cache.system import files, git
from isdlc_installer import blocks, migrations, payload, portable_skills, registration
from isdlc_installer.plan import Plan
from isdlc_installer.receipt import Receipt, fingerprint, refuse_downgrade
from isdlc_installer.survey import Survey
from isdlc_installer.target import Target

IGNORED = {
    ".isdlc/.gitignore": "/local/\n/session-cache.md\n*.isdlc-tmp",
    ".claude/.gitignore": "/session-lifecycle.local.*\n/settings.local.json",
}
# iSDLC's own state is not ours to hide.
STARTER_IGNORED = {".isdlc/.gitignore": "\n/state.json\n/projects/*/state.json"}


@dataclass(frozen=True)
class Choices:
    """What the user asked for. The rest stays as in the install that is already there."""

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
    clients = dict.fromkeys([*previous.clients, *choices.added])
    plan.receipt = Receipt(
        scope=choices.scope or previous.scope,
        runtime=choices.runtime or previous.runtime,
        clients=[name for name in clients if name not in choices.dropped] or [table.DEFAULT],
    )
    cli = launchers.cli_command(plan.receipt.runtime, user=target.is_user)
    texts = payload.Payload(target.root, cli)
    survey = None if target.is_user else Survey(target.root)
    if survey:
        plan.receipt.starter = _has_starter(plan, survey, choices.starter)
        plan.delivery = choices.delivery
    _plan_launcher(plan)
    registrations = registration.register(plan)
    for registered in registrations:
        _plan_start_skill(plan, registered, texts)
    if survey:
        _plan_project(plan, survey, texts)
        commands = _plan_commands(plan, survey, texts)
        for folder in {registered.skill_folder for registered in registrations} - {""}:
            portable_skills.plan_skills(plan, folder, commands, texts)
        _note_effects_on_team(plan, registrations)
    for path in plan.owned_paths():
        if path not in plan.receipt.files:
            plan.disown(path)
    return plan


def _has_starter(plan: Plan, survey: Survey, chosen: bool | None) -> bool:
    has_it = bool(plan.previous and plan.previous.starter)
    if chosen and survey.isdlc and not has_it:
        cause = "iSDLC is installed here, and the starter's files would override its own"
        raise IsdlcError(cause, path=survey.isdlc, remedy="Leave --starter out.")
    if not plan.previous and not survey.had_starter:
        plan.notes += survey.findings
    if chosen is not None:
        return chosen
    if plan.previous:
        return has_it
    if not survey.wants_starter:
        way = "" if survey.isdlc else " `isdlc init --starter` adds its workflows."
        plan.notes.append(f"So the starter was left out.{way}")
    return survey.wants_starter


def command_files(root: Path) -> dict[str, str]:
    """The name of each command that gets our block, by its path."""
    paths = {}
    for name in payload.COMMANDS:
        found = (Path(files.find_file(root / folder, name)) for folder in own.COMMAND_FOLDERS)
        if path := next((p for p in found if p.is_file() and files.is_inside(p, root)), None):
            paths[path.relative_to(root).as_posix()] = name
    return paths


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
            f"The hooks leave {join_truncated(paths)}. Committing that turns them off for others."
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
        if not rival.is_file() or paths.OWN_SKILL_MARK.encode() in files.read_bytes(rival):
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


def _plan_project(plan: Plan, survey: Survey, texts: payload.Payload) -> None:
    for path, patterns in IGNORED.items():
        if plan.receipt.starter:
            patterns += STARTER_IGNORED.get(path, "")
        ignored = blocks.GITIGNORE.put(plan.read(path), patterns, path)
        plan.patch(path, ignored, blocks.GITIGNORE.remove)
    _plan_settings(plan, texts)
    is_first = not plan.previous and plan.may_touch(paths.CACHE)
    if is_first and (cache := plan.read(paths.CACHE)) is not None:
        plan.backups.note(paths.CACHE, cache, None)
    if plan.receipt.starter:
        _plan_starter(plan, survey, texts)
    migrations.migrate(plan)


def _plan_commands(plan: Plan, survey: Survey, texts: payload.Payload) -> dict[str, str]:
    """Put our block into the framework's commands. Returns their paths, by name."""
    planned = {f"{own.COMMAND_FOLDERS[0]}/{name}": name for name in payload.COMMANDS}
    patched_paths: dict[str, str] = {}
    for path, name in (planned | command_files(plan.target.root)).items():
        is_starters = plan.receipt.starter and (name == "isdlc.md" or path in plan.receipt.files)
        is_frameworks = is_starters or (survey.isdlc and not plan.receipt.starter)
        if is_frameworks and plan.may_touch(path) and (command := plan.read(path)) is not None:
            patched = blocks.MARKDOWN.put(command, texts.template(name), path)
            plan.patch(path, patched, blocks.MARKDOWN.remove)
            patched_paths[name.removesuffix(".md")] = path
    return patched_paths


def _plan_settings(plan: Plan, texts: payload.Payload) -> None:
    """With nothing in it but `init --delivery`, the file is still ours to renew and to remove."""
    path, key = config.PROJECT_FILE, "cache.delivery"
    data, delivery = texts.template("isdlc.toml").encode(), plan.delivery
    if not delivery and plan.is_unedited(path):
        written = config.parse(files.decode(plan.read(path) or b""), path)
        delivery = jsonfile.lookup(written, "cache", "delivery")
    if delivery:
        data = config_edit.with_value(data, path, key, delivery)
    if not plan.own(path, data) and plan.delivery:
        plan.put(path, config_edit.with_value(plan.read(path) or b"", path, key, plan.delivery))


def _plan_starter(plan: Plan, survey: Survey, texts: payload.Payload) -> None:
    for path, data in texts.starter():
        if _is_persona_left_behind(plan, path):
            # Listed as ours and absent, so that no later update brings it either.
            plan.receipt.files[path] = fingerprint(data)
            continue
        is_constitution = path.endswith("constitution.md")
        if is_constitution and survey.constitutions and plan.read(path) is None:
            continue
        # A clone lacks all of .claude where git ignores it; nobody deleted those files.
        restore = path.startswith(".claude/") and not (plan.target.root / ".claude/hooks").exists()
        if not plan.own(path, data, restore=restore) and not plan.previous:
            plan.notes.append(f"Kept your own {path} in place of the starter's.")
