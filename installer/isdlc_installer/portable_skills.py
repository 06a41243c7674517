"""/start, /isdlc and /discover as skills, for clients that do not read Claude Code's files."""

import os
from collections.abc import Mapping

from isdlc_cache.formats import frontmatter, jsonfile
from isdlc_cache.project import paths
from isdlc_cache.system import files
from isdlc_installer.payload import Payload
from isdlc_installer.plan import Plan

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


def plan_skills(plan: Plan, folder: str, commands: Mapping[str, str], texts: Payload) -> None:
    """`commands` has the path of each command file with our block in it, by the skill's name."""
    bodies = {"start": _portable(texts.template("start.md"))}
    for name, path in commands.items():
        agents = texts.template("skill-agents.md")
        if plan.receipt.starter:
            body = _portable(files.decode(plan.read(path) or b"", path))
            agents += _INLINE.format(cli=texts.cli) + "\n"
        else:
            body = texts.template("skill-pointer.md").replace("{{command}}", path)
        bodies[name] = body if plan.receipt.starter and name == "discover" else f"{body}\n{agents}"
    for name, body in bodies.items():
        header = f"---\nname: {name}\ndescription: {jsonfile.minify(_DESCRIPTIONS[name])}\n---\n"
        _plan_skill(plan, f"{folder}/{name}/SKILL.md", f"{header}{paths.OWN_SKILL_MARK}\n{body}")


def _portable(command: str) -> str:
    """Other clients fill in no arguments, and take no permissions from a header."""
    body = frontmatter.split(command)[1].replace(f"{paths.OWN_SKILL_MARK}\n", "")
    return body.replace("$ARGUMENTS", "the words that came with this skill's name.").strip() + "\n"


def _plan_skill(plan: Plan, path: str, text: str) -> None:
    real = os.path.realpath(plan.target.root / path)
    if not plan.may_touch(path):
        plan.note_outside(path)
    elif any(os.path.realpath(plan.target.root / owned) == real for owned in plan.receipt.files):
        # The folder is a link to Claude Code's, whose skill then serves both.
        return
    elif not plan.own(path, text.encode()) and path not in plan.receipt.files:
        plan.notes.append(f"You have your own {path}, so ours was left out.")
