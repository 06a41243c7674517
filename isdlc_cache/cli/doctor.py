"""`isdlc doctor` checks an install, and prints what to fix."""

import argparse
from dataclasses import asdict
from pathlib import Path

from isdlc_cache.base import paths, program
from isdlc_cache.base.paths import find_project, find_workspace
from isdlc_cache.cli import installing, output, parsing
from isdlc_installer.doctor import Report, examine
from isdlc_installer.target import Target


def register(parser: argparse.ArgumentParser) -> None:
    text = "also run your client against a local fake API server, and show what arrived"
    parser.add_argument("--live", action="store_true", help=text)
    installing.add_clients(parser, "check only this client")
    parsing.handle(parser, _doctor, "isdlc doctor --live")


def _doctor(arguments: argparse.Namespace) -> int:
    clients = installing.chosen_clients(arguments)
    has_project = Path(find_workspace(arguments.folder), ".isdlc").is_dir()
    if Target.user().receipt.exists() and not has_project and not arguments.live:
        report = examine(Target.user(), None, clients)
    else:
        selected = paths.select(find_project(arguments.folder), arguments.folder)
        target, folder = Target(Path(selected.root)), arguments.folder
        report = examine(target, selected, clients, run_from=folder, is_live=arguments.live)
    is_working = all(finding.level != "error" for finding in report.findings)
    report.findings = [
        finding._replace(
            message=program.in_remedies(finding.message), remedy=program.in_remedies(finding.remedy)
        )
        for finding in report.findings
    ]
    if arguments.json:
        findings = [finding._asdict() for finding in report.findings]
        live = [asdict(arrival) for arrival in report.arrivals] if arguments.live else None
        output.print_json({"ok": is_working, "findings": findings, "live": live})
    else:
        _show(report)
    return 0 if is_working else 1


def _show(report: Report) -> None:
    for finding in report.findings:
        text = f"{finding.message}\n{finding.remedy}".rstrip()
        output.say(text, f"{finding.level:8} {finding.check:10} ")
    rows: list[list[str | int]] = []
    for row in report.arrivals:
        share = f"{100 * row.arrived // max(1, row.expected)}%"
        rows.append([row.client, row.to, row.section, share])
    if rows:
        print()
        output.print_table(["Client", "To", "Section", "Arrived"], rows)
