"""`isdlc cache rebuild` on the February corpus, with its 242 skills copied to larger counts."""

import itertools
import re
from functools import partial

from benchmarks.bench import Bench, medians, timed
from tests.support.machine import Machine, write
from tests.support.projects import markdown

_NODE_STARTS = {242: 3, 2_420: 6}
# Measure from a small process, because a child's peak memory starts at its parent's.
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    " print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(bench: Bench) -> None:
    april = bench.machine("april")
    bench.install(april)
    cold = medians(9, cold=partial(_cold, bench, april))["cold"]
    bench.row("April corpus, from nothing", cold, "ms")
    costs = {count: _measure(bench, count) for count in (242, 2_420, 24_200)}
    for small, large in itertools.pairwise(costs):
        for name, before, after in zip(("time", "memory"), costs[small], costs[large], strict=True):
            bench.row(f"{name}, {large:,} / {small:,} skills", after / before, "x", most=10)
    required_files(bench)


def required_files(bench: Bench) -> None:
    """Rebuild from nothing, with few required files and with many."""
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
        rebuilds[str(count)] = partial(_cold, bench, machine)
    times = medians(9, **rebuilds)
    label = f"300 required files ({times['300']:,.0f} ms) / 30"
    bench.row(label, times["300"] / times["30"], "x", most=2)


def _measure(bench: Bench, count: int) -> tuple[float, float]:
    machine = bench.machine("february")
    skills = machine.project / ".claude/skills"
    originals = sorted(skills.rglob("SKILL.md"))
    for path, copy in itertools.product(originals, range(1, count // len(originals))):
        text = re.sub(r"\b([A-Z]+)(-\d{3})\b", rf"\g<1>{copy}\2", path.read_text())
        write(skills / f"{copy}-{path.relative_to(skills)}", text)
    bench.install(machine)

    def after_edit(old: str, new: str) -> float:
        write(originals[0], originals[0].read_text().replace(old, new, 1))
        # A person's edit is never younger than one tick of the file system's clock.
        machine.run("sleep", "0.03")
        return timed(machine, bench.isdlc, "cache", "rebuild")

    node = partial(timed, machine, "node", write(machine.home / "empty.js", ""))
    cold = partial(_cold, bench, machine)
    body = partial(after_edit, "\n# ", "\nOne more line.\n# ")
    header = partial(after_edit, "\ndescription: ", "\ndescription: More. ")
    rounds = 21 if count in _NODE_STARTS else 3
    times = medians(rounds, node=node, edit=body, header=header, cold=cold)
    peak = _peak_megabytes(bench, machine)
    label = f"{count:,} skills, after one edit ({times['edit']:,.0f} ms) / Node start"
    bench.row(label, times["edit"] / times["node"], "x", most=_NODE_STARTS.get(count))
    label = f"{count:,} skills, if it is in a header ({times['header']:,.0f} ms) / Node start"
    bench.row(label, times["header"] / times["node"], "x")
    bench.row(f"{count:,} skills, from nothing", times["cold"], "ms")
    bench.row(f"{count:,} skills, peak memory", peak, "MB", most=100 if count == 2_420 else None)
    return times["cold"], peak


def _cold(bench: Bench, machine: Machine) -> float:
    (machine.project / ".isdlc/local/record").unlink()
    return timed(machine, bench.isdlc, "cache", "rebuild")


def _peak_megabytes(bench: Bench, machine: Machine) -> float:
    (machine.project / ".isdlc/local/record").unlink()
    printed = machine.run(bench.python, "-c", _PEAK, bench.isdlc, "cache", "rebuild").stdout
    return int(printed.split()[-1]) / 1_000
