"""A build from nothing on the February corpus, with its 242 skills copied to larger counts."""

import itertools
import math
import re
from collections.abc import Callable
from functools import partial

from benchmarks.bench import Bench, medians, run_hook, timed
from tests.support.machine import Machine, write
from tests.support.projects import markdown

# This many skills must fit the time that a hook waits for its sources.
_TARGET_SKILLS = 2_420
_HOOK_MILLISECONDS = 3_000
# Measure from a small process, because a child's peak memory starts at its parent's.
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[2:], check=True);"
    " print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], 'w'))"
)


def run(bench: Bench) -> None:
    april = bench.machine("april")
    bench.install(april)
    took = medians(9, took=partial(_rebuild, bench, april))["took"]
    bench.row("April corpus", took, "ms")
    costs = {count: measure(bench, count) for count in (242, _TARGET_SKILLS, 24_200)}
    for small, large in itertools.pairwise(costs):
        for name, before, after in zip(("time", "memory"), costs[small], costs[large], strict=True):
            bench.row(f"{name}, {large:,} / {small:,} skills", after / before, "x", most=10)
    required_files(bench)


def required_files(bench: Bench) -> None:
    """Rebuild with few required files and with many."""
    rebuilds = {}
    for count in (30, 300):
        machine = bench.machine()
        names = [f"docs/{number}.md" for number in range(count)]
        for name in names:
            write(machine.project / name, f"The text of {name}.\n" * 20)
        lines = "\n".join(f"@{name}" for name in names)
        write(machine.project / ".claude/agents/a.md", markdown(lines, name="a", description="x"))
        machine.git("init")
        bench.install(machine)
        rebuilds[str(count)] = partial(_rebuild, bench, machine)
    times = medians(9, **rebuilds)
    label = f"300 required files ({times['300']:,.0f} ms) / 30"
    bench.row(label, times["300"] / times["30"], "x", most=2)


def measure(bench: Bench, count: int) -> tuple[float, float]:
    """Return the milliseconds and megabytes of a rebuild with this many skills."""
    machine = bench.machine("february")
    skills = machine.project / ".claude/skills"
    originals = sorted(skills.rglob("SKILL.md"))
    for path, copy in itertools.product(originals, range(1, count // len(originals))):
        text = re.sub(r"\b([A-Z]+)(-\d{3})\b", rf"\g<1>{copy}\2", path.read_text())
        write(skills / f"{copy}-{path.relative_to(skills)}", text)
    bench.install(machine)
    took = medians(3, took=partial(_rebuild, bench, machine))["took"]
    bench.row(f"{count:,} skills", took, "ms")
    peak = _peak_megabytes(bench, machine, partial(machine.run, bench.isdlc, "cache", "rebuild"))
    bench.row(f"{count:,} skills, peak memory", peak, "MB")
    if count == _TARGET_SKILLS:
        first_start = partial(_first_start, machine)
        label = f"{count:,} skills, the start's hook with no index"
        bench.row(label, medians(5, took=first_start)["took"], "ms", most=_HOOK_MILLISECONDS)
        bench.row(
            f"{label}, peak memory", _peak_megabytes(bench, machine, first_start), "MB", most=100
        )
    return took, peak


def _rebuild(bench: Bench, machine: Machine) -> float:
    return timed(machine, bench.isdlc, "cache", "rebuild")


def _first_start(machine: Machine) -> float:
    for stored in ("index", "startup-claude"):
        (machine.project / ".isdlc/local" / stored).unlink(missing_ok=True)
    took, output = run_hook(machine, "part 1", source="startup")
    # A hook that gives up has not met its deadline, however soon it ends.
    return took if output.startswith("[isdlc part 1") else math.inf


def _peak_megabytes(bench: Bench, machine: Machine, work: Callable[[], object]) -> float:
    """Measure the one command that `work` runs on the machine."""
    report = machine.home / "peak"
    machine.wrapper = [bench.python, "-c", _PEAK, report]
    work()
    machine.wrapper = []
    return int(report.read_text()) / 1_000
