"""Plans /start, /isdlc and /discover from our templates, as command files or as skills."""

import os
import posixpath
import re
from pathlib import Path

from isdlc_cache.base import files, frontmatter, paths
from isdlc_cache.base.errors import IN_CODEX
from isdlc_cache.clients import codex, table
from isdlc_cache.clients.base import Client, Registration
from isdlc_cache.sources.frameworks import isdlc_files
from isdlc_installer import upstream
from isdlc_installer.plan import MARKDOWN_BLOCK, Plan

NAMES = ("isdlc", "discover")

_TEMPLATES = Path(__file__).parent / "templates"
_OURS = paths.OWN_SKILL_MARK.encode()


class Templates:
    """Fills in the placeholders of the packaged files for one project."""

    def __init__(self, root: Path) -> None:
        def exists(path: str) -> bool:
            return (root / files.name_as_saved(root, path)).exists()

        in_docs, outside = (f"{folder}/constitution.md" for folder in paths.SHARED_FOLDERS)
        # A new constitution stays out of a docs site.
        usual = outside if paths.is_published(exists) else in_docs
        found = next(filter(exists, (in_docs, outside)), usual)
        self.constitution = files.name_as_saved(root, found)
        self.home = isdlc_files.home_for_new_runs(isdlc_files.DOCS_HOME, "", exists)
        self._agents = next(filter(exists, isdlc_files.AGENT_FOLDERS), isdlc_files.AGENT_FOLDERS[0])

    def render(self, name: str | Path) -> str:
        """Fill in a template. `{{NAME.md}}` includes another one."""
        text = (_TEMPLATES / name).read_text("utf-8")
        text = re.sub(r"{{(\S+\.md)}}", lambda match: self.render(match[1]).strip("\n"), text)
        text = re.sub(r"{{phase (\S+)}}", lambda match: isdlc_files.instructions(match[1]), text)
        text = text.replace("{{home}}", self.home).replace("{{agents}}", self._agents)
        return text.replace("{{constitution}}", self.constitution)

    def command(self, name: str, *, with_starter: bool = False) -> str:
        """Return our own /isdlc or /discover. The starter's /isdlc can do more."""
        text = self.render(f"commands/{name}.md")
        if with_starter and name == "isdlc":
            text = text.replace("{{verbs}}\n", self.render("starter-verbs.md"))
            text += "\n" + self.render("starter-context.md")
        return text.replace("{{verbs}}\n", "")

    def block(self, name: str, *, with_starter: bool) -> str:
        """Return our block for iSDLC's command, or for an edited one from an older starter."""
        text = self.render(f"{name}.md")
        if with_starter and name == "isdlc":
            text += self.render("starter-news.md")
        precedence = "" if with_starter else f"{self.render('precedence.md').rstrip()} "
        return text.replace("{{precedence}}", precedence)


def command_files(root: Path) -> dict[str, str]:
    """Find the project's /isdlc and /discover. Return each one's path by its name."""
    found: dict[str, str] = {}
    for name in NAMES:
        for path in upstream.existing(root, isdlc_files.COMMAND_FOLDERS, f"{name}.md"):
            found.setdefault(name, path)
    return found


def plan_start(plan: Plan, registered: Registration, templates: Templates) -> None:
    root, path = plan.target.root, registered.start_skill
    for place in (path, *registered.rival_starts):
        theirs = Path(files.find_file((root / place).parent, Path(place).name))
        is_rival = theirs.is_file() and _OURS not in files.read_bytes(theirs)
        # A /start in one person's home must not remove the one that the team has installed.
        if is_rival and (theirs.is_relative_to(root) or path not in plan.owned_paths()):
            _note_left_out(plan, "start", str(theirs))
            return
    plan.own(path, templates.render("start.md").encode())


