"""What the commands advise must work, also in a clone, which has the record and no state."""

import re
import shlex

import pytest

from tests.support.machine import write
from tests.support.workflows import (
    STATE,
    commit,
    configure,
    current,
    document,
    start,
    workflow,
)


def follow(said):
    return workflow(*shlex.split(re.search("`isdlc workflow ([^`]+)`", said)[1]))


def test_a_finished_workflow_is_approved_again_without_its_state(machine, feature, reach):
    reach(None)
    commit(machine)
    (feature / STATE).unlink()
    document(feature, "01-requirements", "Changed on its branch.")
    workflow("approve")
    machine.git("switch", "-c", "elsewhere")
    document(feature, "01-requirements", "Changed on another.")
    workflow("approve", "csv")
    workflow("start", "quick", "Fix typo")
    document(feature, "01-requirements", "Changed by other work.")
    follow(workflow("check", "csv", status=1).stdout)
    workflow("check", "csv")
    assert current()["name"] == "fix-typo"


def test_a_teammates_workflow_names_the_command_that_takes_it_up(feature):
    (feature / STATE).unlink()
    command = "workflow start feature csv --name csv`"
    assert command in workflow("status").stdout
    assert command in workflow("next", status=1).stderr
    assert command in workflow("approve", "csv", status=1).stderr
    follow(workflow("check", "csv", status=1).stdout)
    assert current()["description"] == "Add CSV export"


def test_start_warns_of_a_test_gate_with_no_command(repo):
    configure(repo)
    assert "workflow.test_command" in start().stderr


@pytest.mark.parametrize("is_committed", [False, True])
def test_start_warns_of_an_install_that_is_not_committed(machine, repo, is_committed):
    write(repo / ".isdlc/receipt.json", {"starter": True})
    if is_committed:
        commit(machine)
    assert ("not committed" in start().stderr) != is_committed
