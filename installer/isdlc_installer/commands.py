"""Plans /start, /isdlc and /discover, as command files or as skills."""

import os
from collections.abc import Mapping
from pathlib import Path

from isdlc_cache.clients.base import Registration
from isdlc_cache.formats import frontmatter, jsonfile
from isdlc_cache.frameworks.isdlc.locations import COMMAND_FOLDERS
from isdlc_cache.project import paths
from isdlc_cache.system import files
from isdlc_installer import packaged_files
from isdlc_installer.packaged_files import Templates
from isdlc_installer.plan import MARKDOWN_BLOCK, Plan
from isdlc_installer.starter import Survey

_DESCRIPTIONS = {
    "start": "Set, resume or settle the goal of this work. Use when the user names this skill, or"
    " asks to set a goal or to close one with a pull request.",
    "isdlc": "Run a feature or fix through this project's workflow and its gates, or analyse an"
    " idea. Use when the user names this skill.",
    "discover": "Learn this codebase, and write down what every agent should know. Use when the"
    " user names this skill.",
}
_INLINE = (
    "For a workflow's phase, `{cli} workflow next --inline --client CLIENT --page 1` gives you both"
    " at once."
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
            plan.notes.append(f"You have your own /start in {theirs}, so ours was left out.")
            return
    plan.own(path, templates.render("start.md").encode())


def plan_commands(plan: Plan, survey: Survey, templates: Templates) -> dict[str, str]:
    """Put our block into the framework's commands. Return their paths, by name."""
    planned = {f"{COMMAND_FOLDERS[0]}/{name}": name for name in packaged_files.COMMANDS}
    patched_paths: dict[str, str] = {}
    for path, name in (planned | command_files(plan.target.root)).items():
        is_starters = plan.receipt.starter and (name == "isdlc.md" or path in plan.receipt.files)
        is_frameworks = is_starters or (survey.isdlc and not plan.receipt.starter)
        if is_frameworks and plan.may_touch(path) and (command := plan.read(path)) is not None:
            patched = MARKDOWN_BLOCK.put(command, templates.render(name), path)
            plan.patch(path, patched, MARKDOWN_BLOCK.remove)
            patched_paths[name.removesuffix(".md")] = path
    return patched_paths


def plan_skills(plan: Plan, folder: str, commands: Mapping[str, str], templates: Templates) -> None:
    """Write the commands as skills, for a client that does not read command files.

    `commands` is the result of `plan_commands`.
    """
    bodies = {"start": _portable(templates.render("start.md"))}
    for name, path in commands.items():
        agents = templates.render("skill-agents.md")
        if plan.receipt.starter:
            body = _portable(files.decode(plan.read(path) or b"", path))
            agents += _INLINE.format(cli=templates.cli) + "\n"
        else:
            body = templates.render("skill-pointer.md").replace("{{command}}", path)
        bodies[name] = body if plan.receipt.starter and name == "discover" else f"{body}\n{agents}"
    for name, body in bodies.items():
        header = f"---\nname: {name}\ndescription: {jsonfile.minify(_DESCRIPTIONS[name])}\n---\n"
        _plan_skill(plan, f"{folder}/{name}/SKILL.md", f"{header}{paths.OWN_SKILL_MARK}\n{body}")


def _portable(command: str) -> str:
    """Remove the frontmatter and `$ARGUMENTS`, which such a client does not understand."""
    body = frontmatter.split(command)[1].replace(f"{paths.OWN_SKILL_MARK}\n", "")
    return body.replace("$ARGUMENTS", "the words that came with this skill's name.").strip() + "\n"


def _plan_skill(plan: Plan, path: str, text: str) -> None:
    real = os.path.realpath(plan.target.root / path)
    if not plan.may_touch(path):
        plan.note_outside(path)
    elif any(os.path.realpath(plan.target.root / owned) == real for owned in plan.receipt.files):
        # The folder is a link to another client's, so one skill serves both.
        return
    elif not plan.own(path, text.encode()) and path not in plan.receipt.files:
        plan.notes.append(f"You have your own {path}, so ours was left out.")
