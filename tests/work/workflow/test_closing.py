"""The workflow in `session status` and in the pull request."""

import pytest

from tests.support.machine import write
from tests.support.workflows import RECORD, STATE, commit, document, on_github, work_until, workflow


@pytest.fixture
def hub(machine):
    with on_github(machine) as hub:
        yield hub


def submit(machine, *arguments, **options):
    commit(machine)
    return machine.isdlc("workflow", "submit", *arguments, **options)


def test_session_status_names_the_workflow_and_what_blocks_it(machine, feature):
    said = machine.isdlc("session", "status").stdout
    assert "Workflow: feature 'csv', at 00-quick-scan" in said
    assert "quick-scan.md: missing" in said
    assert machine.report("session", "status")["workflow"]["phase"] == "00-quick-scan"


def test_a_damaged_workflow_does_not_cost_the_goals_status(machine, feature):
    machine.isdlc("session", "start", "Add CSV export")
    write(feature / STATE, "{")
    result = machine.isdlc("session", "status")
    assert "Goal: Add CSV export" in result.stdout
    assert f"{STATE}: invalid JSON" in result.stderr


def test_the_request_lists_phases_gates_skips_and_decisions(machine, feature, hub):
    workflow("skip", "--reason", "Small | <!-- known")
    workflow("advance", status=1)
    work_until(feature)
    assert "unmet" not in submit(machine).stderr
    (request,) = hub.created
    assert not request["draft"]
    assert "uncommitted" not in request["body"]
    for text in (
        "Every gate holds.",
        "| 00-quick-scan | skipped |",
        "| 01-requirements | passed, after 1 failed |",
        "✓ `sh tests.sh` exited 0",
        "- 00-quick-scan: skipped: Small \\| &lt;!-- known",
        "- 03-architecture: approved",
    ):
        assert text in request["body"]


@pytest.mark.parametrize(
    ("path", "content", "said"),
    [("tests.sh", "exit 1", "`sh tests.sh` exited 1"), (RECORD, "{", f"{RECORD}: invalid JSON")],
)
def test_a_gate_that_has_come_undone_makes_a_draft(machine, quick, hub, path, content, said):
    workflow("advance")
    write(quick / path, content)
    result = submit(machine)
    assert said in result.stderr
    assert "as a draft" in result.stdout
    assert hub.created[0]["draft"]


def test_an_unfinished_workflow_makes_a_draft_also_without_its_state(machine, feature, hub):
    (feature / STATE).unlink()
    assert "08-code-review: not reached" in submit(machine).stderr
    assert hub.created[0]["draft"]
    assert "Not every gate holds" in hub.created[0]["body"]


def test_a_retry_judges_the_gates_anew(machine, quick, hub):
    hub.refusal = "try later"
    assert "not passed yet" in submit(machine, status=1).stderr
    hub.refusal = None
    workflow("advance")
    submit(machine)
    assert not hub.created[0]["draft"]
    assert "Every gate holds." in hub.created[0]["body"]


def test_another_branchs_workflow_is_not_in_the_request(machine, quick, hub):
    machine.git("switch", "main")
    (quick / RECORD).unlink()
    machine.git("switch", "-c", "hotfix")
    machine.isdlc("session", "start", "Mend it")
    commit(machine)
    machine.isdlc("session", "close")
    assert not hub.created[0]["draft"]
    assert "## Workflow" not in hub.created[0]["body"]


def test_a_cancelled_workflow_holds_back_its_branch_and_one_stacked_on_it(machine, feature):
    workflow("cancel")
    commit(machine)
    own = machine.report("session", "close", "--dry-run")
    assert own["pull_request"]["draft"]
    assert own["unmet_gates"][0].startswith("'csv'")
    workflow("start", "quick", "Fix typo", "--base", "feature/csv")
    write(feature / "docs/requirements/fix-typo/implementation-notes.md", "Done.")
    workflow("advance")
    said = submit(machine, "--dry-run", "--base", "main").stdout
    assert "No pull request: the repository has no remote" in said
    assert "would open a draft pull request:\n\n# Fix typo" in said
    assert "00-quick-scan: cancelled" in said
    assert "fix-typo/gates.json" in said
    assert "Every gate holds" not in said


def test_a_finished_workflow_beneath_is_listed_until_it_is_merged(machine, quick):
    workflow("advance")
    commit(machine)
    machine.git("switch", "-c", "mine")
    workflow("start", "quick", "Fix typo")
    workflow("skip", "--reason", "Trivial")
    stacked = submit(machine, "--dry-run")
    assert RECORD in stacked.stdout
    assert "Every gate holds." in stacked.stdout
    assert stacked.stderr.count("all green") == 1
    machine.git("branch", "--force", "main", "quick/csv")
    assert RECORD not in submit(machine, "--dry-run").stdout


def test_a_failure_and_its_sending_back_are_one_attempt_and_every_attempt_counts(
    machine, feature, reach
):
    reach("01-requirements")
    workflow("advance", status=1)
    workflow("advance", "--back", "--reason", "Too thin")
    document(feature, "00-quick-scan")
    workflow("advance")
    for attempt in (2, 3):
        assert f"attempt {attempt} of 3" in workflow("advance", status=1).stdout
    workflow("approve")
    work_until(feature, "02-impact-analysis")
    assert "| 01-requirements | passed, after 3 failed |" in submit(machine, "--dry-run").stdout
