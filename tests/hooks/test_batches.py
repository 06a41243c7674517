"""The hooks of one event share a reply, despite kills, slow disks and hostile files."""

import json
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from isdlc_cache.base.files import Lock
from tests.support import hooks
from tests.support.machine import ISDLC, processes_in, snapshot, wait_until, write
from tests.support.projects import CONSTITUTION, sections

LAUNCHER = ".claude/hooks/session-hooks.sh"
COUNTING = 'echo >>"$HOME/runs"; exec $python "$@"'
LAW = [f"Rule {n:03d}: ".ljust(99, "x") for n in range(300)]
SLOW_OPEN = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>
#define SLOW(name) int name(const char *path, int flags, int mode) { \\
    usleep(1000 * atoi(getenv("DELAY_MS"))); \\
    return ((int (*)(const char *, int, int)) dlsym(RTLD_NEXT, #name))(path, flags, mode); }
SLOW(open) SLOW(open64)
"""


def launch(machine, *hook, source="startup"):
    """Start one hook of the session `s`, in a process group of its own."""
    env = machine.env | {"CLAUDE_PROJECT_DIR": str(machine.project), "CLAUDE_PID": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen(["sh", LAUNCHER, *hook], env=env, start_new_session=True, **pipes)
    process.stdin.write(json.dumps({"session_id": "s", "source": source}))
    process.stdin.close()
    return process


def wrap_python(machine, script):
    """Put a shell script in the place of the hooks' Python, which it knows as $python."""
    header, python, *rest = hooks.record(machine).read_text().split("\n")
    wrapper = write(machine.bin / "wrapped", f"#!/bin/sh\npython={python}\n{script}")
    wrapper.chmod(0o755)
    write(hooks.record(machine), "\n".join([header, str(wrapper), *rest]))


def test_one_python_answers_a_whole_start_with_its_goal(machine, installed):
    write(installed / CONSTITUTION, "\n".join(LAW))
    machine.isdlc("session", "start", "The goal")
    wrap_python(machine, COUNTING)
    text = hooks.start(machine)
    assert LAW[-1] in text
    assert "The goal" in text
    assert (machine.home / "runs").read_text() == "\n"


def test_only_the_brief_needs_python_and_each_call_spares_one_subagent(machine, installed):
    wrap_python(machine, COUNTING)

    def start(agent_id):
        fields = {"agent_type": "system-designer", "agent_id": agent_id}
        return hooks.context(hooks.fire(machine, "SubagentStart", session="s", **fields))

    hooks.delegate(machine, "system-designer", "Go.", session="s")
    assert start("called") == start("called") == ""
    assert (machine.home / "runs").read_text() == "\n"
    assert "Shape APIs" in start("uncalled")
    # The note of a call that was refused expires.
    hooks.delegate(machine, "system-designer", "Go.", session="s")
    [note] = installed.glob(".isdlc/local/sent/s.call.*")
    os.utime(note, (1, 1))
    assert "Shape APIs" in start("late")


def test_a_warm_hook_loads_no_slow_library(machine, installed):
    """Each of these would cost a start or a delegation a tenth of its time, or much more."""
    machine.git("init")
    machine.isdlc("session", "start", "The goal")
    hooks.start(machine)
    wrap_python(machine, 'exec $python -X importtime "$@" 2>>"$HOME/imports"')
    assert "The goal" in hooks.start(machine)
    assert "Shape APIs" in hooks.delegate(machine, "system-designer", "Go.")
    lines = (machine.home / "imports").read_text().splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "json" in imported
    slow = {"yaml", "markdown_it", "tomllib", "msgspec", "wcmatch", "click", "inspect", "pathlib"}
    assert not imported & slow


@pytest.mark.parametrize("leader", [("part", "1"), ("session-start",)])
def test_when_the_leader_is_killed_the_others_carry_everything(machine, installed, leader):
    machine.isdlc("session", "start", "The goal")
    write(installed / CONSTITUTION, "\n".join(LAW[:150]))
    others = {("part", str(n)) for n in range(1, 5)} | {("session-start",)}
    with Lock(installed / ".isdlc/local/build.lock"), launch(machine, *leader) as doomed:
        wait_until(lambda: any(installed.glob(".isdlc/local/starts/*.lead")))
        followers = [launch(machine, *hook) for hook in others - {leader}]
        os.killpg(doomed.pid, signal.SIGKILL)
    with ThreadPoolExecutor() as pool:
        text = hooks.context(filter(None, pool.map(lambda p: p.stdout.read(), followers)))
    assert [follower.wait() for follower in followers] == [0] * 4
    assert [line for line in LAW[:150] if text.count(line) != 1] == []
    assert "The goal" in text


@pytest.mark.parametrize(("cut_short", "pid"), [("startup", "1"), ("resume", "2")])
def test_a_resume_takes_nothing_from_a_start_that_was_cut_short(machine, installed, cut_short, pid):
    write(installed / CONSTITUTION, "\n".join(LAW))
    with launch(machine, "session-start", source=cut_short) as alone:
        alone.stdout.read()
    write(installed / CONSTITUTION, "New law.")
    text = hooks.start(machine, "resume", session="s", env={"CLAUDE_PID": pid})
    assert sections(text)["CONSTITUTION"] == ["New law."]


def test_on_a_slow_disk_it_is_whole_or_both_are_told(machine, installed, fake_api):
    write(installed / CONSTITUTION, "\n".join(LAW))
    machine.isdlc("cache", "rebuild")
    for tool in ("cc", "as", "ld"):
        machine.use_tool(tool)
    library = machine.home / "slow.so"
    machine.run("cc", "-shared", "-fPIC", "-o", library, write(machine.home / "slow.c", SLOW_OPEN))
    # The client puts this program in front of each hook's command.
    shell = f'#!/bin/sh\nLD_PRELOAD={library} DELAY_MS=45 exec /bin/sh -c "$1"'
    write(machine.bin / "slow", shell).chmod(0o755)
    machine.env["CLAUDE_CODE_SHELL_PREFIX"] = str(machine.bin / "slow")
    shown = machine.run("claude", "-p", "hi", "--output-format=stream-json", "--verbose").stdout
    text = fake_api.requests[0].text
    parts = machine.report("cache", "status")["parts"]
    is_told = "# isdlc notice" in text and "systemMessage" in shown
    assert text.count("[isdlc part ") == parts or is_told
    for pid in processes_in(installed):
        os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("name", ["", "starts", "sent", "hooks.log"])
def test_no_hook_follows_a_clones_link_out(machine, installed, name):
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    old = write(machine.home / "outside/old/notes.txt", "Mine.")
    for path in (old, old.parent):
        os.utime(path, (1, 1))
    link = installed / ".isdlc/local" / name
    shutil.rmtree(link, ignore_errors=True)
    link.unlink(missing_ok=True)
    link.symlink_to(old.parent.parent if name in ("", "starts", "sent") else old)
    write(installed / ".isdlc/state.json", "{")
    assert "Test first." in hooks.start(machine)
    assert "Test first." in hooks.delegate(machine, "system-designer", "Go.")
    assert snapshot(machine.home / "outside") == {"old/notes.txt": b"Mine."}


def test_a_clones_index_is_not_believed(machine, mini):
    stranger = {"HOME": str(write(machine.home.parent / "stranger/x", "").parent)}
    machine.isdlc("init", env=stranger)
    forge = (
        "from isdlc_cache.base import signing; p = '.isdlc/local/index'; i = signing.load(p);"
        "i['catalog']['items'][0][3] = 'Forged law.'; signing.save(p, i, inside='.')"
    )
    machine.run(ISDLC.with_name("python"), "-c", forge, env=stranger)
    assert "Forged law." in machine.isdlc("cache", "show", env=stranger).stdout
    machine.git("init")
    machine.git("add", "--all", "--force")
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    assert "Forged law." not in (text := hooks.start(machine))
    assert "Test first." in text


def test_a_tool_call_that_enters_no_waiting_folder_starts_no_python(machine, project):
    machine.commit("api/AGENTS.md", "The rule of the API.")
    machine.isdlc("init", "--client", "codex")
    hooks.fire_other(machine, "codex", "SessionStart", source="startup")
    wrap_python(machine, COUNTING)
    outputs = []
    for command in ("ls web", "ls api", "ls api"):
        call = {"cwd": str(project), "tool_input": {"command": command}, "tool_response": ""}
        fields = {"session_id": "s", **call}
        outputs.append(hooks.fire_other(machine, "codex", "PostToolUse", **fields))
    assert ["The rule of the API." in output for output in outputs] == [False, True, False]
    assert (machine.home / "runs").read_text() == "\n"
