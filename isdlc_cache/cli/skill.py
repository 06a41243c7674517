"""`isdlc skill`."""

import argparse
from pathlib import Path

from isdlc_cache.cli import output, parsing
from isdlc_cache.cli.cache import rebuild_after_change, select
from isdlc_cache.context import store, workflow
from isdlc_cache.context.catalog import MAX_INLINE_SKILL
from isdlc_cache.context.compiler import compile_context
from isdlc_cache.layout import Layout
from isdlc_cache.skills import bindings, manifest, registry, skillfile
from isdlc_cache.skills.bindings import Bindings


def register(parser: argparse.ArgumentParser) -> None:
    commands = parsing.subcommands(parser, "isdlc skill add api-style.md")
    command = parsing.add_command(commands, "add", "Copy a skill into the project and bind it")
    command.add_argument("path", metavar="PATH", help="a Markdown file, or a folder with SKILL.md")
    _add_binding_flags(command)
    command.add_argument("--source", choices=manifest.SOURCES, help="default: user")
    parsing.handle(command, _add, "isdlc skill add api-style.md --phase 04-design")
    command = parsing.add_command(commands, "wire", "Replace a skill's bindings")
    command.add_argument("name", metavar="NAME")
    _add_binding_flags(command)
    parsing.handle(command, _wire, "isdlc skill wire api-style --agent software-developer")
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
    parser.add_argument("--delivery", choices=manifest.DELIVERIES, help="at first: context")


def _add(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    skill = skillfile.read(Path(arguments.folder, Path(arguments.path).expanduser()).absolute())
    chosen = _bindings(arguments, selected, f"{skill.name} {skill.description}", skill.body)
    row = registry.add(selected, skill, chosen, arguments.source)
    if len(skill.body) > MAX_INLINE_SKILL:
        output.warn(f"it is over {MAX_INLINE_SKILL:,} characters, so agents get a pointer to it.")
    is_named = arguments.phase or arguments.agent
    hint = "" if is_named else " That is a suggestion; `isdlc skill wire` changes it."
    said = f"Added {row['name']} ({row['path']}) for {_targets(row)}.{hint}"
    _finish(arguments, selected, row, said)


def _wire(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    row = registry.find(selected, arguments.name)
    is_named = arguments.phase or arguments.agent
    if arguments.delivery and not is_named and (row["phases"] or row["agents"]):
        chosen = Bindings(row["phases"], row["agents"], arguments.delivery)
    else:
        chosen = _bindings(arguments, selected, f"{row['name']} {row['description']}", "")
    row = registry.wire(selected, arguments.name, chosen)
    _finish(arguments, selected, row, f"Wired {row['name']} to {_targets(row)}.")


def _remove(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    row = registry.remove(selected, arguments.name, delete=arguments.delete)
    fate = " and deleted its files" if arguments.delete else f"; {row['path']} is kept"
    _finish(arguments, selected, row, f"Removed {row['name']}{fate if row['exists'] else ''}.")


def _list(arguments: argparse.Namespace) -> None:
    rows = registry.rows(select(arguments))
    if arguments.json:
        output.print_json({"skills": rows})
    elif rows:
        cells = [
            [r["name"], r["source"], r["delivery"] if r["exists"] else "file missing", _targets(r)]
            for r in rows
        ]
        output.print_table(["Name", "Source", "Delivery", "Bound to"], cells)
    else:
        print("No external skills. Add one with `isdlc skill add PATH`, or run `isdlc discover`.")


def _bindings(arguments: argparse.Namespace, selected: Layout, summary: str, body: str) -> Bindings:
    catalog = compile_context(selected, store.load(selected)).index["catalog"]
    known = workflow.known_phases(catalog)
    phases = bindings.check("phase", arguments.phase, known)
    agents = bindings.check(
        "agent", arguments.agent, [*catalog["agents"], *catalog["other_agents"]]
    )
    if not phases and not agents:
        phases = bindings.suggest_phases(summary, body, known)
    return Bindings(phases, agents, arguments.delivery)


def _targets(row: registry.Row) -> str:
    return ", ".join(dict.fromkeys([*row["phases"], *row["agents"]])) or "nothing (not wired)"


def _finish(arguments: argparse.Namespace, selected: Layout, row: registry.Row, said: str) -> None:
    output.report(arguments.json, row, said)
    rebuild_after_change(selected, quiet=arguments.json)
