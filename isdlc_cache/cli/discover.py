"""`isdlc discover`: scan the code into project skills, or save notes in one of them."""

import argparse
import json
import os
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from isdlc_cache.base import files, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.cli import output, parsing
from isdlc_cache.cli.projects import rebuild_after_change, select
from isdlc_cache.sources import skill_manifest
from isdlc_cache.sources.frameworks.external_skills import MAX_INLINE_SKILL
from isdlc_cache.sources.project_skills import WrittenSkill, save_notes, write_skills
from isdlc_cache.sources.scan import Findings, gate_commands, scan

_MAX_NOTES_BYTES = 200_000


def register(parser: argparse.ArgumentParser) -> None:
    parsing.handle(parser, _discover, "isdlc discover")
    commands = parsing.subcommands(parser)
    commands.required = False
    command = parsing.add_command(commands, "save", "Save notes in a project skill, or a new one")
    command.add_argument("name", metavar="NAME", help="such as project-stack")
    command.add_argument("--text", help="default: standard input")
    command.add_argument("--description", default="", metavar="TEXT", help="what the skill is for")
    parsing.handle(
        command, _save, "isdlc discover save project-layout --text 'Routes are in api/.'"
    )


def _discover(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    findings = scan(Path(selected.code_folder))
    before = _manifest_bytes(selected)
    written = write_skills(selected, findings)
    listed = _manifest_write(selected, before)
    commands = gate_commands(findings.packages)
    for warning in findings.warnings:
        output.warn(warning)
    if arguments.json:
        skills = [skill._asdict() for skill in written]
        more = {"skills": skills, "manifest": listed, "workflow": _settings(commands)}
        output.print_json(asdict(findings) | more)
    elif written:
        _print_findings(findings, written)
        print(f"  {listed['action']}  {listed['path']}")
        print(_describe_commands(commands))
    else:
        print("Found no code to describe. Run it again once the project has some.")
    rebuild_after_change(selected, quiet=arguments.json)


def _manifest_bytes(selected: Layout) -> bytes:
    path = skill_manifest.find(selected)
    return files.read_bytes(path) if os.path.exists(path) else b""


def _manifest_write(selected: Layout, before: bytes) -> dict[str, str]:
    """Say what has happened to the manifest that registers the skills."""
    action = "unchanged"
    if _manifest_bytes(selected) != before:
        action = "updated" if before else "created"
    path = Path(os.path.relpath(skill_manifest.find(selected), selected.root)).as_posix()
    return {"path": path, "action": action}


def _print_findings(findings: Findings, written: list[WrittenSkill]) -> None:
    counts = (f"{name} ({output.count(n, 'file')})" for name, n in findings.languages.items())
    print(f"Languages: {', '.join(counts) or 'none found'}")
    for package in findings.packages:
        commands = [f"`{command}`" for command in package.commands.values()]
        print(f"{package.ecosystem}: {', '.join(package.frameworks + commands) or 'no command'}")
    for skill in written:
        why = " (you have edited or removed it)" if skill.action == "kept" else ""
        print(f"  {skill.action}  {skill.path}{why}")


def _settings(commands: dict[str, list[str]]) -> dict[str, str | list[str]]:
    """Return the values for the settings under `workflow`."""
    return {
        "test_command": " && ".join(commands["test"]),
        "checks": commands["lint"] + commands["types"],
    }


def _describe_commands(commands: dict[str, list[str]]) -> str:
    """List the test, lint and type commands that were found, and how to store them."""
    lines = ["Commands that the root manifests name:"]
    for kind, found in commands.items():
        for command in found or ["none found"]:
            lines.append(f"  {'tests' if kind == 'test' else kind}: {command}")
    lines.append("The project's instructions and CI may name better ones. These lines store them:")
    settings = _settings(commands)
    tests, checks = str(settings["test_command"] or "COMMAND"), settings["checks"] or ["COMMAND"]
    for key, text in (("test_command", tests), ("checks", json.dumps(checks, ensure_ascii=False))):
        lines.append(f"  {program.PERSON} config set workflow.{key} {shlex.quote(text)}")
    return "\n".join(lines)


def _save(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    before = _manifest_bytes(selected)
    skill = save_notes(selected, arguments.name, _notes(arguments), arguments.description)
    if len(files.read_text(Path(selected.root, skill.path))) > MAX_INLINE_SKILL:
        output.warn(
            f"{skill.path} is over {MAX_INLINE_SKILL:,} characters, so agents get only a pointer"
            " to it. Save a shorter text, and the rest under another name."
        )
    listed = _manifest_write(selected, before)
    text = f"{skill.action}  {skill.path}\n{listed['action']}  {listed['path']}"
    output.report(arguments.json, {**skill._asdict(), "manifest": listed}, text)
    rebuild_after_change(selected, quiet=arguments.json)


def _notes(arguments: argparse.Namespace) -> str:
    if arguments.text is not None:
        return files.decode(os.fsencode(arguments.text), "--text")
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    data = sys.stdin.buffer.read(_MAX_NOTES_BYTES + 1)
    if len(data) > _MAX_NOTES_BYTES:
        raise IsdlcError(f"the text is over {_MAX_NOTES_BYTES:,} bytes", remedy="Shorten it.")
    return files.decode(data, "standard input")
