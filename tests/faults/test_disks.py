"""Commands and hooks on a full disk, and in a read-only project."""

import os
import sys

import pytest

from tests.support import hooks
from tests.support.machine import snapshot, write
from tests.support.projects import CONSTITUTION, markdown

# Root may write anywhere until it gives up CAP_DAC_OVERRIDE, number 1, with PR_CAPBSET_DROP.
_AS_ANYONE = "import ctypes; assert os.getuid() or ctypes.CDLL(None).prctl(24, 1, 0, 0, 0) == 0"
_NO_SPACE = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"


@pytest.fixture(params=["full", "read-only"])
def block_writes(request, machine, mini):
    """A function that makes every later command unable to write to the project."""
    write(mini / ".isdlc/isdlc.toml", "[cache]\nbudget = 16000")
    paths = []

    def block_writes():
        if request.param == "read-only":
            paths.extend([mini, *mini.rglob("*")])
        for path in paths:
            path.chmod(path.stat().st_mode & ~0o222)
        setup = _NO_SPACE if request.param == "full" else _AS_ANYONE
        script = f"import os, sys; {setup}; os.execvp(sys.argv[1], sys.argv[1:])"
        machine.wrapper = [sys.executable, "-c", script]
        machine.env["PYTHONDONTWRITEBYTECODE"] = "1"

    yield block_writes
    for path in paths:
        os.chmod(path, path.stat().st_mode | 0o200)


def contents(project):
    return {name: data for name, data in snapshot(project).items() if data}


def test_init_fails_clearly_and_loses_nothing(machine, mini, block_writes):
    before = contents(mini)
    block_writes()
    assert machine.isdlc("init", status=1).stderr.startswith(f"isdlc: {mini}/.isdlc")
    assert contents(mini) == before


def test_hooks_stay_fresh_and_commands_lose_nothing(machine, mini, block_writes):
    machine.install()
    machine.isdlc("session", "start", "The goal")
    skill = write(machine.home / "s.md", markdown(name="s", description="x"))
    write(mini / CONSTITUTION, "New law.")
    before = contents(mini)
    block_writes()

    started = hooks.start(machine)
    assert ("New law." in started, "The goal" in started) == (True, True)
    assert "New law." in hooks.delegate(machine, "system-designer", "Go.")
    assert hooks.fire(machine, "Stop") == []
    for command in (["skill", "add", skill], ["session", "close"], ["cache", "rebuild"]):
        assert machine.isdlc(*command, status=1).stderr.startswith(f"isdlc: {mini}/")
    staged = machine.isdlc("stage", "run", "s", "--dep", CONSTITUTION, "--", "echo", "hi")
    assert (staged.stdout, "cannot be cached" in staged.stderr) == ("hi\n", True)
    assert contents(mini) == before
