"""Each branch has its own run."""

import json

import pytest

from isdlc_cache.base import paths
from isdlc_cache.work.workflow import active_entry
from tests.support.machine import snapshot, write
from tests.support.workflows import RECORD, STATE, commit, current, start, work_until, workflow
from tests.work.workflow.test_status import judge


@pytest.mark.parametrize(
    ("switch", "is_committed"), [(["main"], True), (["-c", "hotfix", "main"], False)]
)
def test_a_hotfix_goes_ahead_while_a_feature_waits(machine, feature, switch, is_committed, reach):
    reach("01-requirements")
    if is_committed:
        commit(machine)
    machine.git("switch", *switch)
    assert "'csv' waits on the branch feature/csv" in workflow("status").stdout
    assert judge(feature, "qa-engineer").action == "allow"
    said = workflow("start", "quick", "Typo").stderr
    assert ("Keep it out of this branch's commits" in said) != is_committed
    hotfix = current()["branch"]
    if is_committed:
        commit(machine)
    machine.git("switch", "feature/csv")
    assert current()["phase"] == "01-requirements"
    assert active_entry(paths.select(str(feature)))["name"] == "csv"
    assert judge(feature, "qa-engineer").action == "deny"
    workflow("skip", "--reason", "Small")
    machine.git("switch", "--force", hotfix)
    workflow("skip", "--reason", "Done")
    assert "'typo' is finished" in workflow("next").stdout
    workflow("cancel", status=1)
    machine.git("switch", "--force", "feature/csv")
    assert current()["phase"] == "02-impact-analysis"


def test_a_record_that_another_branch_commits_by_mistake_stays_with_its_own(machine, feature):
    machine.git("switch", "-c", "hotfix")
    commit(machine)
    assert current() is None
    machine.git("switch", "feature/csv")
    workflow("skip", "--reason", "Small")
    assert (feature / RECORD).exists()


def test_a_stacked_branch_can_go_on_with_the_run_or_start_its_own(machine, feature):
    commit(machine)
    machine.git("switch", "-c", "more")
    assert current()["name"] == "csv"
    workflow("start", "quick", "Typo")
    assert current()["name"] == "typo"
    workflow("cancel", "csv")
    assert "csv" not in workflow("status").stdout


def test_check_finds_a_run_by_the_branch_that_start_kept(machine, repo):
    machine.git("switch", "-c", "alice/JIRA-12")
    start("quick")
    work_until(repo)
    (repo / STATE).unlink()
    for name in ("alice/JIRA-12", "origin/alice/JIRA-12"):
        assert "Every gate of 'csv' holds" in workflow("check", name).stdout
    workflow("check", "bob/JIRA-12", status=1)
    write(repo / RECORD, "{")
    assert RECORD in workflow("check", "alice/JIRA-12", status=1).stderr


def test_damage_is_named_by_file_and_key(feature):
    for path, key, value in (
        (STATE, "other_workflows", [{"type": "fix"}]),
        (STATE, "ended_workflows", 3),
        (RECORD, "type", None),
        (RECORD, "events", [{"kind": "passed", "code": 1}]),
    ):
        sound = (feature / path).read_text()
        write(feature / path, json.loads(sound) | {key: value})
        before = snapshot(feature)
        said = workflow("skip", "--reason", "x", status=1).stderr
        assert path in said
        assert key in said
        assert snapshot(feature) == before
        write(feature / path, sound)
