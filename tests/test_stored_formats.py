"""What a release has stored must open in every later one. Add samples here; never edit one."""

import hashlib
import json
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from isdlc_cache.base import config, launchers
from isdlc_cache.work.closing import pending_requests
from isdlc_cache.work.delegation.jobs import Jobs
from isdlc_cache.work.pull_request.description import Summary
from tests.support import hooks, workflows
from tests.support.machine import snapshot, write


def test_an_install_of_version_1_is_undone(machine, project):
    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()

    launcher, before, after = ".claude/hooks/session-hooks.sh", '{"a": 1}', '{"hooks": {}}'
    receipt = {"version": 1, "release": "0.1.0", "scope": "project", "runtime": "sh"}
    receipt |= {"starter": False, "files": {launcher: digest("# old")[:32]}}
    record = {".claude/settings.json": {"before": digest(before), "after": digest(after)}}
    write(project / ".isdlc/receipt.json", receipt)
    write(project / ".isdlc/local/backups/index.json", {"version": 1, "files": record})
    write(project / ".isdlc/local/backups" / digest(before), before)
    write(project / ".claude/settings.json", after)
    write(project / launcher, "# old")
    machine.isdlc("uninstall")
    assert snapshot(project) == {".claude/settings.json": before.encode()}


def test_settings_of_version_1(project):
    write(project / ".isdlc/isdlc.toml", "version = 1\n[cache]\nbudget = 9000\n")
    assert config.load(project)["cache.budget"] == 9_000


def test_goal_state_of_version_1(machine, project):
    sample = (Path(__file__).parent / "samples/goal-state-1.md").read_bytes()
    write(project / ".claude/session-lifecycle.local.md", sample)
    write(project / "session-context/CLAUDE-soul-purpose.md", 'A "goal"')
    features = {"verified": 0, "pending": 0, "failed": 0}
    summary = {"purpose": "Old", "done_tasks": [], "open_tasks": [], "features": features}
    pending = {"version": 1, "branches": {"b": {"summary": summary, "failed": True}}}
    write(project / ".claude/session-lifecycle.local.pr.json", pending)
    status = machine.report("session", "status")
    names = ("purpose", "reminder", "started_at")
    assert [status[name] for name in names] == ['A "goal"', "paused", "2026-12-29T17:14:43Z"]
    assert status["waiting_pull_requests"] == [{"branch": "b", "purpose": "Old", "failed": True}]


@pytest.mark.parametrize(("version", "written"), [(2, {}), (3, {"title": "T", "body": "B"})])
def test_waiting_pull_requests_of_later_versions(project, version, written):
    summary = {"purpose": "Old", "done_tasks": [], "open_tasks": [], "features": {}} | written
    summary |= {"decisions": ["D"], "extra": {"Gates": "G"}, "draft": True, "held_back": True}
    entry = {"summary": summary, "failed": False, "commit": True}
    stored = {"version": version, "branches": {"b": entry}, "seal": "0"}
    write(project / ".claude/session-lifecycle.local.pr.json", stored)
    expected = entry | {"summary": asdict(Summary()) | summary}
    assert asdict(pending_requests(str(project))["b"]) == expected


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stage_entry_lists_and_clears(machine, project, version):
    sample = (Path(__file__).parent / f"samples/stage-entry-{version}.json").read_bytes()
    key = json.loads(sample.partition(b"\n")[0])["entry"]["key"]
    path = write(project / f".ai/cache/stages/0f4657778ae1-{key}.json", sample)
    (listed,) = machine.report("stage", "list")["entries"]
    assert (listed["stage"], listed["key"], listed["files"]) == ("s", key, ["a.txt"])
    assert machine.report("stage", "clear", "s") == {"removed": 1}
    assert not path.exists()


def test_a_delegated_task_of_version_1(machine, project):
    machine.git("init")
    sample = (Path(__file__).parent / "samples/delegated-task-1.json").read_bytes()
    write(Jobs(str(project)).folder / "ab.json", sample)
    task = machine.report("delegate", "status", "ab")
    assert (task["status"], task["input_tokens"], task["result"]) == ("done", 4, "R")


