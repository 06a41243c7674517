"""Runs and waiting requests that earlier releases stored open and finish. Never edit a sample."""

import json
import re
import shutil
from pathlib import Path

import pytest

from isdlc_cache.work.closing import pending_requests
from tests.support.machine import write
from tests.support.workflows import FOLDER, RECORD, STATE, commit, current, report, workflow

SAMPLES = Path(__file__).parents[2] / "samples"
WORK = ".isdlc/work/csv"


def restore(machine, sample, path):
    """Put a sample in its place, with this repository's commit for the one that it names."""
    text = (SAMPLES / f"{sample}.json").read_text()
    write(
        machine.project / path, re.sub(r"\b[0-9a-f]{40}\b", machine.git("rev-parse", "main"), text)
    )


def test_a_state_that_the_model_wrote(machine, repo):
    restore(machine, "workflow-state-1", STATE)
    write(repo / FOLDER / "root-cause.md", "Found.")
    workflow("advance")
    workflow("check", "csv")
    assert json.loads((repo / STATE).read_text())["workflow_history"] == [{"type": "feature"}]


@pytest.mark.parametrize("is_finished", [False, True])
def test_a_run_of_0_2(machine, repo, is_finished):
    machine.git("switch", "-c", "fix/csv")
    for name in ("implementation-notes.md", "quality-report.md"):
        write(repo / FOLDER / name, "Done.")
    if is_finished:
        restore(machine, "gate-record-1", RECORD)
        write(repo / FOLDER / "code-review-report.md", "My verdict: pass.")
    else:
        restore(machine, "workflow-state-2", STATE)
        write(repo / FOLDER / "code-review-report.md", "Verdict: pass")
        workflow("advance")
    gates = {gate["gate"]: gate for gate in report("check", "csv")["gates"]}
    assert gates["review"]["is_warning"] == is_finished


@pytest.mark.parametrize("is_finished", [False, True])
def test_a_run_of_0_3(machine, repo, is_finished):
    shutil.rmtree(repo / ".isdlc/config")
    write(repo / "app.py", "x = 1\n")
    commit(machine)
    machine.git("switch", "-c", "change/csv")
    restore(machine, "workflow-state-3", STATE)
    for path, text in (("app.py", "x = 2"), ("new.py", "y = 2"), (f"{WORK}/plan.md", "The plan.")):
        write(repo / path, f"{text}\n")
    if is_finished:
        restore(machine, "gate-record-2", f"{WORK}/gates.json")
        write(repo / WORK / "review.md", "Verdict: LGTM\n")
    else:
        assert current()["phase"] == "review"
        write(repo / WORK / "review.md", "Verdict: pass")
        assert "tests" in [gate["gate"] for gate in report("advance")["gates"]]
    commit(machine)
    workflow("check", "csv")
    write(repo / "new.py", "y = 3\n")
    workflow("check", "csv", status=1)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_waiting_pull_request(project, version):
    sample = (SAMPLES / f"pending-requests-{version}.json").read_text()
    write(project / ".claude/session-lifecycle.local.pr.json", sample)
    ((branch, stored),) = json.loads(sample)["branches"].items()
    summary = vars(pending_requests(str(project))[branch].summary)
    assert summary == summary | stored["summary"]
