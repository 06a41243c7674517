"""The state and the gate record survive old versions, damage, races and kills."""

import itertools
import json
import shutil
import subprocess

import pytest

from isdlc_cache.base import files
from tests.faults.test_kills import KILLER
from tests.support import hooks, projects
from tests.support.machine import ISDLC, snapshot, write
from tests.support.workflows import (
    DOCUMENTS,
    FOLDER,
    RECORD,
    STATE,
    configure,
    current,
    document,
    events,
    start,
    work_until,
    workflow,
)

PHASES = list(DOCUMENTS)
WRITERS = [["start", "feature", "Add it"], ["advance"], ["approve"], ["skip", "--reason", "x"]]


def handwritten(project, **fields):
    """A state as the first release's `/isdlc` told the model to write it."""
    active = {"type": "feature", "description": "Add CSV export", "artifact_folder": "csv"}
    active |= {"phases": PHASES, "current_phase": PHASES[2], "completed": PHASES[:2], **fields}
    state = {"version": 1, "active_workflow": active, "workflow_history": [{"type": "fix"}]}
    return write(project / STATE, state | {"mine": True})


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"artifact_folder": "docs/requirements/csv/"},
        {"phases": None, "type": "Feature"},
        {"current_phase": PHASES[1]},
        {"completed": PHASES[1:2]},
    ],
)
def test_a_state_that_the_model_wrote_goes_on(repo, fields):
    handwritten(repo, **fields)
    assert (current()["name"], current()["phase"]) == ("csv", "02-impact-analysis")
    workflow("skip", "--reason", "Small")
    assert json.loads((repo / STATE).read_text())["mine"]


def test_a_handwritten_state_with_every_phase_done_makes_way(repo):
    handwritten(repo, completed=PHASES)
    workflow("start", "quick", "Other")
    assert json.loads((repo / STATE).read_text())["ended_workflows"][-1]["name"] == "csv"


@pytest.mark.parametrize("folder", ["../../../out", "/tmp/out", "C:\\out", ""])
def test_a_cloned_state_cannot_aim_a_write(repo, folder):
    handwritten(repo, artifact_folder=folder)
    assert STATE in workflow("skip", "--reason", "x", status=1).stderr


def test_another_frameworks_state_is_left_alone(repo):
    write(repo / ".isdlc/config/workflows.json", {"workflows": {"feature": {"phases": PHASES}}})
    handwritten(repo)
    assert "keeps this project's workflow" in workflow("advance", status=1).stderr


def test_an_ignored_record_and_a_tracked_state_are_pointed_out(machine, repo):
    write(repo / ".gitignore", "docs/\n")
    write(repo / STATE, {"version": 1, "active_workflow": None})
    machine.git("add", "--force", STATE)
    said = start().stderr
    assert RECORD in said
    assert f"git rm --cached {STATE}" in said


def test_a_folder_can_have_a_prefix(repo):
    phases = {"06-implementation": {"paths": ["specs/REQ-{artifact_folder}/notes.md"]}}
    write(repo / ".isdlc/config/artifact-paths.json", {"phases": phases})
    write(repo / "specs/REQ-csv/notes.md", "Done.")
    start("quick")
    workflow("advance")
    (repo / STATE).unlink()
    workflow("check", "csv")


@pytest.mark.parametrize("link", [STATE, "docs"])
def test_no_write_follows_a_link_out_of_the_project(machine, repo, link):
    outside = write(machine.home / "outside/state.json", "{}")
    (repo / link).symlink_to(outside if link == STATE else outside.parent)
    assert "links outside" in workflow("start", "quick", "Do it", status=1).stderr
    assert snapshot(outside.parent) == {"state.json": b"{}"}
    assert machine.git("branch", "--show-current") == "main"


@pytest.mark.parametrize(
    ("fields", "is_refused"),
    [
        ({"version": "1.0.0"}, False),
        ({"workflow_history": ["x" * files.MAX_SOURCE_BYTES]}, False),
        ({"version": 9}, True),
    ],
    ids=["dotted version", "long history", "newer version"],
)
def test_only_a_newer_state_is_refused(repo, fields, is_refused):
    write(repo / STATE, {"active_workflow": None, **fields})
    workflow("status", status=int(is_refused))


