"""`isdlc discover`."""

import argparse
from dataclasses import asdict
from pathlib import Path

from isdlc_cache.cli import output, parsing
from isdlc_cache.cli.cache import rebuild_after_change, select
from isdlc_cache.discovery.scan import scan
from isdlc_cache.discovery.writing import write_skills


def register(parser: argparse.ArgumentParser) -> None:
    parsing.handle(parser, _discover, "isdlc discover")


def _discover(arguments: argparse.Namespace) -> None:
    selected = select(arguments)
    findings = scan(Path(selected.code_folder))
    outcomes = write_skills(selected, findings)
    for warning in findings.warnings:
        output.warn(warning)
    if arguments.json:
        output.print_json({**asdict(findings), "skills": [o._asdict() for o in outcomes]})
    elif outcomes:
        counts = (f"{name} ({output.count(n, 'file')})" for name, n in findings.languages.items())
        print(f"Languages: {', '.join(counts) or 'none found'}")
        for package in findings.packages:
            facts = [*package.frameworks, *(f"`{c}`" for c in package.commands.values())]
            print(f"{package.ecosystem} in {package.folder}: {', '.join(facts)}")
        for outcome in outcomes:
            why = " (you have edited or removed it)" if outcome.action == "kept" else ""
            print(f"  {outcome.action}  {outcome.path}{why}")
    else:
        print("Found no code to describe. Run it again once the project has some.")
    rebuild_after_change(selected, quiet=arguments.json)
