"""Sending back, approving and switching do what they say, and git cannot undo them."""

import pytest

from tests.support.machine import write
from tests.support.workflows import (
    GATES,
    RECORD,
    commit,
    current,
    document,
    events,
    report,
    start,
    work_until,
    workflow,
)


def test_a_sending_back_outlives_a_checkout(machine, feature, reach):
    reach("08-code-review")
    document(feature, "08-code-review")
    commit(machine)
    workflow("advance", "--back", "--reason", "Escape the quotes")
    machine.git("checkout", "--", ".")
    step = report("next")
    assert (step["phase"], "Escape the quotes" in step["prompt"]) == ("06-implementation", True)
    work_until(feature, "08-code-review")
    assert "code-review-report.md" in report("advance", status=1)["workflow"]["blocked_by"][0]
    assert len(events(feature, "sent back")) == 1


def test_the_last_step_outlives_a_checkout(machine, quick):
    commit(machine)
    workflow("advance")
    machine.git("checkout", "--", ".")
    assert f"{RECORD} lacks the last steps" in workflow("check", "csv", status=1).stdout
    workflow("advance")
    assert len(events(quick, "passed")) == 1
    workflow("check", "csv")


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_design_that_was_sent_back_must_change_or_be_approved(feature, is_approved, reach):
    reach("05-test-strategy")
    workflow("advance", "--back", "08-code-review", "--reason", "A later phase", status=1)
    workflow("advance", "--back", "04-design", "--reason", "No errors are listed")
    assert report("advance", status=1)["workflow"]["blocked_by"][-1].startswith("rework")
    assert not current()["is_waiting"]
    if is_approved:
        assert "You can approve: 04-design with no change" in workflow("status").stdout
        workflow("approve")
    else:
        document(feature, "04-design")
    workflow("advance")


@pytest.mark.parametrize("is_approved", [False, True])
def test_code_that_was_sent_back_must_change_or_be_approved(machine, repo, is_approved):
    start("change")
    workflow("skip", "--reason", "Small")
    write(repo / "app.py", "x = 1")
    workflow("advance")
    workflow("advance", "--back", "--reason", "Wrong")
    commit(machine)
    assert report("advance", status=1)["workflow"]["blocked_by"][-1].startswith("rework")
    if is_approved:
        workflow("approve")
    else:
        write(repo / "app.py", "x = 2")
    workflow("advance")


def test_approve_grants_only_what_status_shows(feature, reach):
    reach("01-requirements")
    for _ in range(3):
        workflow("advance", status=1)
    document(feature, "01-requirements")
    assert current()["is_waiting"]
    workflow("approve")
    assert events(feature, "approved") == []
    assert current()["can_approve"].endswith("requirements-spec.md")
    workflow("approve")
    workflow("advance")


@pytest.mark.parametrize("keeps_agent", [False, True])
def test_a_renamed_phase_is_an_error_that_switch_gets_past(feature, keeps_agent, reach):
    reach("01-requirements")
    for path in (feature / GATES).parent.iterdir():
        old = (
            '"01-requirements",' if keeps_agent and "workflows" in path.name else "01-requirements"
        )
        write(path, path.read_text().replace(old, old.replace("requirements", "spec")))
    for command in ("status", "next", "advance"):
        said = workflow(command, status=1).stderr
        assert "'01-requirements'" in said
        assert "workflow switch" in said
    workflow("switch", "feature")
    assert (current()["phase"], current()["completed"]) == ("01-spec", ["00-quick-scan"])


def test_a_switch_keeps_what_has_passed_and_asks_for_the_new_types_approvals(repo):
    start("fix")
    for phase, name in (("01-requirements", "requirements-spec"), ("02-tracing", "root-cause")):
        assert current()["phase"] == phase
        write((repo / RECORD).with_name(f"{name}.md"), "Found.")
        workflow("advance")
    assert "Kept: 01-requirements" in workflow("switch", "Feature", "--reason", "Larger").stdout
    assert (current()["type"], current()["phase"]) == ("feature", "00-quick-scan")
    work_until(repo, "02-impact-analysis")
    assert report("next")["action"] == "ask for approval"
    assert events(repo, "switched")[0]["reason"] == "Larger"
    assert "already" in workflow("switch", "feature", status=1).stderr
    assert "Did you mean 'quick'?" in workflow("switch", "quik", status=1).stderr


def test_a_switch_does_not_undo_a_sending_back(feature, reach):
    reach("16-quality-loop")
    workflow("advance", "--back", "04-design", "--reason", "Wrong")
    workflow("switch", "quick")
    assert current()["phase"] == "06-implementation"
    work_until(feature)
    workflow("check", "csv")
