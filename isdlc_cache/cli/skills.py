"""`isdlc skill` manages external skills, and `isdlc discover` writes some from the code."""

import json
import os
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

import click

from isdlc_cache.base import files, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.cli import output
from isdlc_cache.cli.cache import rebuild_after_change
from isdlc_cache.cli.parsing import CliGroup, Invocation
from isdlc_cache.sources import freshness, skill_manifest, skill_registry
from isdlc_cache.sources.project_skills import save_notes, write_skills
from isdlc_cache.sources.scan import scan
from isdlc_cache.sources.skill_manifest import MAX_INLINE_SKILL, Bindings, SkillRow

_MAX_NOTES_BYTES = 200_000
_TOO_LONG = f"is over {MAX_INLINE_SKILL:,} characters, so agents get only a pointer to it."
_phase_option = click.option("--phase", multiple=True, metavar="KEY", help="Repeatable, or `all`.")
_agent_option = click.option("--agent", multiple=True, metavar="NAME", help="Repeatable, or `all`.")
_delivery_option = click.option(
    "--delivery", type=click.Choice(skill_manifest.DELIVERIES), help="At first: context."
)

skill = CliGroup("skill", help="Add, wire, remove or list external skills.", example="list")


@skill.command(example="api-style.md --phase 04-design")
@click.argument("path")
@_phase_option
@_agent_option
@_delivery_option
@click.option("--source", type=click.Choice(skill_manifest.SOURCES), help="Default: user.")
def add(
    call: Invocation, path: str, phase: list[str], agent: list[str], delivery: str, source: str
) -> None:
    """Copy a skill into the project and bind it.

    PATH is a Markdown file, or a folder with SKILL.md. With no --phase or --agent, phases are
    suggested from its name and description.
    """
    selected = call.project()
    new = skill_registry.read(Path(call.folder, Path(path).expanduser()), selected.root)
    asked = Bindings(list(phase), list(agent), delivery)
    chosen = _checked(selected, asked, f"{new.name} {new.description}")
    left_out = skill_registry.add(selected, new, chosen, source)
    row = skill_registry.find(selected, new.name)
    output.warn(*new.warnings)
    if len(new.body) > MAX_INLINE_SKILL and row.delivery != "instruction":
        output.warn(f"it {_TOO_LONG}")
    said = f"Added {row.name} ({row.path}) for {_targets(row)}."
    if not asked.targets:
        said += program.in_remedies(" That is a suggestion; `isdlc skill wire` changes it.")
    for problem in left_out:
        said += f"\nLeft out {problem}"
    call.report(row._asdict() | {"left_out": [problem.path for problem in left_out]}, said)
    rebuild_after_change(selected)


@skill.command(example="api-style --add --agent software-developer")
@click.argument("name")
@_phase_option
@_agent_option
@_delivery_option
@click.option("--add", "keep", is_flag=True, help="Keep the present bindings too.")
def wire(
    call: Invocation, name: str, phase: list[str], agent: list[str], delivery: str, keep: bool
) -> None:
    """Replace or add to a skill's bindings."""
    selected = call.project()
    row, chosen = skill_registry.find(selected, name), Bindings(list(phase), list(agent), delivery)
    if keep and not chosen.targets:
        raise IsdlcError("nothing to add", remedy="Name it with --agent or --phase.")
    if delivery and not chosen.targets and row.bindings.targets:
        keep = True
    else:
        chosen = _checked(selected, chosen, f"{row.name} {row.description}")
    removed = skill_registry.wire(selected, row.name, chosen, keep=keep)
    row = skill_registry.find(selected, row.name)
    said = f"Wired {row.name} to {_targets(row)}."
    if removed.targets:
        lost = ", ".join(removed.targets)
        said += f"\nRemoved its bindings to {lost}; --add would have kept them."
    fields = {"removed": {"phases": removed.phases, "agents": removed.agents}}
    call.report(row._asdict() | fields, said)
    rebuild_after_change(selected)


@skill.command(example="api-style --delete")
@click.argument("name")
@click.option("--delete", is_flag=True, help="Delete its files too.")
def remove(call: Invocation, name: str, delete: bool) -> None:
    """Unregister a skill."""
    selected = call.project()
    row = skill_registry.remove(selected, name, delete=delete)
    kept = f" {row.path} is kept." if row.exists and not delete else ""
    call.report(row._asdict(), f"Removed {row.name}.{kept}")
    rebuild_after_change(selected)


