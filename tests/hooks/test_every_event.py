"""Each kind of hook event, once.

The newest Python runs only the quick tests, so these are what show that the hooks work on it.
"""

import json

import pytest

from tests.support import hooks
from tests.support.projects import sections

GOAL = "Ship the export"

pytestmark = [pytest.mark.quick, pytest.mark.posix]


def install(machine, *options):
    machine.use_shell()
    machine.use_tool("node")
    machine.install(*options)
    machine.isdlc("session", "start", GOAL)


def test_claude_code(machine, mini):
    install(machine, "--delivery", "lean")
    typed = hooks.start_and_type(machine, "/isdlc analyze it")
    assert GOAL in typed
    assert set(sections(typed)) == {"CONSTITUTION", "ROUNDTABLE_CONTEXT"}

    invoked = hooks.fire(machine, "PostToolUse", tool_input={"skill": "isdlc", "args": "feature x"})
    assert "code gate" in hooks.context(invoked)
    assert "design gate" in hooks.delegate(machine, "system-designer", "Go.")
    forked = hooks.fire(machine, "SubagentStart", agent_type="system-designer", agent_id="a")
    assert "Shape APIs" in hooks.context(forked)

    assert GOAL in hooks.fire(machine, "PreCompact")[0]
    assert GOAL in hooks.start(machine, "compact")
    assert GOAL in hooks.context(hooks.fire(machine, "Stop", last_assistant_message="ok"))


@pytest.mark.parametrize(
    ("client", "runtime"), [("codex", "sh"), ("gemini", "sh"), ("copilot", "node")]
)
def test_the_other_clients(machine, mini, runtime, client):
    install(machine, "--hook-runtime", runtime, "--client", client)
    _, start, agent_start, stop = hooks.OTHER_CLIENTS[client]
    assert "Test first." in hooks.fire_other(machine, client, start)

    agent = "system-designer"
    call = {"agent_name": agent, "prompt": "Go."}
    fields = {"agent_type": agent, "agentName": agent, "tool_input": call}
    assert "design gate" in hooks.fire_other(machine, client, agent_start, **fields)
    # With no terminal, this would count as a headless run of Gemini CLI.
    machine.isdlc("config", "set", "session.remind", "always")
    assert GOAL in json.loads(hooks.fire_other(machine, client, stop))["reason"]
