"""`workflow start` chooses a name, a branch and a base."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.work.goals.goal import Goal
from isdlc_cache.work.workflow import starting
from tests.support.machine import snapshot, write
from tests.support.workflows import (
    FOLDER,
    RECORD,
    commit,
    configure,
    current,
    document,
    report,
    start,
    work_until,
    workflow,
)


def test_start_makes_the_branch_and_opens_no_goal(machine, repo):
    text = 'Export "CSV" $(touch pwned) à la carte'
    workflow("start", "Feature", text)
    assert machine.git("branch", "--show-current") == "feature/export-csv-touch-pwned-a-la"
    assert Goal(str(repo)).purpose == ""
    assert current()["description"] == text


def test_an_open_goal_and_the_users_own_branch_are_kept(machine, repo):
    machine.isdlc("session", "start", "Ship the release")
    machine.git("switch", "-c", "mine")
    start()
    assert Goal(str(repo)).purpose == "Ship the release"
    assert current()["branch"] == "mine"


def test_the_next_workflow_gets_a_name_and_branch_of_its_own(machine, repo):
    workflow("start", "quick", "CSV")
    work_until(repo)
    workflow("start", "quick", "CSV")
    assert machine.git("branch", "--show-current") == "quick/csv-2"


def test_it_works_without_git(repo):
    shutil.rmtree(repo / ".git")
    assert "no branch was made" in start("quick").stderr
    work_until(repo)
    workflow("check")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["featur", "Add it"], "Did you mean 'feature'?"),
        (["feature", " "], "the request is empty"),
        (["feature", "x" * 2_001], "over the limit"),
        (["feature", "Add it", "--name", "taken"], "the branch feature/taken exists"),
        (["fix", "Mend it"], "git switch failed"),
        (["feature", "Add it", "--name=../up"], "cannot name both"),
    ],
)
def test_a_bad_start_leaves_nothing_behind(machine, repo, arguments, said):
    machine.git("branch", "feature/taken")
    machine.git("branch", "fix")
    assert said in workflow("start", *arguments, status=1).stderr
    assert machine.git("status", "--short", "--branch") == "## main"
    assert current() is None


def test_a_misspelt_phase_is_not_a_phase_without_a_gate(repo):
    write(repo / ".isdlc/config/workflows.json", {"workflows": {"x": {"phases": ["04-desing"]}}})
    assert "Did you mean '04-design'?" in workflow("start", "x", "Do it", status=1).stderr


def test_a_second_start_is_refused(feature):
    before = snapshot(feature)
    assert "'csv' is in progress" in workflow("start", "fix", "Other", status=1).stderr
    assert snapshot(feature) == before


def test_a_finished_workflows_name_is_not_used_again(quick):
    workflow("advance")
    assert RECORD in workflow("start", "quick", "Again", "--name", "CSV", status=1).stderr


def test_a_cancelled_workflow_can_start_afresh_and_stays_in_the_record(feature):
    workflow("cancel", "--reason", "Too small for this")
    assert "was cancelled" in workflow("check", "csv", status=1).stdout
    start("quick")
    work_until(feature)
    assert "Too small for this" in (feature / RECORD).read_text()


def test_on_another_branch_the_workflow_waits(machine, feature):
    document(feature, "00-quick-scan")
    commit(machine)
    machine.git("switch", "main")
    assert "is on the branch feature/csv" in workflow("advance", status=1).stderr
    assert report("status") == {"workflow": None, "other_branches": {"csv": "feature/csv"}}
    workflow("cancel", "csv")
    assert not (feature / FOLDER).exists()
    machine.git("switch", "feature/csv")
    assert report("start", "feature", "Add CSV export", "--name", "csv")["resumed"]


def test_a_renamed_branch_goes_on(machine, quick):
    machine.git("branch", "-m", "better-name")
    workflow("advance")
    assert "is finished" in workflow("next").stdout
    machine.git("branch", "-m", "best-name")
    assert "## Workflow" in report("submit", "--dry-run")["pull_request"]["body"]


def test_each_worktree_has_its_own_workflow(machine, feature, monkeypatch):
    other = machine.home / "other"
    machine.git("worktree", "add", "-b", "side", other, "main")
    monkeypatch.chdir(other)
    assert report("start", "fix", "Mend it")["workflow"]["branch"] == "side"
    assert report("status", "-C", feature)["workflow"]["name"] == "csv"


def test_each_member_of_a_monorepo_has_its_own_state_and_tests(repo):
    members = {"api": {"path": "api"}, "web": {"path": "web"}}
    write(repo / ".isdlc/monorepo.json", {"default_project": "api", "projects": members})
    configure(repo, test_command="cat name")
    for name in members:
        write(repo / name / "name", f"tests of {name}")
    workflow("start", "quick", "CSV", "-C", "web")
    assert current() is None
    assert "tests of web" in workflow("check", "csv", status=1).stderr
    workflow("start", "quick", "CSV", "--name", "csv", status=1)


def test_a_name_must_suit_a_folder_and_a_branch():
    for name in ("", "a/b", "a b", "-x", "a..b", "a.lock", "NUL", "x" * 61):
        with pytest.raises(IsdlcError):
            starting.require_valid_name(name)


@given(st.text())
def test_any_request_gives_a_valid_name(text):
    starting.require_valid_name(starting.derive_name(text))


def test_a_request_in_another_script_keeps_its_words():
    assert starting.derive_name("Добавить экспорт, новый!") == "добавить-экспорт-новый"
