"""A stage cache hit with a 10 KB result: with three 20 KB dependencies, and 5,000 output files."""

from functools import partial

from benchmarks.bench import Bench, medians, timed
from tests.support.machine import Machine, write

_IN_PROCESS = """
import statistics, sys, timeit
from isdlc_cache import cached_stage
misses = []
stage = cached_stage("s", file_dependencies=["docs/*.md"], report=misses.append)(
    lambda number: "x" * 10_000
)
for number in range(int(sys.argv[1])):
    stage(number)
times = timeit.repeat(lambda: stage(0), number=1, repeat=200)
assert len(misses) == int(sys.argv[1])
print(statistics.median(times) * 1_000)
"""
_HASHING = """
import hashlib, os, time
started = time.perf_counter()
for folder, _, names in os.walk("dist"):
    for name in names:
        with open(os.path.join(folder, name), "rb") as file:
            hashlib.sha256(file.read()).hexdigest()
print((time.perf_counter() - started) * 1_000)
"""
_NAMED = ("--dep", "docs/a.md", "--dep", "docs/b.md", "--dep", "docs/c.md")
_ROUNDS = 30


def run(bench: Bench) -> None:
    for count in (10, 1_000):
        _with_entries(bench, count)
    _with_output_files(bench)


def _project(bench: Bench) -> Machine:
    machine = bench.machine()
    write(machine.project / ".isdlc/isdlc.toml", "[stages]\nmax_entries = 1000\n")
    for name in "abc":
        write(machine.project / f"docs/{name}.md", name * 20_000)
    return machine


def _stage(bench: Bench, machine: Machine, *flags: str) -> float:
    command = ("head", "-c", "10000", "docs/a.md")
    return timed(machine, bench.isdlc, "stage", "run", "c", *flags, "--", *command)


def _with_entries(bench: Bench, count: int) -> None:
    machine = _project(bench)
    in_process = float(machine.run(bench.python, "-c", _IN_PROCESS, count - 2).stdout)
    times = medians(
        _ROUNDS,
        python=partial(timed, machine, bench.python, "-c", ""),
        named=partial(_stage, bench, machine, *_NAMED),
        glob=partial(_stage, bench, machine, "--dep", "docs/*.md"),
    )
    totals = machine.report("stage", "stats")
    assert totals["entries"] == totals["misses"] == count
    bench.row(f"{count:,} entries, in process", in_process, "ms", most=5)
    for kind in ("named", "glob"):
        label = f"{count:,} entries, {kind} files ({times[kind]:.0f} ms) / Python start"
        bench.row(label, times[kind] / times["python"], "x", most=5)


def _with_output_files(bench: Bench) -> None:
    machine = _project(bench)
    for number in range(5_000):
        write(machine.project / f"dist/part{number // 50}/{number}.js", f"{number:04}" * 1_000)
    times = medians(
        _ROUNDS,
        hashing=lambda: float(machine.run(bench.python, "-c", _HASHING).stdout),
        plain=partial(_stage, bench, machine, *_NAMED),
        outputs=partial(_stage, bench, machine, *_NAMED, "--out", "dist"),
    )
    assert machine.report("stage", "stats")["misses"] == 2
    added = times["outputs"] - times["plain"]
    label = f"5,000 --out files of 4 KB ({added:.0f} ms more) / hashing them"
    bench.row(label, added / times["hashing"], "x", most=1)
