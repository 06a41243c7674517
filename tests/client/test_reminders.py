"""A person is reminded of an open goal, and a script gets its answer from one call."""

import contextlib
import os
import select
import shlex
import subprocess
import sys
import time

import pytest

from isdlc_cache.base import isolation
from isdlc_cache.diagnose import driver
from isdlc_cache.diagnose.drivers import tool_use
from tests.support.machine import wait_until, write
from tests.support.other_clients import CACHES, NAMES, OtherClient
from tests.support.scripts import agent_call, in_turn, is_subagent

REMINDER = "This goal is still open"
_TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


def is_reminded(fake_api):
    return any(REMINDER in request.text for request in fake_api.requests)


def in_terminal(machine, command, env, fake_api):
    """Run a client on a terminal of its own, until it ends or has sent a reminder."""
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    command = [sys.executable, "-c", _TAKE_TERMINAL, *command]
    env = env | {"TERM": "xterm-256color"}
    deadline = time.monotonic() + 100
    with subprocess.Popen(command, cwd=machine.project, env=env, stdin=theirs) as client:
        while client.poll() is None and not is_reminded(fake_api) and time.monotonic() < deadline:
            # Codex waits to hear where the cursor is.
            if select.select([ours], [], [], 0.1)[0] and b"\x1b[6n" in os.read(ours, 65_536):
                os.write(ours, b"\x1b[1;1R")
        with contextlib.suppress(ProcessLookupError):
            os.killpg(client.pid, 9)
    os.close(ours)
    os.close(theirs)


def test_claude_code_reminds_a_person_and_no_script(machine, installed, fake_api):
    machine.isdlc("session", "start", "Export")
    assert machine.run("claude", "-p", "Print a commit message").stdout == "ok\n"
    assert len(fake_api.requests) == 1

    answered = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [machine.env["ANTHROPIC_API_KEY"][-20:]]},
        "projects": {str(installed): {"hasTrustDialogAccepted": True}},
    }
    write(machine.home / ".claude.json", answered)
    in_terminal(machine, ["claude", "hi"], machine.env, fake_api)
    assert is_reminded(fake_api)


@pytest.mark.parametrize("name", NAMES)
def test_the_other_clients_remind_a_person_and_no_script(machine, mini, name):
    machine.use_tool("ps")
    machine.git("init")
    machine.install("--client", name)
    machine.isdlc("session", "start", "Export")
    client = OtherClient(machine, name)

    def work():
        assert isolation.is_cut_off()
        with driver.FakeApi(client.driver, client.script()) as fake_api:
            env = machine.env | client.driver.prepare(machine.home, mini, fake_api.url)
            env |= CACHES | fake_api.proxy_variables()
            in_terminal(machine, [name, *client.driver.arguments("hi")], env, fake_api)
            calls = len(fake_api.requests)
            interactive = [name, "hi"] if name == "codex" else [name, "-i", "hi"]
            in_terminal(machine, interactive, env, fake_api)
            return calls, is_reminded(fake_api)

    assert isolation.run(work) == (1, True)


def test_the_reply_that_sets_the_goal_or_claims_it_is_spared_and_a_reminder_is_no_error(
    machine, installed, fake_api
):
    machine.isdlc("config", "set", "session.remind", "always")
    start = [tool_use("Bash", command="isdlc-agent session start Export")]
    fake_api.respond = in_turn(start, "ok", "ok", "ok", "<soul-complete>Export</soul-complete>")
    first, _ = machine.claude("/start add an export")
    assert "add an export" in first.text
    assert "`isdlc-agent session status --json`" in first.text
    assert machine.report("session", "status")["purpose"] == "Export"

    flags = ("--continue", "--verbose", "--output-format", "stream-json")
    assert "hook error" not in machine.run("claude", "-p", "more", *flags).stdout.lower()
    assert "session close" in fake_api.requests[-1].text.partition(REMINDER)[2]
    assert len(machine.claude("finish", "--continue")) == 1


def test_a_parent_is_reminded_only_once_its_subagent_is_done(machine, installed, fake_api):
    machine.isdlc("session", "start", "Export")
    machine.isdlc("config", "set", "session.remind", "always")
    stops = machine.home / "stops"
    count = {"type": "command", "command": f"echo >> {shlex.quote(str(stops))}"}
    write(machine.home / ".claude/settings.json", {"hooks": {"Stop": [{"hooks": [count]}]}})

    def respond(request):
        if is_subagent(request):
            wait_until(stops.exists)
            return "The subagent's answer"
        if request.blocks("tool_result"):
            return "ok"
        return [agent_call("general-purpose", "Work", run_in_background=True)]

    fake_api.respond = respond
    reminded = [request for request in machine.claude("hi") if REMINDER in request.text]
    assert "The subagent's answer" in reminded[0].text
