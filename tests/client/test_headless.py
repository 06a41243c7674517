"""A script gets its answer from one call, and a person at a terminal is still reminded."""

import contextlib
import os
import select
import subprocess
import sys
import time

import pytest

from isdlc_cache.base import isolation
from isdlc_cache.diagnose import server
from tests.support.machine import write
from tests.support.other_clients import CACHES, NAMES, OtherClient

REMINDER = "This goal is still open"
_TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


def in_terminal(machine, command, env, until):
    """Run a client on a terminal of its own, until it ends or the condition holds."""
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    command = [sys.executable, "-c", _TAKE_TERMINAL, *command]
    env = env | {"TERM": "xterm-256color"}
    deadline = time.monotonic() + 100
    with subprocess.Popen(command, cwd=machine.project, env=env, stdin=theirs) as client:
        while client.poll() is None and not until() and time.monotonic() < deadline:
            # Codex waits to hear where the cursor is.
            if select.select([ours], [], [], 0.1)[0] and b"\x1b[6n" in os.read(ours, 65_536):
                os.write(ours, b"\x1b[1;1R")
        with contextlib.suppress(ProcessLookupError):
            os.killpg(client.pid, 9)
    os.close(ours)
    os.close(theirs)


def test_claude_prints_only_the_answer_unless_told_always_to_remind(machine, installed, fake_api):
    machine.isdlc("session", "start", "Export")
    fake_api.respond = lambda request: "Still open." if REMINDER in request.text else "Add export"
    assert machine.run("claude", "-p", "Print a commit message").stdout == "Add export\n"
    assert len(fake_api.requests) == 1

    machine.isdlc("config", "set", "session.remind", "always")
    assert machine.run("claude", "-p", "Print a commit message").stdout == "Still open.\n"


def test_claude_reminds_a_person(machine, installed, fake_api):
    machine.isdlc("session", "start", "Export")
    answered = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [machine.env["ANTHROPIC_API_KEY"][-20:]]},
        "projects": {str(installed): {"hasTrustDialogAccepted": True}},
    }
    write(machine.home / ".claude.json", answered)

    def is_reminded():
        return any(REMINDER in request.text for request in fake_api.requests)

    in_terminal(machine, ["claude", "hi"], machine.env, is_reminded)
    assert is_reminded()


@pytest.mark.parametrize("name", NAMES)
def test_the_other_clients_remind_a_person_and_no_script(machine, mini, name):
    machine.use_tool("ps")
    machine.git("init")
    machine.isdlc("init", "--client", name)
    machine.isdlc("session", "start", "Export")
    client = OtherClient(machine, name)

    def work():
        assert isolation.is_cut_off()
        with server.FakeApi(client.driver, client.script()) as fake_api:
            env = machine.env | client.driver.prepare(machine.home, mini, fake_api.url)
            env |= CACHES | fake_api.proxy_variables()

            def is_reminded():
                return any(REMINDER in request.text for request in fake_api.requests)

            in_terminal(machine, [name, *client.driver.arguments("hi")], env, is_reminded)
            calls = len(fake_api.requests)
            interactive = [name, "hi"] if name == "codex" else [name, "-i", "hi"]
            in_terminal(machine, interactive, env, is_reminded)
            return calls, is_reminded()

    assert isolation.run(work) == (1, True)
