"""`isdlc skill` adds, wires, removes and lists external skills."""

import argparse
from dataclasses import asdict
from pathlib import Path

from isdlc_cache.base import program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.cli import output, parsing
from isdlc_cache.cli.projects import rebuild_after_change, select
from isdlc_cache.sources import freshness, skill_files, skill_manifest, skill_registry
from isdlc_cache.sources.frameworks.external_skills import MAX_INLINE_SKILL
from isdlc_cache.sources.skill_registry import Bindings, Row


def register(parser: argparse.ArgumentParser) -> None:
    commands = parsing.subcommands(parser, "isdlc skill add api-style.md")
    command = parsing.add_command(commands, "add", "Copy a skill into the project and bind it")
    command.add_argument("path", metavar="PATH", help="a Markdown file, or a folder with SKILL.md")
    _add_binding_flags(command)
    command.add_argument("--source", choices=skill_manifest.SOURCES, help="default: user")
    parsing.handle(command, _add, "isdlc skill add api-style.md --phase 04-design")
    command = parsing.add_command(commands, "wire", "Replace or add to a skill's bindings")
    command.add_argument("name", metavar="NAME")
    _add_binding_flags(command)
    command.add_argument("--add", action="store_true", help="keep the present bindings too")
    parsing.handle(command, _wire, "isdlc skill wire api-style --add --agent software-developer")
    command = parsing.add_command(commands, "remove", "Unregister a skill")
    command.add_argument("name", metavar="NAME")
    command.add_argument("--delete", action="store_true", help="delete its files too")
    parsing.handle(command, _remove, "isdlc skill remove api-style --delete")
    command = parsing.add_command(commands, "list", "List external skills and their bindings")
    parsing.handle(command, _list, "isdlc skill list")


def _add_binding_flags(parser: argparse.ArgumentParser) -> None:
    for flag, metavar in (("--phase", "KEY"), ("--agent", "NAME")):
        text = "repeatable, or `all`; with neither flag, phases are suggested"
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=text)
    parser.add_argument("--delivery", choices=skill_manifest.DELIVERIES, help="at first: context")


def _add(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    skill = skill_files.read(
        Path(arguments.folder, Path(arguments.path).expanduser()), selected.root
    )
    chosen = _bindings(arguments, selected, f"{skill.name} {skill.description}", skill.body)
    row, left_out = skill_registry.add(selected, skill, chosen, arguments.source)
    for warning in skill.warnings:
        output.warn(warning)
    if len(skill.body) > MAX_INLINE_SKILL and row.delivery != "instruction":
        output.warn(f"it is over {MAX_INLINE_SKILL:,} characters, so agents get a pointer to it.")
    said = f"Added {row.name} ({row.path}) for {_targets(row)}."
    if not arguments.phase and not arguments.agent:
        said += program.in_remedies(" That is a suggestion; `isdlc skill wire` changes it.")
    for problem in left_out:
        said += f"\nLeft out {problem}"
    names = [problem.path for problem in left_out]
    _finish(arguments, selected, asdict(row) | {"left_out": names}, said)


def _wire(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    row = skill_registry.find(selected, arguments.name)
    is_named = bool(arguments.phase or arguments.agent)
    if arguments.add and not is_named:
        raise IsdlcError("nothing to add", remedy="Name it with --agent or --phase.")
    keep = arguments.add
    if arguments.delivery and not is_named and row.bindings.targets:
        chosen, keep = Bindings([], [], arguments.delivery), True
    else:
        chosen = _bindings(arguments, selected, f"{row.name} {row.description}", "")
    row, removed = skill_registry.wire(selected, row.name, chosen, keep=keep)
    said = f"Wired {row.name} to {_targets(row)}."
    if removed.targets:
        lost = [f"phase {name}" for name in removed.phases]
        lost += [f"agent {name}" for name in removed.agents]
        said += f"\nRemoved its bindings to {', '.join(lost)}; --add would have kept them."
    report = asdict(row) | {"removed": {"phases": removed.phases, "agents": removed.agents}}
    _finish(arguments, selected, report, said)


def _remove(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    row = skill_registry.remove(selected, arguments.name, delete=arguments.delete)
    fate = ""
    if row.exists:
        fate = " and deleted its files" if arguments.delete else f"; {row.path} is kept"
    _finish(arguments, selected, asdict(row), f"Removed {row.name}{fate}.")


def _list(arguments: argparse.Namespace) -> None:
    rows = skill_registry.rows(select(arguments))
    if arguments.json:
        output.print_json({"skills": [asdict(row) for row in rows]})
    elif rows:
        output.print_table(["Name", "Source", "Delivery", "Bound to"], map(_cells, rows))
    else:
        output.advise(
            "No external skills. Add one with `isdlc skill add PATH`, or run `isdlc discover`."
        )


def _cells(row: Row) -> list[str]:
    return [row.name, row.source, row.delivery if row.exists else "file missing", _targets(row)]


def _bindings(arguments: argparse.Namespace, selected: Layout, summary: str, body: str) -> Bindings:
    """Return the bindings that the flags name, or else suggest some from the skill's text."""
    known_phases, known_agents = _phases_and_agents(selected)
    if not arguments.phase and not arguments.agent:
        suggested = skill_registry.suggest_bindings(summary, body, known_phases)
        return suggested._replace(delivery=arguments.delivery)
    phases = skill_registry.check_phases(arguments.phase, known_phases)
    agents, unchecked = skill_registry.check_agents(arguments.agent, known_agents)
    for agent in unchecked:
        output.warn(f"no installed plugin has the agent '{agent}', so its spelling is unchecked.")
    return Bindings(phases, agents, arguments.delivery)


def _phases_and_agents(selected: Layout) -> tuple[list[str], list[str]]:
    catalog = freshness.check(selected).upcoming
    return catalog.phases, [agent.name for agent in catalog.agents.values()]


def _targets(row: Row) -> str:
    return ", ".join(row.bindings.targets) or "nothing (not wired)"


def _finish(arguments: argparse.Namespace, selected: Layout, report: object, said: str) -> None:
    output.report(arguments.json, report, said)
    rebuild_after_change(selected, quiet=arguments.json)
