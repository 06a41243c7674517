"""Plans /start, /isdlc and /discover, as command files or as skills."""

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path

from isdlc_cache.base import files, frontmatter, jsonfile, paths
from isdlc_cache.base.errors import IN_CODEX
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client, Registration
from isdlc_cache.clients.codex import sandbox_advice
from isdlc_cache.sources.frameworks.isdlc_files import COMMAND_FOLDERS
from isdlc_installer import packaged_files
from isdlc_installer.packaged_files import Templates
from isdlc_installer.plan import MARKDOWN_BLOCK, Plan
from isdlc_installer.starter import Survey

_DESCRIPTIONS = {
    "start": "Set, resume or settle the goal of this work. Use when the user names this skill, or"
    " asks to set a goal or to close one with a pull request.",
    "isdlc": "Take a change through this project's workflow and its gates. Use when the user names"
    " this skill.",
    "discover": "Learn this codebase, and write down what every agent should know. Use when the"
    " user names this skill.",
}
_INLINE = (
    "For a workflow's phase, `isdlc-agent workflow next --inline --client CLIENT --page 1` gives"
    " you both at once."
)


def command_files(root: Path) -> dict[str, str]:
    """Find the existing command files that get our block. Return each one's name by its path."""
    paths = {}
    for name in packaged_files.COMMANDS:
        found = (Path(files.find_file(root / folder, name)) for folder in COMMAND_FOLDERS)
        if path := next((p for p in found if p.is_file() and files.is_inside(p, root)), None):
            paths[path.relative_to(root).as_posix()] = name
    return paths


def plan_start_skill(plan: Plan, registered: Registration, templates: Templates) -> None:
    root, path = plan.target.root, registered.start_skill
    if not path:
        return
    for place in (path, *registered.rival_starts):
        theirs = Path(files.find_file((root / place).parent, Path(place).name))
        if not theirs.is_file() or paths.OWN_SKILL_MARK.encode() in files.read_bytes(theirs):
            continue
        # A /start in one person's home must not remove the one that the team has installed.
        if theirs.is_relative_to(root) or path not in plan.owned_paths():
            _note_left_out(plan, "start", str(theirs))
            return
    plan.own(path, templates.render("start.md").encode())


def plan_commands(plan: Plan, survey: Survey, templates: Templates) -> dict[str, str]:
    """Plan /isdlc and /discover. Return the path of each by its name, or "" if it has no file."""
    with_starter = plan.receipt.starter
    if survey.isdlc and not with_starter:
        found = command_files(plan.target.root)
        return {n: p for p, n in found.items() if _put_block(plan, p, templates, n)}
    planned = {}
    for name in packaged_files.COMMANDS:
        path = f"{COMMAND_FOLDERS[0]}/{name}"
        if not with_starter and not _plan_own_command(plan, path, templates):
            planned[name] = ""
            continue
        is_ours = path in plan.receipt.files or name == "isdlc.md"
        if is_ours and _put_block(plan, path, templates, name):
            planned[name] = path
    return planned


def _plan_own_command(plan: Plan, path: str, templates: Templates) -> bool:
    """Write a command without the starter. Return whether the file is ours."""
    folders = [
        folder for name in plan.receipt.clients for folder in table.find(name).command_folders
    ]
    if not any(path.startswith(f"{folder}/") for folder in folders):
        return False
    if not plan.may_touch(path):
        plan.note_outside(path)
        return False
    root, name = plan.target.root, Path(path).stem
    theirs = f"{paths.SKILL_FOLDERS[0]}/{name}/SKILL.md"
    if not (root / theirs).is_file() or paths.OWN_SKILL_MARK.encode() in (plan.read(theirs) or b""):
        text = templates.command(f"{name}.md", with_starter=False)
        # If git ignores .claude, a clone lacks the file although nobody deleted it.
        plan.own(path, text.encode(), restore=not (root / ".claude/hooks").exists())
        theirs = path
    if path not in plan.receipt.files and not plan.previous:
        _note_left_out(plan, name, theirs)
    return path in plan.receipt.files


def _put_block(plan: Plan, path: str, templates: Templates, name: str) -> bool:
    """Put our block into a command, unless it is wholly ours. Return whether the file exists."""
    command = plan.read(path) if plan.may_touch(path) else None
    if command is not None and paths.OWN_SKILL_MARK.encode() not in command:
        is_starters = plan.receipt.starter or path in plan.receipt.files
        block = templates.block(name, with_starter=is_starters)
        plan.patch(path, MARKDOWN_BLOCK.put(command, block, path), MARKDOWN_BLOCK.remove)
    return command is not None


def plan_skills(
    plan: Plan, client: Client, folder: str, commands: Mapping[str, str], templates: Templates
) -> None:
    """Write the commands as skills, for a client that does not read command files.

    `commands` is the result of `plan_commands`.
    """
    _plan_skill(plan, folder, "start", _portable(templates.render("start.md")))
    root = plan.target.root
    is_linked = os.path.realpath(root / folder) == os.path.realpath(root / paths.SKILL_FOLDERS[0])
    if is_linked and table.DEFAULT in plan.receipt.clients:
        # There a skill would hide Claude Code's command. Each client also has a folder to itself.
        folder = f"{posixpath.dirname(client.agent_folders[0])}/skills"
    for name, path in commands.items():
        body = _skill_body(plan, name, path, templates)
        _plan_skill(plan, folder, name.removesuffix(".md"), body)


def _skill_body(plan: Plan, name: str, path: str, templates: Templates) -> str:
    if not path:
        return _portable(templates.command(name, with_starter=False))
    if plan.receipt.starter or path in plan.receipt.files:
        body = _portable(files.decode(plan.read(path) or b"", path))
        if plan.receipt.starter and name == "isdlc.md":
            body += f"\n{templates.render('skill-agents.md')}{_INLINE}\n"
        return body
    pointer = templates.render("skill-pointer.md").replace("{{command}}", path)
    return f"{pointer}\n{templates.render('skill-agents.md')}"


def _portable(command: str) -> str:
    """Remove the frontmatter and `$ARGUMENTS`, which such a client does not understand."""
    body = frontmatter.split(command)[1].replace(f"{paths.OWN_SKILL_MARK}\n", "")
    return body.replace("$ARGUMENTS", "the words that came with this skill's name.").strip() + "\n"


def _plan_skill(plan: Plan, folder: str, name: str, body: str) -> None:
    path = f"{folder}/{name}/SKILL.md"
    header = f"---\nname: {name}\ndescription: {jsonfile.minify(_DESCRIPTIONS[name])}\n---\n"
    in_codex = f"**In Codex only.** {sandbox_advice(IN_CODEX)}"
    text = f"{header}{paths.OWN_SKILL_MARK}\n{body}\n{in_codex}\n"
    real = os.path.realpath(plan.target.root / path)
    if not plan.may_touch(path):
        plan.note_outside(path)
    elif any(os.path.realpath(plan.target.root / owned) == real for owned in plan.receipt.files):
        # The folder is a link to another client's, so one skill serves both.
        return
    elif not plan.own(path, text.encode()) and path not in plan.receipt.files:
        _note_left_out(plan, name, path)


def _note_left_out(plan: Plan, name: str, theirs: str) -> None:
    plan.notes.append(
        f"You have your own /{name} in {theirs}, so ours was left out. To get ours, rename yours"
        " and run `isdlc update`."
    )
