"""A command that is killed at any write is completed by running it again."""

import itertools
import shutil
import signal

import pytest

from tests.support import projects
from tests.support.machine import snapshot, write
from tests.support.projects import CACHE, CONSTITUTION, EXTERNAL_MANIFEST, SETTINGS, markdown

KILLER = """
import os, signal, sys
left = {number}
def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove") and "__pycache__" not in str(arguments[0]):
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
"""


def lasting(project):
    """Return the files that must come out the same, without the time when a skill was added."""
    files = {k: v for k, v in snapshot(project).items() if "/local/" not in k and k != CACHE}
    lines = files.get(EXTERNAL_MANIFEST, b"").splitlines()
    return files | {EXTERNAL_MANIFEST: [line for line in lines if b"added_at" not in line]}


def kill_at_each_write(machine, *command, stride=1):
    """Kill the command at one write in `stride`, run it again, and yield. Each turn starts anew."""
    project, saved = machine.project, machine.home / "saved"
    shutil.copytree(project, saved)
    machine.isdlc(*command)
    expected = lasting(project)
    for number in itertools.count(1, stride):
        for path in project.iterdir():
            shutil.rmtree(path)
        shutil.copytree(saved, project, dirs_exist_ok=True)
        killed = machine.isdlc(*command, prelude=KILLER.format(number=number), status=None)
        if killed.returncode == 0:
            assert number > 3
            return
        assert killed.returncode == -signal.SIGKILL, killed.stderr
        machine.isdlc(*command)
        assert lasting(project) == expected, number
        yield


@pytest.mark.parametrize(("layout", "stride"), [("april", 3), ("starter", 29)])
def test_init(machine, project, layout, stride):
    if layout != "starter":
        projects.miniature(project, layout)
    write(project / SETTINGS, '{ "mine":true }')
    before = snapshot(project)
    for _ in kill_at_each_write(machine, "init", stride=stride):
        machine.isdlc("uninstall")
        assert snapshot(project) == before


def test_update(machine, installed):
    projects.miniature(installed)
    write(installed / SETTINGS, {"mine": True})
    assert len(list(kill_at_each_write(machine, "update", stride=2))) > 2


def test_update_from_an_encoding(machine, installed):
    for path in (CONSTITUTION, ".isdlc/prompts/a.md"):
        write(installed / path, path.encode() + b" caf\xe9")
    for _ in kill_at_each_write(machine, "update", "--from-encoding", "cp1252"):
        backups = snapshot(installed / ".isdlc/local/unconverted")
        assert CONSTITUTION.encode() + b" caf\xe9" in backups.values()


def test_skill_add(machine, installed):
    write(machine.home / "s/SKILL.md", markdown(name="s", description="x"))
    write(machine.home / "s/more.txt", "More.")
    assert len(list(kill_at_each_write(machine, "skill", "add", machine.home / "s"))) > 3
