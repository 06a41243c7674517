"""Finds what would keep correctly registered hooks from starting, here or in a teammate's clone.

`init` prints these findings as notes, and `doctor` as checks. Nothing here runs a launcher.
"""

import os
import posixpath
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence

from isdlc_cache.base import git, launchers, paths, processes, program, signing
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Finding, Setup
from isdlc_installer.receipt import Receipt


def obstacles(setup: Setup, receipt: Receipt, *, may_write: bool = False) -> Iterator[Finding]:
    """Find the obstacles. Only by making the key can we be sure of the home, so `doctor` does."""
    yield from _missing_programs(setup, receipt.clients)
    if not (signing.has_key() if may_write else signing.can_have_key()):
        message = (
            f"~/{signing.KEY_FILE} cannot be written, so nothing generated can be signed. Every"
            " hook reads the sources again, which is slower, and stages are not cached."
        )
        yield Finding("warning", "home", message, "Set HOME to a folder that you can write.")
    if setup.is_user:
        return
    if inside := launchers.paths_inside(setup.root, launchers.values(launchers.record())):
        message = (
            f"isdlc is installed inside the project ({inside[0]}), so a sandboxed command can"
            " change what the hooks run outside the sandbox."
        )
        remedy = f"Install it elsewhere with `{launchers.INSTALL}`, and run its `update` here."
        yield Finding("warning", "sandbox", message, remedy)
    if setup.scope == "project" and os.path.isdir(setup.root) and git.in_repository(setup.root):
        yield from _ignored_files(setup, receipt)


def sh_program(clients: Sequence[str]) -> str:
    """Return the sh in which some client runs our hooks, or "" if all of them use PowerShell."""
    if sys.platform != "win32":
        return launchers.PROGRAMS["sh"]
    return processes.git_bash() if table.DEFAULT in clients else ""


def in_powershell(setup: Setup, clients: Sequence[str]) -> list[str]:
    """List the clients that run `isdlc-cache` from PowerShell here, and so need no launcher."""
    if sys.platform != "win32" or setup.runtime != "sh":
        return []
    return [name for name in clients if not sh_program([name])]


def _missing_programs(setup: Setup, clients: Sequence[str]) -> Iterator[Finding]:
    if setup.runtime == "node" and not shutil.which("node"):
        remedy = "Install it, or run `isdlc init --hook-runtime sh`."
        yield Finding("error", "launcher", "`node` is not on PATH.", remedy)
    # Claude Code's hooks put it on the PATH of its Bash tool.
    others = [table.find(name).title for name in clients if name != table.DEFAULT]
    if others and not shutil.which(program.AGENT):
        message = (
            f"`{program.AGENT}` is not on PATH, so in {', '.join(others)} the model has to run it"
            " by its full path."
        )
        remedy = f"Run `{launchers.INSTALL}`, or link it into ~/.local/bin."
        yield Finding("warning", "commands", message, remedy)
    titles = [table.find(name).title for name in in_powershell(setup, clients)]
    if titles and not shutil.which("isdlc-cache"):
        message = (
            f"The hooks of {', '.join(titles)} run in PowerShell here, and `isdlc-cache` is not on"
            " PATH, so no context is sent."
        )
        remedy = f"Run `{launchers.INSTALL}` and `uv tool update-shell`, then open a new terminal."
        yield Finding("error", "shell", message, remedy)


def _ignored_files(setup: Setup, receipt: Receipt) -> Iterator[Finding]:
    """Find the files that committed hooks need, and that git would leave out of a commit."""
    hook_files = []
    for name in receipt.clients:
        registration = table.find(name).registration(setup)
        hook_files += [shared.path for shared in registration.shared if not shared.is_personal]
    needed = [path for path in launchers.EVERY_SCRIPT if path in receipt.files] + [paths.RECEIPT]
    ours = list(dict.fromkeys([*needed, *receipt.files]))
    folders = {f"{folder}{end}" for path in ours for folder in _above(path) for end in ("", "/")}
    rules = _ignore_rules(setup.root, [*hook_files, *ours, *folders])
    missing = [path for path in needed if path in rules]
    # If no hook is committed, a clone runs nothing and lacks nothing.
    if not missing or all(path in rules for path in hook_files):
        return
    prefix = git.ask(setup.root, "rev-parse", "--show-prefix") or ""
    given = [_exception(path, rules, prefix) for path in missing]
    for path, exception in zip(missing, given, strict=True):
        message = f"Git ignores {path}, so the committed hooks will not work in a clone."
        yield Finding("warning", "git", message, _remedy([exception]))
    others = dict.fromkeys(_exception(path, rules, prefix) for path in ours if path in rules)
    if rest := [exception for exception in others if exception not in given]:
        message = "Git also ignores other files that `init` wrote, so a clone will lack them."
        yield Finding("warning", "git", message, _remedy(rest))


def _exception(path: str, rules: dict[str, tuple[str, str]], prefix: str) -> tuple[str, str]:
    """Return a `.gitignore` file, and the lines for it that make git see this path.

    `prefix` leads from the top of the repository to the project.
    """
    source, pattern = rules[path]
    # Git does not look into an ignored folder, so the exception must name the topmost one.
    excluded = [path]
    for folder in _above(path):
        if folder in rules or rules.get(f"{folder}/", ("", ""))[1].endswith("/"):
            excluded = [f"{folder}/", f"{folder}/**"] if "**" in pattern else [f"{folder}/"]
            break
    # The project's own file overrides every rule but those of a deeper one.
    folder = posixpath.dirname(source.removeprefix(prefix))
    place = f"{folder}/" if folder in _above(path) else ""
    return f"{place}.gitignore", " and ".join(f"`!{name.removeprefix(place)}`" for name in excluded)


def _remedy(exceptions: list[tuple[str, str]]) -> str:
    by_file: dict[str, list[str]] = {}
    for file, lines in exceptions:
        by_file.setdefault(file, []).append(lines)
    return " ".join(f"Add {', '.join(by_file[file])} at the end of {file}." for file in by_file)


def _ignore_rules(root: str, candidates: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Return the file and the pattern by which git ignores each of the untracked paths."""
    listed = git.ask(root, "-c", "core.quotePath=false", "check-ignore", "-v", "--", *candidates)
    rules = {}
    for line in (listed or "").splitlines():
        rule, _, path = line.rpartition("\t")
        source, _, pattern = rule.rsplit(":", 2)
        if not pattern.startswith("!"):
            rules[path] = (source, pattern)
    return rules


def _above(path: str) -> list[str]:
    """List the folders that lead to a path, topmost first."""
    names = path.split("/")
    return ["/".join(names[:count]) for count in range(1, len(names))]
