"""`isdlc config` reads or changes a setting."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from isdlc_cache.base import config as settings
from isdlc_cache.base import files, paths
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.paths import Layout, find_project
from isdlc_cache.base.text import canonical
from isdlc_cache.cli import output
from isdlc_cache.cli.cache import rebuild_after_change
from isdlc_cache.cli.parsing import CliGroup, Invocation
from isdlc_cache.clients import table
from isdlc_cache.sources import freshness
from isdlc_cache.work.workflow.definition import Definition
from isdlc_installer.target import Target

config = CliGroup("config", help="Read or change a setting.", example="set cache.delivery lean")


@config.command(example="cache.budget")
@click.argument("key", type=str.lower, required=False)
def get(call: Invocation, key: str | None) -> None:
    """Print the value of a setting, or of all."""
    values = settings.load(call.root, output.warn)
    if not key:
        lines = [f"{name} = {_show(value)}" for name, value in values.items()]
        call.report(values, "\n".join(lines), verbatim=True)
        return
    if key not in values:
        raise IsdlcError(f"unknown setting '{key}'", remedy=suggest(key, values))
    value = values[key]
    call.report({key: value}, value if isinstance(value, str) else _show(value), verbatim=True)


@config.command("set", example="cache.budget 96000")
@click.argument("name", metavar="KEY")
@click.argument("text", metavar="VALUE")
@click.option("--user", is_flag=True, help="Set it in your own file, for every project.")
def set_value(call: Invocation, name: str, text: str, user: bool) -> None:
    """Change a setting, and the hooks with it.

    Separate a list's values with commas. Write several commands in TOML: '["a", "b"]'.
    """
    key = name.lower()
    root = call.root if user else find_project(call.folder)
    path = settings.user_file() if user else os.path.join(root, settings.PROJECT_FILE)
    if key.startswith("workflow.agents."):
        # One phase is set, and the others stay.
        key, phase = "workflow.agents", name[len("workflow.agents.") :]
        value = settings.load(None if user else root, personal=user)[key] | {phase: text}
    else:
        value = settings.check(key, settings.from_text(key, text), path)
    if key == "workflow.agents" and not user:
        _check_agents(paths.select(root, call.folder), value)
    rewrite(None if user else root, partial(settings.with_value, key=key, value=value))
    call.report({"key": key, "value": value, "path": path}, f"{key} = {_show(value)} in {path}")
    if settings.load(root, strict=False)[key] != value:
        output.warn(f"this project's {settings.PROJECT_FILE} overrides it.")
    if key.startswith("cache.") and table.installed_names(root):
        rebuild_after_change(paths.select(root, call.folder), has_new_settings=True)


def rewrite(root: str | None, edit: Callable[[bytes, str], bytes]) -> None:
    """Edit a project's settings file, or else the user's. `edit` gets its bytes and its path."""
    path = Path(root, settings.PROJECT_FILE) if root else Path(settings.user_file())
    if root:
        Target(Path(root)).require_touchable(path)
    with files.Lock(Path(paths.local_dir(root) if root else path.parent, "config.lock")):
        edited = edit(files.read_bytes(path) if path.exists() else b"", str(path))
        # The user's own file may well be a link into their dotfiles.
        files.write_atomic(path, edited, inside=root or path.resolve().parent, locked=True)


def _check_agents(selected: Layout, agents: dict[str, str]) -> None:
    """Refuse a misspelt phase, which would stop every workflow. An agent may be written later."""
    definition = Definition(selected.root)
    phases = {phase for name in definition.types for phase in definition.phases_of(name)}
    known = [agent.name for agent in freshness.check(selected).upcoming.agents.values()]
    known += table.usual(selected.root).built_in_agents
    for phase, name in agents.items():
        if phase not in phases:
            raise IsdlcError(f"no workflow has a phase '{phase}'", remedy=suggest(phase, phases))
        if name.strip() and canonical(name) not in map(canonical, known):
            output.warn(f"there is no agent '{name}' yet. {suggest(name, known)}")


def _show(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
