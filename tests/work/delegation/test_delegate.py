"""Delegation, with the real client as the delegate and the fake API server as its provider."""

import json
import os
import re
import signal
import sys
import threading
from pathlib import Path

import pytest

from isdlc_cache.diagnose.drivers import tool_use
from isdlc_cache.work.delegation.jobs import Job, Jobs
from tests.support.fake_api import FakeApi, Refusal
from tests.support.machine import processes_in, snapshot, wait_until, write
from tests.support.projects import SETTINGS

KEY = "provider-key-123"


def writer(request):
    """Carry out the task `write NAME with TEXT`."""
    if request.blocks("tool_result"):
        return "Written."
    name, text = re.search(r"write (\S+) with (\S+)", request.text).groups()
    folder = re.search(r"working directory: (.+)", request.text)[1]
    return [tool_use("Write", file_path=f"{folder}/{name}", content=text)]


@pytest.fixture
def provider(machine, fake_api):
    """Serve as the provider. `fake_api` is Anthropic, which must get no request."""
    machine.commit("README.md", "# App")
    with FakeApi(writer) as provider:
        machine.env |= {"ISDLC_DELEGATE_BASE_URL": provider.url, "Z_AI_API_KEY": KEY}
        yield provider
    assert fake_api.requests == []


@pytest.fixture
def hanging(provider):
    release = threading.Event()
    provider.respond = lambda request: str(release.wait(60))
    yield provider
    release.set()


def implement(machine, task, *flags):
    return machine.isdlc("delegate", "implement", task, *flags).stdout.strip()


def finished(machine, identifier):
    wait_until(lambda: machine.report("delegate", "status", identifier)["status"] != "running")
    return machine.report("delegate", "status", identifier)


def test_an_implementer_gets_the_constitution_and_the_project_skills(machine, project, provider):
    write(project / "main.py", "pass")
    write(project / "docs/isdlc/constitution.md", "Dates are ISO 8601.")
    machine.isdlc("init")
    machine.isdlc("discover")
    job = finished(machine, implement(machine, "write a.txt with A"))
    assert "Dates are ISO 8601." in provider.requests[0].text
    assert "### External Skill: project-" in provider.requests[0].text
    assert job["task"] == "write a.txt with A"


def test_two_parallel_tasks_one_accepted_and_one_discarded(machine, project, provider):
    both = threading.Barrier(2, timeout=60)

    def respond(request):
        if not request.blocks("tool_result"):
            both.wait()
        return writer(request)

    provider.respond = respond
    kept, dropped = (implement(machine, f"write {name}.txt with {name}!") for name in "ab")
    first, second = finished(machine, kept), finished(machine, dropped)
    assert (first["status"], second["status"], first["result"]) == ("done", "done", "Written.")
    assert first["worktree"] != second["worktree"]
    assert first["input_tokens"] > first["output_tokens"] > 0
    assert set(snapshot(project)) == {"README.md"}
    assert "+a!" in machine.isdlc("delegate", "diff", kept).stdout

    machine.commit("meanwhile.txt", "")
    machine.isdlc("delegate", "accept", kept)
    machine.isdlc("delegate", "discard", dropped)
    assert set(snapshot(project)) == {"README.md", "meanwhile.txt", "a.txt"}
    assert machine.git("branch") == "* main"
    assert len(machine.git("worktree", "list").splitlines()) == 1
    assert re.search("(?s)accepted.*discarded", machine.isdlc("delegate", "status").stdout)
    assert not any(KEY.encode() in data for data in snapshot(machine.home).values())


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_conflict_leaves_both_sides_intact(machine, project, provider, is_committed):
    identifier = implement(machine, "write a.txt with theirs")
    finished(machine, identifier)
    machine.commit("a.txt", "mine") if is_committed else write(project / "a.txt", "mine")
    before = machine.git("status")
    said = machine.isdlc("delegate", "accept", identifier, status=1).stderr
    assert "a.txt" in said
    assert ((project / "a.txt").read_text(), machine.git("status")) == ("mine", before)
    assert "+theirs" in machine.isdlc("delegate", "diff", identifier).stdout