def plan_commands(plan: Plan, templates: Templates, *, has_upstream: bool) -> dict[str, str]:
    """Plan /isdlc and /discover. Return the path of each by its name, or "" if it has no file."""
    with_starter, planned = plan.receipt.starter, {}
    if has_upstream and not with_starter:
        planned = command_files(plan.target.root)
    for name in NAMES:
        path = f"{isdlc_files.COMMAND_FOLDERS[0]}/{name}.md"
        if not with_starter and not has_upstream:
            planned[name] = path if _plan_own_command(plan, path, templates) else ""
        elif with_starter and plan.read(path) and (name == "isdlc" or path in plan.receipt.files):
            planned[name] = path
    for name, path in planned.items():
        command = path and plan.may_touch(path) and plan.read(path)
        if command and _OURS not in command:
            block = templates.block(name, with_starter=with_starter or path in plan.receipt.files)
            plan.patch(path, MARKDOWN_BLOCK.put(command, block, path), MARKDOWN_BLOCK.remove)
    return planned


def _plan_own_command(plan: Plan, path: str, templates: Templates) -> bool:
    """Write a command without the starter. Return whether the file is there and is ours."""
    folder, name = posixpath.dirname(path), Path(path).stem
    if all(folder not in table.find(one).command_folders for one in plan.receipt.clients):
        return False
    if not plan.may_touch(path):
        plan.note_outside(path)
        return False
    theirs = f"{paths.SKILL_FOLDERS[0]}/{name}/SKILL.md"
    if not (plan.target.root / theirs).is_file() or _OURS in (plan.read(theirs) or b""):
        plan.own(path, templates.command(name).encode(), restore=plan.is_bare_clone)
        theirs = path
    if path not in plan.receipt.files and not plan.previous:
        _note_left_out(plan, name, theirs)
    return path in plan.receipt.files


def plan_skills(
    plan: Plan, client: Client, folder: str, commands: dict[str, str], templates: Templates
) -> None:
    """Write the commands that `plan_commands` returned as skills, for a client that needs that."""
    _plan_skill(plan, folder, "start", templates.render("start.md"))
    root = plan.target.root
    is_linked = os.path.realpath(root / folder) == os.path.realpath(root / paths.SKILL_FOLDERS[0])
    if is_linked and table.DEFAULT in plan.receipt.clients:
        # There a skill would hide Claude Code's command. Each client also has a folder to itself.
        folder = f"{posixpath.dirname(client.agent_folders[0])}/skills"
    for name, path in commands.items():
        if not path:
            body = templates.command(name)
        elif plan.receipt.starter or path in plan.receipt.files:
            body = files.decode(plan.read(path) or b"", path)
            if plan.receipt.starter and name == "isdlc":
                body += f"\n{templates.render('skill-inline.md')}"
        else:
            body = templates.render("skill-pointer.md").replace("{{command}}", path)
            body += f"\n{templates.render('skill-agents.md')}"
        if body:
            _plan_skill(plan, folder, name, body)


def _plan_skill(plan: Plan, folder: str, name: str, command: str) -> None:
    """Write a command as a skill, without the header and `$ARGUMENTS` of Claude Code's format."""
    body = frontmatter.split(command)[1].replace(f"{paths.OWN_SKILL_MARK}\n", "").strip()
    body = body.replace("$ARGUMENTS", "the words that came with this skill's name.")
    header = (_TEMPLATES / f"header-{name}.md").read_text("utf-8")
    in_codex = f"**In Codex only.** {codex.sandbox_advice(IN_CODEX)}"
    text = f"{header}{paths.OWN_SKILL_MARK}\n{body}\n\n{in_codex}\n"
    root, path = plan.target.root, f"{folder}/{name}/SKILL.md"
    # If the folder is a link to another client's, one skill serves both.
    real = os.path.realpath(root / path)
    is_served = any(os.path.realpath(root / owned) == real for owned in plan.receipt.files)
    if not plan.may_touch(path):
        plan.note_outside(path)
    elif not is_served and not plan.own(path, text.encode()) and path not in plan.receipt.files:
        _note_left_out(plan, name, path)


def _note_left_out(plan: Plan, name: str, theirs: str) -> None:
    plan.notes.append(
        f"You have your own /{name} in {theirs}, so ours was left out. To get ours, rename yours"
        " and run `isdlc update`."
    )
