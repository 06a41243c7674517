"""`isdlc config`: read or change a setting."""

import argparse
import json
import os
from pathlib import Path

from isdlc_cache.base import config, files, paths
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.files import Lock
from isdlc_cache.base.paths import Layout, find_project, find_workspace, local_dir
from isdlc_cache.base.text import canonical
from isdlc_cache.cli import output, parsing
from isdlc_cache.cli.projects import rebuild_after_change, usual_client
from isdlc_cache.sources import freshness
from isdlc_cache.work.workflow.definition import Definition
from isdlc_installer import registration
from isdlc_installer.target import Target


def register(parser: argparse.ArgumentParser) -> None:
    commands = parsing.subcommands(parser, "isdlc config set cache.delivery lean")
    command = parsing.add_command(commands, "get", "Print a setting's value in force, or all")
    command.add_argument("key", nargs="?", metavar="KEY")
    parsing.handle(command, _get, "isdlc config get cache.budget")
    command = parsing.add_command(commands, "set", "Change a setting, and the hooks with it")
    command.add_argument("key", metavar="KEY")
    text = """for a list, separate with commas; several commands go in TOML: '["a", "b"]'"""
    command.add_argument("value", metavar="VALUE", help=text)
    command.add_argument("--user", action="store_true", help="in your own file, for every project")
    parsing.handle(command, _set, "isdlc config set cache.budget 96000")


def _get(arguments: argparse.Namespace) -> None:
    settings = config.load(find_workspace(arguments.folder), output.warn)
    key = arguments.key and arguments.key.lower()
    if key and key not in settings:
        raise IsdlcError(f"unknown setting '{key}'", remedy=suggest(key, settings))
    if arguments.json:
        output.print_json({key: settings[key]} if key else settings)
    elif key:
        print(settings[key] if isinstance(settings[key], str) else _show(settings[key]))
    else:
        print("\n".join(f"{name} = {_show(value)}" for name, value in settings.items()))


def _set(arguments: argparse.Namespace) -> None:
    key = arguments.key.lower()
    if arguments.user:
        root, path = find_workspace(arguments.folder), config.user_file()
    else:
        root = find_project(arguments.folder)
        path = os.path.join(root, config.PROJECT_FILE)
        Target(Path(root)).require_touchable(Path(path))
    if key.startswith("workflow.agents."):
        # One phase is set, and the others stay.
        key, phase = "workflow.agents", arguments.key[len("workflow.agents.") :]
        others = config.load(None if arguments.user else root, personal=arguments.user)[key]
        value = others | {phase: arguments.value}
    else:
        value = config.check(key, config.from_text(key, arguments.value), path)
    if key == "workflow.agents" and not arguments.user:
        _check_agents(paths.select(root, arguments.folder), value)
    lock_folder = os.path.dirname(path) if arguments.user else local_dir(root)
    # The user's own file may well be a link into their dotfiles.
    inside = Path(path).resolve().parent if arguments.user else root
    with Lock(os.path.join(lock_folder, "config.lock")):
        original = files.read_bytes(path) if os.path.exists(path) else b""
        edited = config.with_value(original, path, key, value)
        files.write_atomic(path, edited, inside=inside, locked=True)
    fields = {"key": key, "value": value, "path": path}
    output.report(arguments.json, fields, f"{key} = {_show(value)} in {path}")
    if config.load(root, strict=False)[key] != value:
        output.warn(f"this project's {config.PROJECT_FILE} overrides it.")
    target = Target(Path(root))
    if key.startswith("cache.") and target.receipt.exists():
        if registration.adjust(root) and not arguments.json:
            output.say("Adjusted the registered hooks; they apply from the next start.")
        rebuild_after_change(paths.select(root, arguments.folder), quiet=arguments.json)


def _check_agents(selected: Layout, agents: dict[str, str]) -> None:
    """Refuse a misspelt phase, which would stop every workflow. An agent may be written later."""
    definition = Definition(selected.root)
    phases = {phase for name in definition.types for phase in definition.phases_of(name)}
    known = [agent.name for agent in freshness.check(selected).upcoming.agents.values()]
    known += usual_client(selected.root).built_in_agents
    for phase, name in agents.items():
        if phase not in phases:
            raise IsdlcError(f"no workflow has a phase '{phase}'", remedy=suggest(phase, phases))
        if name.strip() and canonical(name) not in map(canonical, known):
            output.warn(f"there is no agent '{name}' yet. {suggest(name, known)}")


def _show(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
