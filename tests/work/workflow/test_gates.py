"""Each gate refuses what it should, and says why."""

import subprocess

import pytest

from isdlc_cache.base.paths import Layout
from isdlc_cache.work.workflow import gates
from isdlc_cache.work.workflow.engine import GateResult, Run
from isdlc_cache.work.workflow.gates import Trial
from isdlc_cache.work.workflow.store import Store
from tests.support.machine import ISDLC, processes_in, snapshot, wait_until, write
from tests.support.workflows import (
    DOCUMENTS,
    FOLDER,
    GATES,
    commit,
    configure,
    current,
    document,
    events,
    report,
    set_gate,
    start,
    work_until,
    workflow,
)


def test_a_missing_artifact_is_refused(feature):
    said = workflow("advance", status=1).stdout
    assert f"{FOLDER}/quick-scan.md: missing. Write it." in said
    assert "attempt 1 of 3" in said
    assert current()["blocked_by"] == [f"artifact: {FOLDER}/quick-scan.md: missing"]


def test_an_empty_artifact_is_refused(feature):
    for content in (b"", b" \r\n\t\n", b"\xef\xbb\xbf\n", "\n".encode("utf-16")):
        document(feature, "00-quick-scan", content)
        workflow("check", status=1)


def test_an_artifact_that_links_out_of_the_project_is_refused(machine, feature):
    (feature / FOLDER / "quick-scan.md").symlink_to(write(machine.home / "notes.md", "Mine."))
    assert "links outside the project" in workflow("advance", status=1).stdout


def test_a_folder_can_be_an_approved_artifact(repo):
    paths = {"phases": {"06-implementation": {"paths": ["specs/{artifact_folder}/"]}}}
    write(repo / ".isdlc/config/artifact-paths.json", paths)
    set_gate(repo, "06-implementation", user_approval=True)
    start("quick")
    assert "specs/csv/: empty" in workflow("check", status=1).stdout
    write(repo / "specs/csv/one.md", "One.")
    workflow("approve")
    workflow("advance")
    write(repo / "specs/csv/more/two.md", "Two.")
    assert "changed after the user approved" in workflow("check", "csv", status=1).stdout


def test_check_changes_nothing(feature):
    before = snapshot(feature)
    workflow("check", status=1)
    assert snapshot(feature) == before


def test_red_tests_are_refused_and_remembered(quick):
    write(quick / "tests.sh", "echo 1 failed; exit 3")
    result = workflow("advance", status=1)
    assert "`sh tests.sh` exited 3" in result.stdout
    assert "1 failed" in result.stderr
    assert current()["blocked_by"] == ["tests: at the last attempt, `sh tests.sh` exited 3"]
    assert "exited 3" in report("next")["prompt"]


def test_a_test_gate_with_no_command_fails(quick):
    configure(quick, test_command=" ")
    write(quick / "Makefile", "test:\n\ttrue")
    said = workflow("advance", status=1).stdout
    assert "no test command is stored" in said
    assert "config set workflow.test_command" in said


def test_a_hanging_test_is_stopped_with_its_children(quick):
    configure(quick, test_command="sleep 600 & sleep 600", timeout_seconds=1)
    assert "was stopped after 1 seconds" in workflow("advance", status=1).stdout
    wait_until(lambda: not processes_in(quick))
    assert current()["phase"] == "06-implementation"


def test_the_tests_do_not_outlive_a_killed_check(machine, quick):
    machine.env["CI"] = "true"
    configure(quick, test_command="sleep 0.2; echo begun; sleep 600")
    command = [ISDLC, "workflow", "check"]
    with subprocess.Popen(command, env=machine.env, stderr=subprocess.PIPE, text=True) as check:
        assert "begun\n" in iter(check.stderr.readline, "")
        check.kill()
    wait_until(lambda: not processes_in(quick))


def test_a_server_that_the_tests_leave_behind_holds_nothing_up(quick):
    configure(quick, test_command="sleep 600 &")
    workflow("advance")
    wait_until(lambda: not processes_in(quick))


def test_output_is_live_in_ci_and_the_workflow_is_not_locked_meanwhile(machine, quick):
    machine.env["CI"] = "true"
    configure(quick, test_command="echo begun; until [ -e go ]; do sleep 0.05; done")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([ISDLC, "workflow", "advance"], env=machine.env, **pipes) as advance:
        assert "begun\n" in iter(advance.stderr.readline, "")
        workflow("cancel")
        write(quick / "go", "")
        assert "no workflow is in progress" in advance.communicate()[1]
    assert events(quick, "passed") == []


