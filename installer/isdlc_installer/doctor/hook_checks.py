"""Checks of the hooks: registered once, switched on, able to start, and not contested."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from isdlc_cache import __version__, launchers, processes
from isdlc_cache.text import one_line, some
from isdlc_installer import payload, settings
from isdlc_installer.doctor.client_settings import ClientSettings, Hook
from isdlc_installer.doctor.findings import Finding, from_error
from isdlc_installer.receipt import Receipt
from isdlc_installer.target import Target

_MAX_SCRIPT_BYTES = 20_000_000


def update_remedy(target: Target) -> str:
    return f"Run `isdlc update{' --scope user' if target.is_user else ''}`."


def registration(
    target: Target, client: ClientSettings, wanted: settings.Hooks
) -> Iterator[Finding]:
    for error in client.unreadable:
        yield from_error("warning", "settings", error)
    present: dict[tuple[str, str], list[Hook]] = {}
    for hook in client.ours():
        present.setdefault((hook.event, _name(hook.command)), []).append(hook)
    absent = [
        _name(command)
        for event, matcher, command in settings.commands({"hooks": wanted})
        if not all(
            any(hook.matches(occasion) for hook in present.get((event, _name(command)), []))
            for occasion in (matcher or "").split("|")
        )
    ]
    parts = sum(name.startswith("part ") for _, name in present)
    if absent:
        message = f"Not registered as they should be: {some(absent)}."
        yield Finding("error", "hooks", message, update_remedy(target))
    else:
        message = f"{len(present)} are registered, {parts} of them for parts."
        yield Finding("ok", "hooks", message if parts else "The goal hooks are registered.")
    for name, place in client.switches().items():
        yield Finding("error", "hooks", f"{name} in {place} turns them off.", "Remove it.")


def duplicates(target: Target, client: ClientSettings) -> Iterator[Finding]:
    commands: dict[tuple[str, bool], list[str]] = {}
    for hook in client.ours():
        commands.setdefault((_name(hook.command), hook.matcher == "compact"), []).append(
            hook.command
        )
    if any(len(set(same)) > 1 for same in commands.values()):
        message = "Some are registered twice with different commands, so both run."
        yield Finding("error", "duplicates", message, update_remedy(target))
    elif any(len(same) > 1 for same in commands.values()):
        message = "Some are registered twice. The client runs identical commands once."
        yield Finding("warning", "duplicates", message, update_remedy(target))
    if any(settings.is_upstreams(h.command) for h in client.hooks() if h.path in client.own_paths):
        message = "iSDLC's own cache hook is registered again, as its updater leaves it."
        yield Finding("warning", "duplicates", message, update_remedy(target))


def launcher(target: Target, receipt: Receipt) -> Finding:
    """Starts it for real, which also tries the recorded interpreter."""
    name, remedy = launchers.SCRIPTS[receipt.runtime], update_remedy(target)
    path = target.root / name
    if not path.is_file() or payload.LAUNCHER_MARK not in path.read_bytes():
        return Finding("error", "launcher", f"{name} is missing or was replaced.", remedy)
    if not shutil.which(receipt.runtime):
        other = f"Install it, or run `isdlc init --hook-runtime {_other(receipt.runtime)}`."
        return Finding("error", "launcher", f"`{receipt.runtime}` is not on PATH.", other)
    command = [receipt.runtime, str(path), *["--user"] * target.is_user, "cli", "--version"]
    result = processes.run(command, cwd=target.root, timeout=30)
    said = one_line((result.stdout or result.stderr).decode(errors="replace"))[-200:]
    if result.returncode or not said.startswith("isdlc "):
        return Finding("error", "launcher", f"{name} does not start isdlc: {said}", remedy)
    if said != f"isdlc {__version__}":
        return Finding("warning", "launcher", f"It starts {said}; this is {__version__}.", remedy)
    recorded = os.fsdecode(target.interpreter.read_bytes()) if target.interpreter.is_file() else ""
    python = [*recorded.split("\n"), ""][1]
    if not os.path.exists(python):
        message = "It works, but no interpreter is recorded here, so it has to search for one."
        return Finding("warning", "launcher", message, remedy)
    return Finding("ok", "launcher", f"{name} starts {said} with {python}.")


def competitors(target: Target, client: ClientSettings) -> Iterator[Finding]:
    """Of two hooks that rewrite a delegation, the client keeps the one that finishes last."""
    for hook in client.hooks():
        is_on_delegation = hook.event == "PreToolUse" and any(map(hook.matches, ("Agent", "Task")))
        if is_on_delegation and not settings.is_ours(hook.command) and _rewrites(hook, target.root):
            message = (
                f"`{hook.command}` in {hook.path} also rewrites tool input; a brief may be lost."
            )
            remedy = "Give it a matcher that leaves out Agent and Task."
            yield Finding("warning", "briefs", message, remedy)


def _rewrites(hook: Hook, root: Path) -> bool:
    """Judged by the text of the command, and of each script or program that it names."""
    words = re.findall(r"""(?:"[^"]*"|'[^']*'|[^\s;&|])+""", hook.command)
    plain = (re.sub(r"""["']|\$\{?CLAUDE_PROJECT_DIR\}?["']?/""", "", word) for word in words)
    paths = (root / os.path.expanduser(os.path.expandvars(word)) for word in plain)
    program = shutil.which(hook.command.strip().partition(" ")[0]) or ""
    texts = (
        path.read_bytes()
        for path in (*paths, Path(program))
        if os.path.isfile(path)
        and os.access(path, os.R_OK)
        and path.stat().st_size < _MAX_SCRIPT_BYTES
    )
    return "updatedInput" in hook.command or any(b"updatedInput" in text for text in texts)


def _name(command: str) -> str:
    match = re.search(r"\.(?:sh|cjs)[\"']? +(?:--user )?([\w -]+)", command)
    return match[1].strip() if match else command


def _other(runtime: str) -> str:
    return next(name for name in launchers.SCRIPTS if name != runtime)
