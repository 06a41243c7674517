"""A stage cache hit, with three 20 KB dependencies and a 10 KB result."""

from functools import partial

from benchmarks.bench import Bench, medians, timed
from tests.support.machine import write

_IN_PROCESS = """
import statistics, sys, timeit
from isdlc_cache import cached_stage
misses = []
stage = cached_stage("s", file_dependencies=["docs/*.md"], report=misses.append)(
    lambda number: "x" * 10_000
)
for number in range(int(sys.argv[1]) - 1):
    stage(number)
times = timeit.repeat(lambda: stage(0), number=1, repeat=200)
assert len(misses) == int(sys.argv[1]) - 1
print(statistics.median(times) * 1_000)
"""
_STAGE = ("stage", "run", "c", "--dep", "docs/*.md", "--", "head", "-c", "10000", "docs/a.md")


def run(bench: Bench) -> None:
    for count in (10, 1_000):
        machine = bench.machine()
        write(machine.project / ".isdlc/isdlc.toml", "[stages]\nmax_entries = 1000\n")
        for name in "abc":
            write(machine.project / f"docs/{name}.md", name * 20_000)
        in_process = float(machine.run(bench.python, "-c", _IN_PROCESS, count).stdout)
        python = partial(timed, machine, bench.python, "-c", "")
        times = medians(30, python=python, hit=partial(timed, machine, bench.isdlc, *_STAGE))
        totals = machine.report("stage", "stats")
        assert totals["entries"] == totals["misses"] == count
        bench.row(f"{count:,} entries, in process", in_process, "ms", most=5)
        label = f"{count:,} entries, command line ({times['hit']:.0f} ms) / Python start"
        bench.row(label, times["hit"] / times["python"], "x", most=4)
