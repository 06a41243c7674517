"""`isdlc context` before any install, with 50 agents and 100 skills."""

import json
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, medians, milliseconds, timed
from tests.support.fake_api import FakeApi
from tests.support.machine import write
from tests.support.projects import markdown

_AGENTS, _SKILLS, _DOCUMENTS = 50, 100, 20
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
