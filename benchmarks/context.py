"""`isdlc context` before any install: 50 agents and 100 skills, then a large repository."""

import json
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, medians, milliseconds, timed
from tests.support.fake_api import FakeApi
from tests.support.machine import Machine, write
from tests.support.projects import markdown

_AGENTS, _SKILLS, _DOCUMENTS = 50, 100, 20
_FILES = 20_000
_PROSE = "Work in small steps, and say what you changed and why you changed it.\n" * 80
# A new process, so that the peak is this one command's.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / (1024 if sys.platform == "linux" else 1024**2))
"""


def lay_out(project: Path) -> None:
    for number in range(_DOCUMENTS):
        write(project / f"docs/guide-{number}.md", f"# Guide {number}\n{_PROSE}")
    places = [f"agents/agent-{number}.md" for number in range(_AGENTS)]
    places += [f"skills/skill-{number}/SKILL.md" for number in range(_SKILLS)]
    for number, place in enumerate(places):
        first, second = (f"docs/guide-{n % _DOCUMENTS}.md" for n in (number, number + 1))
        body = f"Read `{first}` first.\n\nIf you need more, see `{second}`.\n\n{_PROSE}"
        name = place.split("/")[1].removesuffix(".md")
        text = markdown(body, name=name, description=f"Does job {number}. " * 8)
        write(project / ".claude" / place, text)


def _large_repository(bench: Bench, instruction_files: int) -> Machine:
    """Make a repository of 20,000 files that has a file of its own for every client."""
    machine = bench.machine()
    machine.git("init")
    write(machine.project / "AGENTS.md", _PROSE)
    write(machine.project / ".github/copilot-instructions.md", "Review with care.\n")
    for name in ("CLAUDE.md", "GEMINI.md"):
        write(machine.project / name, "@AGENTS.md\n")
    for number in range(_FILES):
        write(machine.project / f"packages/{number % 1_000}/src/{number}.py", "")
    for number in range(instruction_files):
        write(machine.project / f"packages/{number}/AGENTS.md", f"# {number}\n{_PROSE[:2_300]}")
    machine.git("add", ".")
    rows = json.loads(machine.run(bench.isdlc, "context", "--json").stdout)["instructions"]
    assert len(rows) == 4 * (instruction_files + 2)
    return machine


def _instruction_files(bench: Bench) -> None:
    few, many = _large_repository(bench, 50), _large_repository(bench, 500)
    times = medians(
        5,
        few=partial(timed, few, bench.isdlc, "context"),
        many=partial(timed, many, bench.isdlc, "context"),
    )
    bench.row(f"context, {_FILES:,} files and 50 AGENTS.md", times["few"], "ms", most=1_000)
    bench.row("with 500 AGENTS.md, as a ratio to that", times["many"] / times["few"], most=10)


def run(bench: Bench) -> None:
    machine = bench.machine()
    machine.git("init")
    lay_out(machine.project)
    times = medians(5, context=partial(timed, machine, bench.isdlc, "context"))
    bench.row("context", times["context"], "ms", most=1_000)
    peak = float(machine.run(bench.python, "-c", _PEAK, bench.isdlc, "context").stdout)
    bench.row("context, peak memory", peak, "MB", most=100)
    runs = []
    with FakeApi() as fake_api:
        machine.use_client(fake_api)
        command = (bench.isdlc, "context", "--live", "--json")
        took = milliseconds(lambda: runs.append(machine.run(*command)))
    measured = [one for one in json.loads(runs[0].stdout)["recipients"] if one["sources"]]
    assert len(measured) == 1 + _AGENTS + _SKILLS
    bench.row(f"context --live, {len(measured)} recipients", took / 1_000, "s", most=30)
    _instruction_files(bench)
