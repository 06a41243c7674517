"""The starter at the last phase of a feature, with 20 KB artifacts."""

from functools import partial

from benchmarks.bench import Bench, medians, timed
from tests.support.machine import Machine, write
from tests.support.workflows import APPROVED, DOCUMENTS, FOLDER


def run(bench: Bench) -> None:
    machine = bench.machine()
    machine.run(bench.isdlc, "init")
    open_workflow(bench, machine)
    measures = {
        command: partial(timed, machine, bench.isdlc, "workflow", command)
        for command in ("status", "next")
    }
    for command, took in medians(20, **measures).items():
        bench.row(f"workflow {command}", took, "ms", most=150)


def open_workflow(bench: Bench, machine: Machine) -> None:
    """Advance a feature to its review, the phase with the most earlier artifacts."""
    isdlc = partial(machine.run, bench.isdlc)
    machine.git("init")
    isdlc("config", "set", "workflow.test_command", "echo passed")
    isdlc("workflow", "start", "feature", "Add an export", "--name", "csv")
    for phase, name in list(DOCUMENTS.items())[:-1]:
        write(machine.project / FOLDER / name, "A line of twenty ch\n" * 1_000)
        if phase in APPROVED:
            isdlc("workflow", "approve")
        isdlc("workflow", "advance")
    assert "08-code-review" in isdlc("workflow", "status").stdout