def test_a_workflow_state_of_version_1(machine, project):
    workflows.lay_out(machine)
    active = {"type": "fix", "description": "D", "artifact_folder": "old"}
    active |= {"phases": ["01-requirements", "02-tracing"], "current_phase": "02-tracing"}
    state = {"version": 1, "active_workflow": active | {"completed": ["01-requirements"]}}
    write(project / ".isdlc/state.json", state)
    write(project / "docs/requirements/old/root-cause.md", "Found.")
    assert "'old' is finished" in machine.isdlc("workflow", "advance").stdout


def test_a_workflow_state_of_version_2_and_a_gate_record_of_version_1(machine, project):
    workflows.lay_out(machine)
    spec = "docs/requirements/old/requirements-spec.md"
    run = {"type": "feature", "name": "old", "description": "D", "started_at": "then"}
    run |= {"phases": ["00-quick-scan", "01-requirements"], "branch": "", "base": "", "project": ""}
    skipped = {"kind": "skipped", "phase": "00-quick-scan", "at": "then", "reason": "Small"}
    approved = {"kind": "approved", "phase": "01-requirements", "at": "then"}
    approved["artifacts"] = {spec: "6d68704f338baa3e43a1b0ae98967af0"}
    record = {"version": 1, **run, "events": [skipped, approved]}
    write(project / ".isdlc/state.json", {"version": 2, "active_workflow": run | {"events": []}})
    write(project / "docs/requirements/old/gates.json", record)
    write(project / spec, "Agreed.\n")
    assert "'old' is finished" in machine.isdlc("workflow", "advance").stdout


def test_a_finished_gate_record_of_version_1_still_holds(machine, project):
    workflows.lay_out(machine)
    passed = {"kind": "passed", "phase": "08-code-review", "at": "then"}
    record = {"version": 1, "type": "fix", "phases": ["08-code-review"], "events": [passed]}
    write(project / "docs/requirements/old/gates.json", record)
    write(project / "docs/requirements/old/code-review-report.md", "My verdict: pass.")
    assert "reviewed code is not on record" in machine.isdlc("workflow", "check", "old").stdout


def test_a_workflow_state_of_version_3_and_a_gate_record_of_version_2(machine, project):
    workflows.lay_out(machine)
    write(project / "app.py", "x = 1\n")
    run = {"type": "change", "name": "old", "started_at": "then", "branch": "main"}
    run |= {"phases": ["review"], "events": []}
    switched = {"kind": "switched", "phase": "plan", "to": "change", "former_phases": ["plan"]}
    code = {"base": machine.git("rev-parse", "HEAD"), "all": "bc9131c4d36e2736156ef7565ee439e4"}
    code |= {"tracked": "e3b0c44298fc1c149afbf4c8996fb924"}
    code |= {"places": "e3b0c44298fc1c149afbf4c8996fb924"}
    passed = {"kind": "passed", "phase": "review", "at": "then", "code": code}
    state = {"version": 3, "active_workflow": run | {"name": "other", "branch": "side"}}
    write(project / ".isdlc/state.json", state | {"other_workflows": [run], "ended_workflows": []})
    record = {"version": 2, **run, "events": [switched, passed]}
    write(project / "docs/requirements/old/gates.json", record)
    write(project / "docs/requirements/old/review.md", "Verdict: pass")
    assert "the code is as it was reviewed" in machine.isdlc("workflow", "check").stdout


def test_an_interpreter_record_of_version_3(machine, installed):
    (machine.home / ".local/state/isdlc/interpreter").unlink()
    values = [sys.executable, *launchers.python_command()[-2:], "/no/shortcuts"]
    record = machine.home / f".local/state/isdlc/projects{installed}/.interpreter"
    write(record, "isdlc-interpreter 3\n" + "\n".join(values) + "\n")
    assert "Test first." in hooks.start(machine)
