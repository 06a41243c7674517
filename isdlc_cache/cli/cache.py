"""`isdlc cache`."""

import argparse
import os

from isdlc_cache import layout
from isdlc_cache.cli import output, parsing
from isdlc_cache.context import build, store
from isdlc_cache.context.compiler import compile_context
from isdlc_cache.errors import IsdlcError, suggest
from isdlc_cache.project import find_project

_BAR_WIDTH = 20
_MOST_CHANGES = 20


def register(parser: argparse.ArgumentParser) -> None:
    commands = parsing.subcommands(parser, "isdlc cache status")
    command = parsing.add_command(commands, "rebuild", "Rebuild the cache now")
    parsing.handle(command, _rebuild, "isdlc cache rebuild")
    command = parsing.add_command(commands, "status", "Show freshness and each section's cost")
    command.add_argument("--check", action="store_true", help="exit 1 if the cache is stale")
    parsing.handle(command, _status, "isdlc cache status --check")
    command = parsing.add_command(commands, "show", "Print the cache, or one section whole")
    command.add_argument("section", nargs="?", metavar="SECTION", help="whatever the budget")
    parsing.handle(command, _show, "isdlc cache show CONSTITUTION")
    command = parsing.add_command(commands, "brief", "Print what an agent gets when delegated to")
    command.add_argument("agent", metavar="AGENT", help="the agent's name")
    command.add_argument("--phase", metavar="KEY", help="default: the active one, else the agent's")
    parsing.handle(command, _brief, "isdlc cache brief software-developer")


def select(arguments: argparse.Namespace) -> layout.Layout:
    """The project that a command was aimed at. A monorepo must select one cleanly."""
    selected = layout.select(find_project(arguments.folder), arguments.folder)
    if selected.problem:
        raise selected.problem
    return selected


def rebuild_after_change(selected: layout.Layout, *, quiet: bool = False) -> None:
    """For commands whose own work is done: a failed rebuild is only a warning."""
    try:
        report = build.rebuild(selected)["report"]
    except IsdlcError as error:
        output.warn(f"the cache was not rebuilt: {error}")
        return
    for problem in build.problems(report):
        output.warn(problem)
    if not quiet:
        size, parts = report["characters"], output.count(report["parts"], "part")
        print(f"Built {report['path']}: {size:,} characters in {parts}.")


def _rebuild(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    report = build.rebuild(selected)["report"]
    for problem in build.problems(report):
        output.warn(problem)
    path = os.path.join(selected.root, report["path"])
    output.report(arguments.json, report, f"{path}: {report['characters']:,} characters")


def _status(arguments: argparse.Namespace) -> int:
    from isdlc_cache.context.status import check

    status = check(select(arguments))
    report, changes = status.upcoming["report"], status.changes
    if arguments.json:
        listed = [{"path": path, "change": change} for path, change in changes.items()]
        output.print_json({"fresh": not changes, "changes": listed, **report})
        return int(arguments.check and bool(changes))
    state = "stale; the next start rebuilds it" if changes else "fresh"
    print(f"{report['path']} is {state}.")
    for path, change in list(changes.items())[:_MOST_CHANGES]:
        print(f"  {change}: {path}")
    if len(changes) > _MOST_CHANGES:
        print(f"  and {len(changes) - _MOST_CHANGES:,} more")
    sections = report["sections"]
    largest = max((section["characters"] for section in sections), default=1)
    rows: list[list[str | int]] = [
        [
            section["name"],
            "█" * max(1, round(_BAR_WIDTH * section["characters"] / largest)),
            section["characters"],
            section["tokens"],
            len(section["parts"]),
        ]
        for section in sections
    ]
    output.print_table(["Section", "", "Characters", "~Tokens", "Parts"], rows)
    print(
        f"{report['characters']:,} of {report['budget']:,} characters;"
        f" {output.count(report['parts'], 'part')} for {report['parts_registered']} hooks."
    )
    for problem in build.problems(report):
        output.warn(problem)
    return int(arguments.check and bool(changes))


def _show(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    compiled = compile_context(selected, store.load(selected))
    for warning in compiled.index["report"]["warnings"]:
        output.warn(warning)
    name = arguments.section and arguments.section.upper().replace("-", "_").replace(" ", "_")
    sections = {section.name: section for section in compiled.whole}
    if name and name not in sections:
        raise IsdlcError(f"no section {name} in this project", remedy=suggest(name, sections))
    text = sections[name].render() if name else compiled.text.rstrip("\n")
    output.report(arguments.json, {"section": name, "text": text}, text)


def _brief(arguments: argparse.Namespace) -> None:
    from isdlc_cache.context import briefs, workflow

    selected = select(arguments)
    catalog = store.current(selected)["catalog"]
    agent, phase = arguments.agent, arguments.phase
    if agent not in (agents := briefs.recipients(catalog)):
        raise IsdlcError(f"'{agent}' is not a framework agent", remedy=suggest(agent, agents))
    if phase and phase not in (phases := workflow.known_phases(catalog)):
        raise IsdlcError(f"no phase '{phase}'", remedy=suggest(phase, phases))
    task = workflow.Assignment(selected, catalog, agent, f"Phase key: {phase}" if phase else "")
    if task.problem:
        output.warn(str(task.problem))
    text = briefs.compose(catalog, task)
    about = {"agent": agent, "phase": task.phase or None, "workflow": task.workflow or None}
    output.report(arguments.json, {**about, "text": text}, text)