def test_a_brief_does_not_follow_a_state_that_links_out_of_the_project(machine, installed):
    state = {"active_workflow": {"current_phase": "06-implementation"}}
    (installed / STATE).unlink()
    (installed / STATE).symlink_to(write(machine.home / "state.json", state))
    assert "design gate" in hooks.delegate(machine, "system-designer", "Go.")


@pytest.mark.parametrize("path", [STATE, RECORD])
@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:50],
        lambda text: f"<<<<<<< HEAD\n{text}",
        lambda text: text.replace('"events": []', '"events": [{"kind": "won"}]'),
        lambda text: text.replace('"version": ', '"version": 9'),
    ],
)
def test_a_damaged_file_is_named_and_left_alone(feature, path, damage):
    write(feature / path, damage((feature / path).read_text()))
    before = snapshot(feature)
    for arguments in (["status"], WRITERS[0], ["advance"]):
        assert workflow(*arguments, status=1).stderr.startswith(f"isdlc: {path}: ")
    assert snapshot(feature) == before


@pytest.mark.parametrize("path", [STATE, RECORD])
def test_either_file_can_be_lost(feature, path, reach):
    reach("02-impact-analysis")
    (feature / path).unlink()
    if path == STATE:
        start()
    work_until(feature, "03-architecture")
    assert len(events(feature, "passed")) == 3


def test_cancel_gets_past_a_damaged_record(feature):
    write(feature / RECORD, "{")
    workflow("cancel")
    assert current() is None
    assert (feature / RECORD).read_text() == "{"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(feature, encoding):
    expected = workflow("next").stdout
    for path in (feature / STATE, feature / RECORD, *feature.glob(".isdlc/config/*")):
        write(path, path.read_text().replace("\n", "\r\n").encode(encoding))
    assert workflow("next").stdout == expected


@pytest.mark.posix
@pytest.mark.parametrize("name", ["april", "miniature"])
def test_where_isdlc_keeps_the_state_only_status_works(project, name):
    if name == "miniature":
        projects.miniature(project)
    else:
        projects.unpack(name, project)
    active = {"type": "feature", "artifact_folder": "REQ-1", "current_phase": "04-design"}
    active["phase_status"] = {"01-requirements": "completed", "04-design": "in_progress"}
    write(project / STATE, json.loads((project / STATE).read_text()) | {"active_workflow": active})
    before = snapshot(project)
    assert current()["completed"] == ["01-requirements"]
    assert "'REQ-1', at 04-design" in workflow("status").stdout
    for arguments in (["next"], ["check"], ["check", "REQ-1"], ["cancel"], *WRITERS):
        assert "iSDLC keeps this project's workflow" in workflow(*arguments, status=1).stderr
    assert snapshot(project) == before


def test_two_advances_at_once_pass_one_phase(machine, feature, reach):
    reach("06-implementation")
    document(feature, "06-implementation")
    both = 'echo >>"$HOME/in"; until [ "$(wc -l <"$HOME/in")" -eq 2 ]; do sleep 0.05; done'
    configure(feature, test_command=both)
    racers = [subprocess.Popen([ISDLC, "workflow", "advance"], env=machine.env) for _ in range(2)]
    assert sorted(racer.wait() for racer in racers) == [0, 1]
    assert current()["phase"] == "16-quality-loop"


def kills(machine, *arguments):
    """Yields after a kill at each write in turn. The project is reset in between."""
    saved = shutil.copytree(machine.project, machine.home / "saved")
    for number in itertools.count(1):
        for path in machine.project.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(saved, machine.project, dirs_exist_ok=True)
        killer = KILLER.format(number=number)
        if machine.isdlc("workflow", *arguments, prelude=killer, status=None).returncode >= 0:
            assert number > 2
            return
        yield


def test_a_killed_start_is_completed_by_running_it_again(machine, repo):
    for _ in kills(machine, "start", "quick", "CSV"):
        if not current():
            workflow("start", "quick", "CSV")
        assert current()["branch"] == "quick/csv"
        assert set(snapshot(repo / FOLDER)) == {"gates.json"}


def test_a_killed_last_step_still_ends_the_workflow(machine, quick):
    for _ in kills(machine, "advance"):
        if current():
            workflow("advance")
        workflow("start", "quick", "Other")
        history = json.loads((quick / STATE).read_text())["ended_workflows"]
        assert [entry["name"] for entry in history] == ["csv"]
