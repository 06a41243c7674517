"""The built-in workflows, the settings that adapt them, and what the model is told."""

import json
import shutil

import pytest

from tests.support.machine import write
from tests.support.projects import PHASE_AGENTS
from tests.support.workflows import (
    FOLDER,
    GATES,
    commit,
    configure,
    current,
    document,
    report,
    start,
    workflow,
)

WORK = ".isdlc/work/csv"
WORKFLOWS = ".isdlc/config/workflows.json"
ARTIFACTS = ".isdlc/config/artifact-paths.json"
TESTS = "sh tests.sh"


@pytest.fixture
def bare(machine, repo):
    """A project with no definitions."""
    shutil.rmtree(repo / ".isdlc/config")
    commit(machine)
    return repo


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    write(path, content)


def build(project, folder=WORK):
    """Take a change as far as its review."""
    start("change")
    write(project / folder / "plan.md", "The plan.")
    workflow("advance", status=1)
    workflow("approve")
    workflow("advance")
    write(project / "export.py", "csv = True\n")
    return workflow("advance").stdout


def test_a_change_needs_no_definitions_and_no_agents(machine, bare):
    write(bare / ".github/pull_request_template.md", "## Why")
    commit(machine)
    base = machine.git("rev-parse", "HEAD")[:12]
    configure(bare, test_command=TESTS, checks=["true"])
    build(bare)
    commit(machine)
    said = workflow("next").stdout
    assert f"Earlier phases wrote:\n- {WORK}/plan.md" in said
    assert f"`git diff {base}`" in said
    assert "export.py" in machine.git("diff", base)
    assert "`Verdict: pass`" in said
    write(bare / WORK / "review.md", "Verdict: pass")
    assert "END_OF_BODY" not in workflow("advance").stdout
    said = workflow("next").stdout
    assert "workflow submit --title 'TITLE' --body-file -" in said
    assert "pull_request_template.md" in said
    workflow("check", "csv")
    assert not (bare / "docs").exists()


@pytest.mark.parametrize("kind", ["change", "fix", "feature"])
def test_every_phase_says_how_it_is_done(bare, kind):
    start(kind)
    assert kind != "feature" or current()["phases"] == list(PHASE_AGENTS)
    for _ in current()["phases"]:
        step = report("next")
        assert step["agent"] is None
        assert "\n3. " in step["text"]
        assert "articles" not in step["text"]
        workflow("skip", "--reason", "Seen")


def test_a_misspelt_phase_is_not_stored_and_an_unknown_agent_gets_a_warning(machine, bare):
    refused = machine.isdlc("config", "set", "workflow.agents.reveiw", "Plan", status=1)
    assert "Did you mean 'review'?" in refused.stderr
    assert machine.isdlc("config", "get", "workflow.agents").stdout == "{}\n"
    assert machine.isdlc("config", "set", "workflow.agents.review", "Plan").stderr == ""
    assert "no agent 'Pln'" in machine.isdlc("config", "set", "workflow.agents.plan", "Pln").stderr


def test_a_users_agent_gets_all_that_it_needs_in_its_prompt(machine, bare):
    machine.isdlc("config", "set", "workflow.agents", "plan=Planner")
    machine.isdlc("config", "set", "workflow.agents.review", "reviewer")
    assert json.loads(machine.isdlc("config", "get", "workflow.agents").stdout)["plan"] == "Planner"
    build(bare)
    step = report("next")
    assert step["agent"] == "reviewer"
    for needed in ("git diff", "Verdict:", "No blocking finding", "plan.md", f"{WORK}/review.md"):
        assert needed in step["prompt"]


def test_the_setting_takes_a_phase_from_the_starters_agent(repo):
    write(repo / ".isdlc/isdlc.toml", '[workflow.agents]\n00-quick-scan = ""')
    start()
    assert "Restate the request" in workflow("next").stdout


def update_from_an_earlier_release(machine, repo):
    receipt = {"version": 3, "release": "0.3.0", "scope": "project", "runtime": "sh"}
    write(repo / ".isdlc/receipt.json", receipt | {"starter": True, "files": {}})
    machine.isdlc("update")


def test_edited_files_that_lack_change_get_it_at_the_update(machine, repo):
    edit(repo / WORKFLOWS, lambda content: content["workflows"].pop("change"))
    for phase in ("plan", "build", "review"):
        edit(repo / GATES, lambda content, key=phase: content["phase_requirements"].pop(key))
    write(repo / ARTIFACTS, {"phases": {"04-design": {"paths": ["specs/{artifact_folder}/d.md"]}}})
    update_from_an_earlier_release(machine, repo)
    assert TESTS in build(repo, "specs/csv")
    assert "specs/csv/review.md" in machine.isdlc("cache", "brief", "qa-engineer").stdout


