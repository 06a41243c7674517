"""What the hooks learn of a workflow: its status, and whether an agent may start."""

import pytest

from isdlc_cache.base import paths
from isdlc_cache.work.workflow import status
from isdlc_cache.work.workflow.gates import Trial
from isdlc_cache.work.workflow.store import Store
from tests.support.machine import write
from tests.support.workflows import FOLDER, STATE, configure, document, work_until, workflow
from tests.work.workflow.test_state import handwritten


def judge(project, agent, phase=""):
    return status.judge_delegation(paths.select(str(project)), agent, phase, "cli")


@pytest.mark.parametrize(
    ("agent", "phase"),
    [
        ("software-developer", ""),
        ("Software Developer", "00-quick-scan"),
        ("general-purpose", "06-Implementation"),
    ],
)
def test_a_jump_ahead_is_denied_with_the_reason_and_next_step(feature, agent, phase):
    ruling = judge(feature, agent, phase)
    assert ruling.action == "deny"
    assert "06-implementation, but the workflow 'csv' is at 00-quick-scan" in ruling.message
    assert "quick-scan.md: missing" in ruling.message
    assert "`cli workflow next`" in ruling.message


def test_other_delegations_go_ahead(feature, reach):
    reach("01-requirements")
    for agent in ("quick-scan-agent", "requirements-analyst", "tracing-orchestrator", "Explore"):
        assert judge(feature, agent) == ("allow", "")


@pytest.mark.parametrize(("setting", "action"), [("warn", "warn"), ("off", "allow")])
def test_enforcing_can_be_turned_down(feature, setting, action):
    configure(feature, enforce=setting)
    assert judge(feature, "qa-engineer").action == action


def test_only_a_workflow_that_start_began_is_enforced(repo):
    handwritten(repo)
    workflow("skip", "--reason", "x")
    assert judge(repo, "qa-engineer").action == "allow"


def test_nothing_is_denied_once_isdlc_is_installed(feature):
    write(feature / ".isdlc/installed-files.json", {})
    assert judge(feature, "qa-engineer").action == "allow"


def test_a_damaged_state_lets_the_delegation_through_with_a_warning(feature):
    write(feature / STATE, "{")
    ruling = judge(feature, "qa-engineer")
    assert ruling.action == "warn"
    assert f"{STATE}: invalid JSON" in ruling.message


def test_the_lines_for_the_model_run_no_test(quick):
    configure(quick, test_command="echo >ran")
    text = status.for_model(status.status(paths.select(str(quick))), "cli")
    assert "quick 'csv', at 06-implementation" in text
    assert f"Folder: {FOLDER}/" in text
    assert not (quick / "ran").exists()


def test_earlier_artifacts_leave_out_a_skipped_phase_and_add_the_review(feature):
    workflow("skip", "--reason", "x")
    work_until(feature, "08-code-review")
    document(feature, "08-code-review")
    workflow("advance", "--back", "03-architecture", "--reason", "x")
    store = Store(paths.select(str(feature)))
    listed = status.earlier_artifacts(Trial(store, store.run_in_progress), "03-architecture")
    names = ["requirements-spec.md", "impact-analysis.md", "code-review-report.md"]
    assert listed == [f"{FOLDER}/{name}" for name in names]