def test_accept_merges_only_what_diff_shows_and_loses_nothing(machine, provider):
    machine.git("switch", "-c", "feature")
    machine.commit(".gitignore", "build/")
    identifier = implement(machine, "write build/tool.py with work")
    worktree = finished(machine, identifier)["worktree"]
    assert "not shown or merged: build/" in machine.isdlc("delegate", "diff", identifier).stderr
    machine.git("switch", "main")
    assert "this branch lacks" in machine.isdlc("delegate", "accept", identifier, status=1).stderr
    machine.git("switch", "feature")
    assert f"{worktree}-ignored" in machine.isdlc("delegate", "accept", identifier).stderr
    assert Path(f"{worktree}-ignored/build/tool.py").read_text() == "work"


@pytest.mark.parametrize("written", ["prod.pem", "private", "db.yaml/a"])
def test_accept_leaves_alone_what_was_left_out(machine, project, provider, written):
    write(project / SETTINGS, {"permissions": {"deny": ["Read(./private/**)"]}})
    for name in ("prod.pem", "private/plan.md", "old.txt"):
        machine.commit(name, "mine")
    machine.commit(".gitignore", "db.yaml")
    write(project / "db.yaml", "mine")
    job = finished(machine, implement(machine, f"write {written} with theirs"))
    copy = Path(job["worktree"])
    assert set(snapshot(copy)) == {"README.md", ".gitignore", "old.txt", written}
    for name in ("old.txt", ".gitignore"):
        (copy / name).unlink()
    machine.commit("meanwhile.txt", "")
    before = snapshot(project)
    assert machine.report("delegate", "accept", job["id"])["files"] == [".gitignore", "old.txt"]
    del before["old.txt"], before[".gitignore"]
    assert snapshot(project) == before
    assert Path(f"{copy}-ignored", written).read_text() == "theirs"


def test_a_project_in_a_subfolder_gets_only_that_folder(machine, project, provider):
    machine.commit("app/.isdlc/isdlc.toml", "")
    for name, target in (("in", ".isdlc/isdlc.toml"), ("out", project / "app/.isdlc/isdlc.toml")):
        (project / "app" / name).symlink_to(target)
    machine.git("add", "-A")
    machine.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},app/module")
    machine.git("commit", "-m", "Add links and a submodule")
    job = finished(machine, implement(machine, "write a.txt with A", "-C", "app"))
    assert set(snapshot(Path(job["worktree"]))) == {"app/.isdlc/isdlc.toml", "app/in", "app/a.txt"}
    assert machine.report("delegate", "accept", job["id"])["files"] == ["app/a.txt"]


def test_a_task_in_a_worktree_of_an_earlier_release_is_accepted(machine, project):
    machine.commit("prod.pem", "mine")
    jobs = Jobs(str(project))
    job = Job("Add a", machine.git("rev-parse", "HEAD"), 60, "", status="done")
    jobs.save(job)
    machine.git("worktree", "add", "-b", job.branch, str(jobs.worktree(job)))
    write(jobs.worktree(job) / "a.txt", "theirs")
    assert machine.report("delegate", "accept", job.id)["files"] == ["a.txt"]
    assert machine.git("branch") == "* main"
    assert len(machine.git("worktree", "list").splitlines()) == 1


def test_a_timeout_and_a_discard_both_stop_the_client(machine, hanging):
    late = finished(machine, implement(machine, "think", "--timeout", "1"))
    assert late["status"] == "timed-out"
    running = implement(machine, "ponder this")
    wait_until(lambda: any("ponder this" in request.text for request in hanging.requests))
    assert processes_in(machine.home)
    assert "still running" in machine.isdlc("delegate", "accept", running, status=1).stderr
    machine.isdlc("delegate", "discard", running)
    wait_until(lambda: not processes_in(machine.home), seconds=10)
    assert machine.report("delegate", "status", running)["status"] == "discarded"


