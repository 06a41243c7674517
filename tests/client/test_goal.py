"""The goal, as the real client's requests show it."""

import shlex

import pytest

from isdlc_cache.diagnose.claude import agent_call, tool_use
from tests.support.machine import ISDLC, snapshot, wait_until, write
from tests.support.scripts import is_subagent

GOAL = 'Export "CSV" $(now) 🎉\n---\nfor everyone'
REMINDER = "This goal is still open"

pytestmark = pytest.mark.usefixtures("fake_api")


def open_goal(machine):
    machine.isdlc("session", "start", GOAL)
    machine.isdlc("session", "task", "add", "Quote the cells")
    machine.isdlc("session", "note", "Header is written")
    machine.isdlc("session", "note", "--decision", "Dates are ISO")


def test_the_goal_survives_compaction(machine):
    # The other tests here use the sh launcher.
    machine.use_tool("node")
    machine.isdlc("init", "--hook-runtime", "node")
    assert len(machine.claude("no goal yet")) == 1
    open_goal(machine)

    (first,) = machine.claude("hi")
    for text in (GOAL, "Quote the cells", "Header is written", "Dates are ISO"):
        assert text in first.text
    (resumed,) = machine.claude("more", "--continue")
    assert resumed.text.count("# isdlc goal") == 1

    summary = machine.claude("/compact", "--continue")[0]
    assert f"Goal: {GOAL}\n\nOpen tasks (1):\n- Quote the cells" in summary.text
    (after,) = machine.claude("next", "--continue")
    assert after.text.count("# isdlc goal") == 1
    assert GOAL in after.text


def test_a_resume_hears_of_a_changed_or_closed_goal(machine, installed):
    open_goal(machine)
    machine.claude("hi")
    machine.isdlc("session", "task", "add", "A later task")
    text = machine.claude("more", "--continue")[0].text
    assert "A later task" in text.partition("this replaces all earlier text of goal")[2]
    machine.isdlc("session", "close")
    assert "The goal has been closed" in machine.claude("more", "--continue")[0].text


def test_the_goal_and_cache_return_after_clear(machine, installed):
    open_goal(machine)
    text = machine.converse("/clear", "hi")[0].text
    assert (text.count("# isdlc goal"), text.count("Test first.")) == (1, 1)


def test_the_first_request_after_compact_in_one_process_has_the_goal(machine, installed):
    open_goal(machine)
    text = machine.converse("hi", "/compact", "next")[-1].text
    assert (text.count("# isdlc goal"), text.count("# isdlc guide")) == (1, 1)
    assert "Test first." not in text


def test_the_tag_spares_the_reminder(machine, installed, fake_api):
    open_goal(machine)
    machine.isdlc("config", "set", "session.remind", "always")
    fake_api.respond = lambda request: f"<soul-complete>{GOAL}</soul-complete>"
    assert len(machine.claude("hi")) == 1


def test_the_reply_that_set_the_goal_is_spared_and_the_reminder_is_no_error(
    machine, installed, fake_api
):
    start = tool_use("Bash", command=f"{shlex.quote(str(ISDLC))} session start Export")
    fake_api.respond = lambda request: "ok" if request.blocks("tool_result") else [start]
    assert len(machine.claude("set a goal", "--allowedTools", "Bash")) == 2
    assert machine.report("session", "status")["purpose"] == "Export"

    flags = ("--continue", "--verbose", "--output-format", "stream-json")
    shown = machine.run("claude", "-p", "more", *flags).stdout
    assert REMINDER in fake_api.requests[-1].text
    assert "isdlc session close" in fake_api.requests[-1].text
    assert "hook error" not in shown.lower()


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
        return [agent_call(request, "general-purpose", "Work", run_in_background=True)]

    fake_api.respond = respond
    reminded = [request for request in machine.claude("hi") if REMINDER in request.text]
    assert "The subagent's answer" in reminded[0].text


def test_user_scope_serves_every_project_and_never_doubles(machine, project):
    machine.isdlc("init", "--scope", "user")
    (request,) = machine.claude("hi")
    assert "# isdlc" not in request.text
    assert snapshot(project) == {}

    open_goal(machine)
    for _ in ("alone", "beside a project install"):
        (first,) = machine.claude("hi")
        assert first.text.count("# isdlc goal") == 1
        machine.isdlc("init")


def test_the_start_skill_reaches_the_model_with_a_command_that_works(machine, installed):
    text = machine.claude("/start add an export")[0].text
    assert "The user's directive: add an export" in text
    assert "`isdlc-agent session status --json`" in text
    status = machine.run("sh", "-c", "isdlc-agent session status --json")
    assert '"brainstorm"' in status.stdout
