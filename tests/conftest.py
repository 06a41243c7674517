import contextlib
import inspect
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.support.fake_api import FakeApi
from tests.support.machine import ISDLC, WINDOWS, Machine, missing, write
from tests.support.projects import miniature


def pytest_configure(config):
    # The quick set is there to try another Python, for which a few examples are enough.
    examples = 10 if config.getoption("markexpr") == "quick" else 40
    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        # Files are slow on Windows, and slower still under Wine.
        max_examples=3 if WINDOWS else examples,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Mark as quick every test that starts no command and no client."""
    for item in items:
        runs_commands = "machine" in inspect.signature(item.function).parameters
        if not runs_commands and not {"installed", "fake_api"} & set(item.fixturenames):
            item.add_marker("quick")
        # A workflow's repository needs git, and its test command needs sh.
        if {"repo", "reach"} & set(item.fixturenames):
            item.add_marker("posix")
    # The slowest tests go first, so that no worker is left to finish one alone.
    items.sort(key=lambda item: item.path.name not in ("test_packaging.py", "test_upgrade.py"))


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """Every test runs in a throw-away home, with an environment built from nothing."""
    machine = Machine(tmp_path)
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(machine.project)
    return machine


@pytest.fixture(autouse=WINDOWS)
def _skip_what_windows_lacks(machine, monkeypatch):
    """Skip a test when it makes a named pipe, or a link where there can be none, as under Wine."""
    symlink = os.symlink

    def link_or_skip(target, path, *more, **options):
        with contextlib.suppress(OSError):
            symlink(target, path, *more, **options)
        if not os.path.islink(path):
            missing("a system that makes links")

    monkeypatch.setattr(os, "symlink", link_or_skip)
    monkeypatch.setattr(os, "mkfifo", lambda path: missing("named pipes"), raising=False)


@pytest.fixture(autouse=WINDOWS)
def _hooks_can_start(machine, monkeypatch):
    """PowerShell runs the hooks on Windows, so `doctor` looks for `isdlc-cache` on PATH."""
    monkeypatch.setenv("PATH", str(ISDLC.parent), prepend=os.pathsep)


@pytest.fixture
def project(machine):
    """An empty folder, under a path with spaces and accents."""
    return machine.project


@pytest.fixture
def fake_api(machine):
    """A fake API server on loopback, with the pinned client on PATH and pointed at it."""
    with FakeApi() as fake_api:
        machine.use_client(fake_api)
        yield fake_api


@pytest.fixture
def mini(project):
    """A miniature iSDLC install, before `isdlc init`."""
    return miniature(project)


@pytest.fixture
def installed(machine, mini):
    """The miniature after `isdlc init`."""
    machine.install()
    return mini


@pytest.fixture
def claude_sandbox(machine):
    """Turn on Claude Code's sandbox."""
    machine.use_tool("bwrap")
    machine.use_tool("socat")
    write(machine.home / ".claude/settings.json", {"sandbox": {"enabled": True}})
    # It makes sockets there, and a socket's path may have only about 100 bytes.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        machine.env["TMPDIR"] = folder
        yield
