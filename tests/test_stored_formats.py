"""What a release has stored must open in every later one. Add samples here; never edit one."""

import hashlib
import json
import sys
from pathlib import Path

import pytest

from isdlc_cache.base import config, launchers
from isdlc_cache.work.delegation.jobs import Jobs
from tests.support import hooks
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


def test_an_interpreter_record_of_version_3(machine, installed):
    (machine.home / ".local/state/isdlc/interpreter").unlink()
    values = [sys.executable, *launchers.python_command()[-2:], "/no/shortcuts"]
    record = machine.home / f".local/state/isdlc/projects{installed}/.interpreter"
    write(record, "isdlc-interpreter 3\n" + "\n".join(values) + "\n")
    assert "Test first." in hooks.start(machine)
