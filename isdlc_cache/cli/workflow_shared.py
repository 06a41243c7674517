"""Finds a workflow, runs its gates and reports on it, for `isdlc workflow` and `isdlc session`."""

import argparse
import sys
from contextlib import suppress

from isdlc_cache.base import paths, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout, find_project, find_workspace
from isdlc_cache.base.text import one_line
from isdlc_cache.cli import output
from isdlc_cache.work.workflow import gates, status
from isdlc_cache.work.workflow.engine import Run
from isdlc_cache.work.workflow.gate_commands import Shell
from isdlc_cache.work.workflow.gates import Finding


def status_if_any(folder: str) -> status.Status | None:
    """Return the workflow's status. If it is damaged, warn, so that the command can go on."""
    try:
        return status.status(paths.select(find_workspace(folder), folder))
    except IsdlcError as error:
        output.warn(str(error))
        return None


def member_of(run: Run, selected: Layout) -> Layout:
    """Return the monorepo project whose tests judge this run."""
    if run.project:
        selected = paths.select(selected.root, member=run.project)
    if selected.problem:
        raise selected.problem
    return selected


def print_status(current: status.Status) -> None:
    output.say(status.headline(current))
    lines = {
        "Request": one_line(current.description),
        "Folder": current.folder,
        "Branch": current.branch,
        "Completed": ", ".join(current.completed),
        "Skipped": ", ".join(current.skipped),
    }
    for label, value in lines.items():
        if value:
            output.say(value, f"  {label}: ")
    for blocker in current.blocked_by:
        output.say(blocker, "  Still needed: ")
    if current.can_approve:
        print_approvable(current.can_approve, is_waiting=current.is_waiting)
    if current.kept_by == "upstream":
        print("  iSDLC keeps this workflow and judges its gates.")


def print_approvable(
    what: str, command: str = "isdlc workflow approve", *, is_waiting: bool = False
) -> None:
    label = "  Waiting for your approval: " if is_waiting else "  You can approve: "
    output.advise(f"{what} (`{command}`)", label)


def shell_for(selected: Layout) -> gates.Runner:
    return Shell(selected, _write)


def select(arguments: argparse.Namespace) -> Layout:
    selected = paths.select(find_project(arguments.folder), arguments.folder)
    if selected.problem:
        raise selected.problem
    return selected


def select_here(arguments: argparse.Namespace) -> Layout:
    """Select the project, but refuse `-C` into another: permission rules cover only this one."""
    selected = select(arguments)
    here = selected.root
    with suppress(IsdlcError):
        here = find_project()
    if here != selected.root:
        cause = "-C leads from this project into another, whose commands would run"
        raise IsdlcError(cause, path=selected.root, remedy="Run it from that folder.")
    return selected


def describe_gates(findings: list[Finding], verdict: str) -> str:
    lines, phase = [], None
    for finding in findings:
        if finding.phase != phase:
            phase = finding.phase
            lines.append(phase)
        mark = "WARN" if finding.is_warning else "ok" if finding.holds else "UNMET"
        line = f"  {mark:5} {finding.gate:8} {finding.evidence}"
        remedy = program.in_remedies(finding.remedy)
        lines.append(f"{line}. {remedy}" if remedy else line)
    return "\n".join([*lines, verdict])


def _write(data: bytes) -> None:
    # A reader that has left must not stall the tests on a full pipe.
    with suppress(OSError):
        sys.stderr.buffer.write(data)
        sys.stderr.buffer.flush()
