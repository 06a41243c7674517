"""The starter at the last phase of a feature, with 20 KB artifacts."""

import json
import shlex
from functools import partial

from benchmarks.bench import Bench, medians, timed
from benchmarks.start import first_request, registered
from isdlc_cache.clients.claude.standin import StandIn
from tests.support.machine import Machine, write
from tests.support.projects import SETTINGS
from tests.support.workflows import APPROVED, DOCUMENTS, FOLDER


def run(bench: Bench) -> None:
    machine = bench.machine()
    machine.run(bench.isdlc, "init")
    _open_workflow(bench, machine)
    measures = {
        command: partial(timed, machine, bench.isdlc, "workflow", command)
        for command in ("status", "next")
    }
    for command, took in medians(20, **measures).items():
        bench.row(f"workflow {command}", took, "ms", most=150)
    _measure_start(bench, machine)


def _measure_start(bench: Bench, machine: Machine) -> None:
    empty = shlex.quote(str(write(machine.home / "empty.js", "")))
    variants = {
        "none": {},
        "node": registered([f"node {empty} {n}" for n in range(14)]),
        "ours": json.loads((machine.project / SETTINGS).read_text()),
    }
    with StandIn() as standin:
        machine.use_client(standin)
        measures = {name: partial(first_request, machine, v) for name, v in variants.items()}
        times = medians(25, **measures)
        assert "at 08-code-review" in standin.requests[-1].text
    ratio = (times["ours"] - times["none"]) / (times["node"] - times["none"])
    bench.row("a start with the workflow and its goal open / 14 Node hooks", ratio, "x", most=0.5)


def _open_workflow(bench: Bench, machine: Machine) -> None:
    """Take a feature as far as its review, where there is most to look back on."""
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