def test_long_output_leaves_room_for_the_verdict(quick):
    write(quick / "log", "first\n" + "noise\n" * 200_000 + "last\n")
    configure(quick, test_command="cat log; false")
    shown = workflow("check", status=1).stderr
    assert len(shown) < 20_000
    assert "first\n" in shown
    assert shown.endswith("last\n")


def test_a_gate_command_cannot_run_the_gate_again(quick):
    configure(quick, test_command=f"'{ISDLC}' workflow check")
    assert "would run it again" in workflow("check", status=1).stderr


def test_each_gate_command_must_exit_0(quick):
    set_gate(quick, "06-implementation", commands=["true", "cat lint.ok"])
    unmet = [g["subject"] for g in report("check", status=1)["gates"] if not g["holds"]]
    assert unmet == ["cat lint.ok"]
    write(quick / "lint.ok", "")
    workflow("advance")


@pytest.mark.parametrize("command", ["check", "advance"])
def test_the_command_line_cannot_choose_another_projects_commands(quick, command):
    configure(quick / "vendor", test_command="echo >ran")
    said = workflow(command, "-C", "vendor", status=1).stderr
    assert "from this project into another" in said


def test_a_project_can_be_named_from_outside_it(machine, quick, monkeypatch):
    monkeypatch.chdir(machine.home)
    assert "all green" in workflow("check", "-C", quick).stderr


def test_no_approval_is_refused_and_costs_no_attempt(feature, reach):
    reach("01-requirements")
    document(feature, "01-requirements")
    assert "the user has not approved it" in workflow("advance", status=1).stdout
    assert events(feature, "failed") == []
    assert report("next")["action"] == "ask for approval"


def test_what_is_not_written_cannot_be_approved(feature, reach):
    reach("01-requirements")
    workflow("approve", status=1)
    assert events(feature, "approved") == []


@pytest.mark.parametrize("phase", ["01-requirements", "02-impact-analysis"])
def test_an_edit_after_approval_needs_another(feature, phase, reach):
    reach("01-requirements")
    document(feature, "01-requirements")
    workflow("approve")
    if phase != "01-requirements":
        workflow("advance")
    document(feature, phase)
    document(feature, "01-requirements", "Something else.")
    assert "requirements-spec.md changed after" in workflow("advance", status=1).stdout
    assert "01-requirements waits for the user" in workflow("next").stdout
    workflow("approve")
    assert f"Passed {phase}" in workflow("advance").stdout


def test_attempts_run_out_until_the_user_allows_more(feature):
    for _ in range(3):
        workflow("advance", status=1)
    document(feature, "00-quick-scan")
    assert "has failed 3 times" in workflow("advance", status=1).stderr
    assert report("next")["action"] == "ask the user"
    assert current()["blocked_by"] == ["attempts: the gate has failed 3 times"]
    workflow("approve")
    workflow("advance")
    assert len(events(feature, "failed")) == 3


def test_a_skip_is_recorded_with_its_reason(feature):
    assert "the reason is empty" in workflow("skip", "--reason", " ", status=1).stderr
    workflow("skip", "--reason", "It's $(small)")
    assert events(feature, "skipped")[0]["reason"] == "It's $(small)"
    assert current()["skipped"] == ["00-quick-scan"]
    assert current()["completed"] == []


def test_next_names_the_agent_the_prompt_and_what_no_command_checks(repo):
    start("fix")
    said = workflow("next").stdout
    assert "`requirements-analyst`" in said
    assert "Phase key: 01-requirements\nWorkflow: fix\nArtifact folder: csv\n\nAdd CSV" in said
    assert "- The steps to reproduce" in said
    assert "articles I, III, VIII" in said
    assert "workflow approve" not in said


