"""`isdlc doctor`."""

import argparse
from dataclasses import asdict
from pathlib import Path

from isdlc_cache import layout
from isdlc_cache.cli import output, parsing
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import find_project, find_workspace
from isdlc_installer.doctor import checks, live
from isdlc_installer.doctor.findings import Finding, from_error
from isdlc_installer.doctor.live import Arrival
from isdlc_installer.target import Target


def register(parser: argparse.ArgumentParser) -> None:
    text = "also run your `claude` against a stand-in on this machine, and show what arrived"
    parser.add_argument("--live", action="store_true", help=text)
    parsing.handle(parser, _doctor, "isdlc doctor --live")


def _doctor(arguments: argparse.Namespace) -> int:
    has_project = Path(find_workspace(arguments.folder), ".isdlc").is_dir()
    arrivals: list[Arrival] = []
    if Target.user().receipt.exists() and not has_project and not arguments.live:
        findings = checks.examine(Target.user(), None)
    else:
        selected = layout.select(find_project(arguments.folder), arguments.folder)
        findings = checks.examine(Target(Path(selected.root)), selected)
        if arguments.live:
            try:
                arrivals = live.measure(selected)
                findings.append(_verdict(arrivals))
            except IsdlcError as error:
                findings.append(from_error("error", "live", error))
    is_working = all(finding.level != "error" for finding in findings)
    if arguments.json:
        measured = [asdict(arrival) for arrival in arrivals] if arguments.live else None
        output.print_json(
            {"ok": is_working, "findings": [*map(asdict, findings)], "live": measured}
        )
    else:
        _show(findings, arrivals)
    return int(not is_working)


def _verdict(arrivals: list[Arrival]) -> Finding:
    expected, arrived = sum(a.expected for a in arrivals), sum(a.arrived for a in arrivals)
    message = f"{arrived:,} of {expected:,} characters reached the client's requests."
    if all(arrival.to == "main" for arrival in arrivals):
        message += " No agent has a brief to try."
    if arrived == expected:
        return Finding("ok", "live", message)
    remedy = "Mend any error above. If there is none, the client has changed: report its version."
    return Finding("error", "live", message, remedy)


def _show(findings: list[Finding], arrivals: list[Arrival]) -> None:
    for finding in findings:
        print(f"{finding.level:8} {finding.check:10} {finding.message}")
        if finding.remedy:
            print(f"{'':19} {finding.remedy}")
    if arrivals:
        rows: list[list[str | int]] = [
            [a.to, a.section, a.expected, a.arrived, f"{100 * a.arrived // max(1, a.expected)}%"]
            for a in arrivals
        ]
        print()
        output.print_table(["To", "Section", "Sent", "Arrived", ""], rows)
