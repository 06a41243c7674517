"""A stage cache hit with a 10 KB result: with three 20 KB dependencies, and with 10,000 files."""

import time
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
    _with_dependencies(bench)
    _with_whole_repository(bench)


def _with_whole_repository(bench: Bench) -> None:
    machine = bench.machine()
    for name in "abc":
        write(machine.project / f"docs/{name}.md", name * 20_000)
    for number in range(10_000):
        write(machine.project / f"src/package{number // 20}/module{number}.py", f"N = {number}\n")
    # Git reads a file again for as long as it is no older than the index.
    time.sleep(1)
    machine.git("init")
    machine.git("add", ".")
    machine.git("-c", "gc.auto=0", "commit", "-m", "Add the files")
    write(machine.project / "src/package0/module0.py", "edited = True\n")
    write(machine.project / "src/new.py", "untracked = True\n")
    # We cannot tell what `env` reads.
    unknown = ("stage", "run", "u", "--", "env", "head", "-c", "10000", "docs/a.md")
    times = medians(
        30,
        status=partial(timed, machine, "git", "status"),
        listed=partial(timed, machine, bench.isdlc, *_STAGE),
        whole=partial(timed, machine, bench.isdlc, *unknown),
    )
    assert machine.report("stage", "stats")["misses"] == 2
    bench.row("10,000 files, git status", times["status"], "ms")
    bench.row("10,000 files, hit with --dep", times["listed"], "ms")
    label = f"hit with no --dep ({times['whole']:.0f} ms) / (2 git status + that hit)"
    bench.row(label, times["whole"] / (2 * times["status"] + times["listed"]), "x", most=1)


def _with_dependencies(bench: Bench) -> None:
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