def test_a_phase_of_the_users_own_gains_no_gate_from_change(machine, repo):
    content = {"workflows": {"mine": {"phases": ["plan"]}}, "phase_agents": {"plan": "planner"}}
    write(repo / WORKFLOWS, content)
    write(repo / GATES, {"phase_requirements": {}})
    write(repo / ARTIFACTS, {"phases": {}})
    update_from_an_earlier_release(machine, repo)
    start("mine")
    workflow("advance")


def test_the_settings_choose_the_folder_and_the_branch(machine, repo):
    configure(repo, folder=".\\team\\work\\", branch="ann/{name}-{type}", test_command=TESTS)
    build(repo, "team/work/csv")
    assert machine.git("branch", "--show-current") == "ann/csv-change"
    assert (repo / "team/work/csv/gates.json").exists()
    assert "team/work/csv/review.md" in machine.isdlc("cache", "brief", "qa-engineer").stdout


@pytest.mark.parametrize("path", ["mkdocs.yml", ".isdlc/isdlc.toml"])
def test_a_run_stays_where_it_is_when_new_ones_go_elsewhere(machine, feature, path):
    write(feature / path, '[workflow]\nfolder = ".isdlc/work"')
    brief = machine.isdlc("cache", "brief", "quick-scan-agent").stdout
    assert f"{FOLDER}/quick-scan.md" in brief
    document(feature, "00-quick-scan")
    workflow("advance")
    workflow("cancel")
    started = report("start", "change", "Other", "--base", "feature/csv")
    assert started["workflow"]["folder"] == ".isdlc/work/other"
    assert "was cancelled" in workflow("check", "csv", status=1).stdout


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ('folder = "../out"', "workflow.folder"),
        ('folder = ".GIT/work"', "workflow.folder"),
        ('branch = "{typ}/{name}"', "workflow.branch"),
        ('branch = "a b/{name}"', "git does not allow"),
        ('agents = "reviewer"', "workflow.agents"),
        ('agents = {reveiw = "x"}', "workflow.agents.reveiw is not a phase of any workflow. Did"),
    ],
)
def test_a_bad_setting_is_named_and_starts_nothing(machine, bare, setting, said):
    write(bare / ".isdlc/isdlc.toml", f"[workflow]\n{setting}")
    error = workflow("start", "change", "Add it", status=1).stderr
    assert said in error
    assert "isdlc.toml" in error
    assert machine.git("branch", "--show-current") == "main"


@pytest.mark.parametrize(
    ("path", "old", "new", "key"),
    [
        (GATES, '"fix"', '"fxi"', "workflow_overrides.fxi"),
        (GATES, '"quick": {\n      "06-imp', '"quick": {"6-imp', "quick.6-implementation"),
        (GATES, '"workflow_overrides"', '"workflow_override"', "workflow_override "),
        (GATES, '"phase_requirements"', '"Phase_Requirements"', "Phase_Requirements"),
        (GATES, '"03-architecture"', '"03-architectrue"', "phase_requirements.03-architectrue"),
        (GATES, '"user_approval": false', '"user_aproval": false', "01-requirements.user_aproval"),
        (GATES, '"max_gate_attempts"', '"max_gate_attempt"', "escalation_rules.max_gate_attempt"),
        (ARTIFACTS, '"paths"', '"path"', "phases.00-quick-scan.path"),
        (ARTIFACTS, '"phases": {', '"phases": {"x": 3,', "phases.x"),
        (WORKFLOWS, '"phase_agents"', '"phase_agent"', "phase_agent "),
    ],
)
def test_a_typo_names_its_file_and_key_also_during_a_run(feature, path, old, new, key):
    # The starter's own overrides may outlive the type that they applied to.
    edit(feature / WORKFLOWS, lambda content: content["workflows"].pop("fix"))
    text = (feature / path).read_text()
    assert old in text
    write(feature / path, text.replace(old, new, 1))
    said = workflow("advance", status=1).stderr
    assert path in said
    assert key in said


def test_a_brief_has_one_limit_and_does_not_say_that_criteria_block(machine, repo):
    def as_in_an_older_starter(content):
        content["gate_blocking_rules"] = {"block_on_unmet_criteria": True}
        content["phase_requirements"]["06-implementation"]["test_iteration"]["max_iterations"] = 10

    edit(repo / GATES, as_in_an_older_starter)
    update_from_an_earlier_release(machine, repo)
    brief = machine.isdlc("cache", "brief", "software-developer").stdout
    assert "max_gate_attempts" in brief
    assert "max_iterations" not in brief
    assert "block_on_unmet" not in brief