@skill.command("list")
def list_skills(call: Invocation) -> None:
    """List the external skills and their bindings."""
    rows = skill_registry.rows(call.project())
    call.fields = {"skills": list(map(SkillRow._asdict, rows))}
    cells = []
    for row in rows:
        delivery = row.delivery if row.exists else "file missing"
        cells.append([row.name, row.source, delivery, _targets(row)])
    empty = "No external skills. Use `isdlc skill add PATH` or `isdlc discover`."
    output.print_table(["Name", "Source", "Delivery", "Bound to"], cells, empty)


def _targets(row: SkillRow) -> str:
    return ", ".join(row.bindings.targets) or "nothing (not wired)"


def _checked(selected: Layout, asked: Bindings, summary: str) -> Bindings:
    catalog = freshness.check(selected).upcoming
    return skill_registry.choose_bindings(asked, summary, catalog, output.warn)


@click.group(cls=CliGroup, invoke_without_command=True, json=True)
def discover(call: Invocation) -> None:
    """Scan the project and write its project skills."""
    selected = call.project()
    findings, before = scan(Path(selected.code_folder)), skill_manifest.stored(selected)
    written = write_skills(selected, findings)
    manifest, commands = _manifest_change(selected, before), findings.commands
    tests, checks = " && ".join(commands("test")), commands("lint") + commands("types")
    output.warn(*findings.warnings)
    settings = {"test_command": tests, "checks": checks}
    more = {"skills": [one._asdict() for one in written], "manifest": manifest}
    call.fields = asdict(findings) | more | {"workflow": settings}
    if written:
        counts = (f"{name} ({output.count(n, 'file')})" for name, n in findings.languages.items())
        print(f"Languages: {', '.join(counts) or 'none found'}")
        for package in findings.packages:
            named = package.frameworks + [f"`{command}`" for command in package.commands.values()]
            print(f"{package.ecosystem}: {', '.join(named) or 'no command'}")
        for one in written:
            why = " (you have edited or removed it)" if one.action == "kept" else ""
            print(f"  {one.action}  {one.path}{why}")
        print(f"  {manifest['action']}  {manifest['path']}")
        _print_commands(tests, checks)
    else:
        print("Found no code to describe. Run it again once the project has some.")
    rebuild_after_change(selected)


def _print_commands(tests: str, checks: list[str]) -> None:
    """Print the test, lint and type commands that were found, and how to store them."""
    print("These lines store the commands that the root manifests name; COMMAND is one not found.")
    print("The project's instructions and CI may name better ones.")
    listed = json.dumps(checks or ["COMMAND"], ensure_ascii=False)
    for key, value in (("test_command", tests or "COMMAND"), ("checks", listed)):
        print(f"  {program.PERSON} config set workflow.{key} {shlex.quote(value)}")


@discover.command(example="project-layout --text 'Routes are in api/.'")
@click.argument("name")
@click.option("--text", help="Default: standard input.")
@click.option("--description", default="", help="What the skill is for.")
def save(call: Invocation, name: str, text: str | None, description: str) -> None:
    """Save notes in a project skill such as project-stack, or in a new one."""
    selected = call.project()
    before = skill_manifest.stored(selected)
    saved = save_notes(selected, name, _notes(text), description)
    if len(files.read_text(Path(selected.root, saved.path))) > MAX_INLINE_SKILL:
        output.warn(f"{saved.path} {_TOO_LONG} Save the rest under another name.")
    manifest = _manifest_change(selected, before)
    said = f"{saved.action}  {saved.path}\n{manifest['action']}  {manifest['path']}"
    call.report({**saved._asdict(), "manifest": manifest}, said)
    rebuild_after_change(selected)


def _notes(text: str | None) -> str:
    if text is not None:
        return files.decode(os.fsencode(text), "--text")
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    data = sys.stdin.buffer.read(_MAX_NOTES_BYTES + 1)
    if len(data) > _MAX_NOTES_BYTES:
        raise IsdlcError(f"the text is over {_MAX_NOTES_BYTES:,} bytes", remedy="Shorten it.")
    return files.decode(data, "standard input")


def _manifest_change(selected: Layout, before: bytes) -> dict[str, str]:
    """Say what has happened to the manifest that registers the skills."""
    action = "unchanged"
    if skill_manifest.stored(selected) != before:
        action = "updated" if before else "created"
    path = Path(os.path.relpath(skill_manifest.find(selected), selected.root)).as_posix()
    return {"path": path, "action": action}