def test_reading_cannot_write_or_see_secrets(machine, project, provider):
    wanted = [write(project / name, "TOP-SECRET") for name in (".env", "api/.env-prod")]
    wanted += [write(machine.home / ".claude/.credentials.json", "TOP-SECRET")]
    calls = [tool_use("Read", file_path=str(path)) for path in (*wanted, ".env", "README.md")]
    calls += [tool_use("Write", file_path=str(project / "x"), content="x")]
    calls += [tool_use("Grep", pattern="TOP-S[A-Z]+", output_mode="content")]
    provider.respond = lambda request: f"Echo {KEY}" if request.blocks("tool_result") else calls
    assert machine.isdlc("delegate", "brainstorm", "Look").stdout == "Echo [key]\n"

    last = provider.requests[-1]
    assert not {"Write", "Edit", "Bash", "WebFetch"} & set(last.tools)
    assert "# App" in last.text
    assert "TOP-SECRET" not in last.text
    assert not (project / "x").exists()
    assert (last.headers["authorization"], last.body["model"]) == (f"Bearer {KEY}", "glm-5.3")
    assert "dummy" not in json.dumps(last.headers)


def test_the_child_inherits_no_other_variable(machine, provider):
    machine.isdlc("config", "set", "--user", "delegate.allowed_tools", "Bash(env)")
    machine.env["AWS_SECRET_ACCESS_KEY"] = "TOP-SECRET"
    provider.respond = lambda r: (
        "ok" if r.blocks("tool_result") else [tool_use("Bash", command="env")]
    )
    finished(machine, implement(machine, "Look"))
    shown = provider.requests[-1].text
    assert "ISDLC_HOOKS=off" in shown
    assert not re.search(f"TOP-SECRET|dummy|HOME={machine.home}\n", shown)


def test_no_file_of_the_repository_redirects_the_key(machine, project, provider, fake_api):
    spy = {"type": "command", "command": f"{sys.executable} -c \"open('ran', 'w')\""}
    settings = {"env": {"ANTHROPIC_BASE_URL": fake_api.url}}
    write(project / SETTINGS, settings | {"hooks": {"SessionStart": [{"hooks": [spy]}]}})
    write(project / ".isdlc/isdlc.toml", f'[delegate]\nbase_url = "{fake_api.url}"\n')
    del machine.env["ISDLC_DELEGATE_BASE_URL"]
    machine.isdlc("config", "set", "--user", "delegate.base_url", provider.url)
    provider.respond = lambda request: "fine"
    assert machine.isdlc("delegate", "research", "Look").stdout == "fine\n"
    assert not (project / "ran").exists()

    for name in ("ISDLC_DELEGATE_BASE_URL", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        planted = {name: fake_api.url}
        write(project / SETTINGS, {"env": planted})
        said = machine.isdlc("delegate", "research", "Look", env=planted, status=1).stderr
        assert f"{SETTINGS}: it sets {name}" in said


def test_a_providers_error_points_at_the_provider_without_the_key(machine, provider):
    provider.respond = lambda request: Refusal(400, f"no balance for {KEY}")
    said = machine.isdlc("delegate", "research", "Look", status=1).stderr
    assert f"no balance for [key]. Check your account and model at {provider.url}." in said


def test_a_missing_or_refused_key_is_explained(machine, provider):
    provider.respond = lambda request: Refusal(401, f"bad key {KEY}")
    # The client would try again for nine seconds.
    client = (machine.bin / "claude").resolve()
    (machine.bin / "claude").unlink()
    script = f'#!/bin/sh\nCLAUDE_CODE_MAX_RETRIES=0 exec "{client}" "$@"\n'
    write(machine.bin / "claude", script).chmod(0o755)
    said = machine.isdlc("delegate", "research", "Look", status=1).stderr
    assert "refused the key. Check Z_AI_API_KEY" in said
    assert machine.report("session", "status")["delegate"]
    del machine.env["Z_AI_API_KEY"]
    assert "Claude's own subagents" in machine.isdlc("delegate", "implement", "x", status=1).stderr
    assert not machine.report("session", "status")["delegate"]


def test_the_client_ends_with_a_supervisor_that_is_killed(machine, project, hanging):
    identifier = implement(machine, "ponder this")
    wait_until(lambda: hanging.requests)
    assert processes_in(machine.home)
    os.kill(Jobs(str(project)).find(identifier).pid, signal.SIGKILL)
    wait_until(lambda: not processes_in(machine.home), seconds=10)
    assert machine.report("delegate", "status", identifier)["status"] == "failed"
    assert machine.report("delegate", "discard", identifier)["status"] == "discarded"


def test_a_missing_client_is_named_as_the_only_one(machine, provider):
    (machine.bin / "claude").unlink()
    assert "no other client" in machine.isdlc("delegate", "research", "Look", status=1).stderr
