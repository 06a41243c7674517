"""Finds what stands in the way of a correct install: missing programs, git's rules and linters.

`init` prints these findings as notes, and `doctor` as checks. Nothing here runs a launcher.
"""

import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import git, launchers, paths, processes, program, signing
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Finding, Setup
from isdlc_installer.target import Receipt


class Linter(NamedTuple):
    # The endings of those of our files that it reads.
    endings: tuple[str, ...]
    # Where its ignore lines go, and how each is written.
    where: str
    line: str = "{}"


_LINTERS = {
    "prettier": Linter((".md", ".json", ".cjs"), ".prettierignore"),
    "markdownlint": Linter((".md",), ".markdownlintignore, or to its `ignores`"),
    "eslint": Linter((".cjs",), "its global `ignores`", '"{}",'),
    "biome": Linter((".json", ".cjs"), "its `files.includes`", '"!{}",'),
    "dprint": Linter((".md", ".json", ".cjs"), "its `excludes`", '"{}",'),
}
# What our commands write after the install.
_LATER = (
    *(".isdlc/state.json", paths.CACHE, "session-context/goal.md"),
    *(".claude/session-lifecycle.local.md", ".claude/session-lifecycle.local.pr.json"),
    *(".claude/skills/external/notes.md", "docs/isdlc/external-skills-manifest.json"),
)


def find(setup: Setup, receipt: Receipt) -> Iterator[Finding]:
    """Find what would keep the hooks from starting, here or in a teammate's clone."""
    yield from _missing_programs(setup, receipt.clients)
    if not signing.can_have_key():
        message = (
            f"~/{signing.KEY_FILE} cannot be written, so nothing generated can be signed. Every"
            " hook reads the sources again, which is slower, and stages are not cached."
        )
        yield Finding("warning", "home", message, "Set HOME to a folder that you can write.")
    if not setup.is_user and (inside := launchers.paths_inside(setup.root)):
        message = (
            f"isdlc is installed inside the project ({inside[0]}), so a sandboxed command can"
            " change what the hooks run outside the sandbox."
        )
        remedy = f"Install it elsewhere with `{launchers.INSTALL}`, and run its `update` here."
        yield Finding("warning", "sandbox", message, remedy)
    if setup.scope == "project" and git.in_repository(setup.root):
        yield from _ignored_files(setup, receipt)


def sh_program(clients: Sequence[str]) -> str:
    """Return the sh in which some client runs our hooks, or "" if all of them use PowerShell."""
    if sys.platform != "win32":
        return launchers.PROGRAMS["sh"]
    return processes.git_bash() if table.DEFAULT in clients else ""


def in_powershell(setup: Setup, clients: Sequence[str]) -> list[str]:
    """Name the clients that run `isdlc-cache` from PowerShell here, and so need no launcher."""
    return [table.find(n).title for n in clients if setup.runtime == "sh" and not sh_program([n])]


def _missing_programs(setup: Setup, clients: Sequence[str]) -> Iterator[Finding]:
    if setup.runtime == "node" and not shutil.which("node"):
        remedy = "Install it, or run `isdlc init --hook-runtime sh`."
        yield Finding("error", "launcher", "`node` is not on PATH.", remedy)
    remedy = f"Run `{launchers.INSTALL}` and `uv tool update-shell`, then open a new terminal."
    # Claude Code's hooks put it on the PATH of its Bash tool.
    if set(clients) - {table.DEFAULT} and not shutil.which(program.AGENT):
        message = f"`{program.AGENT}` is not on PATH, so only Claude Code's model will find it."
        yield Finding("warning", "commands", message, remedy)
    if (titles := in_powershell(setup, clients)) and not shutil.which(program.PERSON):
        message = (
            f"The hooks of {', '.join(titles)} run in PowerShell here, and `{program.PERSON}` is"
            " not on PATH, so no context is sent."
        )
        yield Finding("error", "shell", message, remedy)


def _ignored_files(setup: Setup, receipt: Receipt) -> Iterator[Finding]:
    """Find the files of the install that git would leave out of a commit."""
    hook_files = []
    for name in receipt.clients:
        shared = table.find(name).registration(setup).shared
        hook_files += [file.path for file in shared if not file.is_personal]
    ours = [*hook_files, paths.RECEIPT, *sorted(receipt.files)]
    ignored = (git.ask(setup.root, "check-ignore", "--", *ours) or "").splitlines()
    if ignored and set(hook_files) <= set(ignored):
        yield Finding(
            "ok", "git", "Git ignores the hooks, so each clone needs its own `isdlc init`."
        )
    elif ignored:
        message = "Git ignores some files of the install, so a clone will lack them."
        yield Finding("warning", "git", message, f"Run `git add --force {' '.join(ignored)}`.")


def linter_notes(root: Path, our_files: Iterable[str]) -> Iterator[str]:
    """Name the ignore lines for each linter of the project, until its settings have them.

    No layout suits every configuration, and a formatter's rewrite would look like the user's edit,
    which `update` keeps. So we name the lines, and edit no such tool's settings.
    """
    our_files = [*our_files, *_LATER]
    manifests = _text([root / "package.json", root / ".pre-commit-config.yaml"])
    for name, linter in _LINTERS.items():
        settings = list(root.glob(f"*{name}*"))
        if not settings and not re.search(rf"\b{name}\b", manifests):
            continue
        ignored, lines = _text(settings), set()
        for path in our_files:
            # Name a folder, so that the lines also cover the files of later releases.
            top, *below = path.split("/")
            place = top if top in (".isdlc", "session-context") else "/".join([top, *below[:1]])
            has_top = re.search(rf"""(?m){re.escape(top)}[/*]*(?:["']|\s*$)""", ignored)
            if path.endswith(linter.endings) and place not in ignored and not has_top:
                lines.add(linter.line.format(place))
        if lines:
            lead = f"So that {name} passes over isdlc's files, add to {linter.where}:"
            yield "\n  ".join([lead, *sorted(lines)])


def _text(candidates: list[Path]) -> str:
    return "\n".join(path.read_text("utf-8", "replace") for path in candidates if path.is_file())