def test_a_new_gate_is_one_entry_in_the_table(quick, monkeypatch):
    def has_licence(trial, phase, shell):
        return [GateResult(phase.key, "licence", (quick / "LICENSE").exists(), "LICENSE")]

    monkeypatch.setitem(gates.GATES, "licence", gates.Gate("there is a licence", has_licence))
    set_gate(quick, "06-implementation", licence=True)
    assert "there is a licence" in report("next")["text"]
    workflow("advance", status=1)
    write(quick / "LICENSE", "")
    workflow("advance")


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"user_approval": "yes"}, "user_approval"),
        ({"test_iteration": {"enabled": 1}}, "test_iteration.enabled"),
        ({"User_Aproval": True}, "Did you mean 'user_approval'?"),
        ({"commands": [["make", "lint"]]}, "commands"),
    ],
)
def test_a_mistyped_gate_is_an_error_from_the_start(repo, fields, named):
    set_gate(repo, "08-code-review", **fields)
    said = workflow("start", "feature", "Add it", status=1).stderr
    assert GATES in said
    assert named in said


@pytest.mark.parametrize(
    ("usual", "override", "runs_tests"),
    [
        (None, None, False),
        ({"retries": 2}, None, True),
        ({"enabled": False}, {"retries": 2}, False),
        (None, {"retries": 2}, False),
        (True, {"retries": 2}, True),
        (True, False, False),
        (False, {"enabled": True}, True),
    ],
)
def test_an_override_turns_a_gate_on_or_off_only_if_it_says_so(repo, usual, override, runs_tests):
    content = {
        "phase_requirements": {"02-tracing": {"test_iteration": usual}},
        "workflow_overrides": {"fix": {"02-tracing": {"test_iteration": override}}},
    }
    write(repo / GATES, content)
    run = Run(type="fix", name="csv", phases=("02-tracing",), events=())
    assert Trial(Store(Layout(str(repo))), run).phases["02-tracing"].runs_tests == runs_tests


@pytest.mark.parametrize("content", [None, "", "{", "[]"])
def test_no_gate_passes_for_want_of_its_file(quick, content):
    (quick / GATES).unlink()
    if content is not None:
        write(quick / GATES, content)
    assert "iteration-requirements.json" in workflow("advance", status=1).stderr


@pytest.fixture
def clone(machine, feature, monkeypatch):
    """Makes a fresh clone with CRLF line ends and no branch, as CI may, and goes there."""

    def make():
        commit(machine)
        folder = machine.home / "clone"
        machine.git("clone", "--config", "core.autocrlf=true", feature, folder)
        machine.git("switch", "--detach", cwd=folder)
        write(folder / "tests.sh", (feature / "tests.sh").read_bytes())
        monkeypatch.chdir(folder)
        return folder

    return make


def test_a_fresh_clone_gives_the_verdict(feature, clone, reach):
    reach(None)
    assert [event["phase"] for event in events(feature, "passed")] == list(DOCUMENTS)
    folder = clone()
    before = snapshot(folder)
    assert b"\r\n" in before[f"{FOLDER}/requirements-spec.md"]
    result = workflow("check", "feature/csv")
    assert result.stderr.count("all green") == 1
    assert snapshot(folder) == before
    assert "Choose from: csv" in workflow("check", status=1).stderr
    assert "Did you mean 'csv'?" in workflow("check", "csvs", status=1).stderr


@pytest.mark.parametrize(
    ("path", "content", "said"),
    [
        ("tests.sh", "exit 1", "exited 1"),
        (f"{FOLDER}/requirements-spec.md", "Other.", "changed after the user approved it"),
        (f"{FOLDER}/module-design.md", "", "module-design.md: empty"),
    ],
)
def test_a_clone_does_not_take_the_records_word(feature, clone, path, content, said, reach):
    reach(None)
    write(feature / path, content)
    clone()
    assert said in workflow("check", "csv", status=1).stdout


def test_an_unfinished_workflow_fails_in_a_clone_and_can_be_taken_up(feature, clone, reach):
    reach("04-design")
    clone()
    assert "not reached" in workflow("check", "csv", status=1).stdout
    subprocess.run(["git", "switch", "feature/csv"], check=True, capture_output=True)
    assert "Took up" in start().stdout
    assert current()["phase"] == "04-design"


def test_a_command_from_before_implementation_is_taken_from_the_record(feature):
    set_gate(feature, "05-test-strategy", commands=["! cat fixed"])
    set_gate(feature, "16-quality-loop", commands=["cat fixed"])
    work_until(feature, "06-implementation")
    fixed = write(feature / "fixed", "")
    work_until(feature)
    assert "`! cat fixed` exited 0 (from the record)" in workflow("check", "csv").stdout
    fixed.unlink()
    workflow("check", "csv", status=1)
