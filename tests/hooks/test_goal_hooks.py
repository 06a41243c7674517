import json

import pytest

from isdlc_cache.base.text import units
from tests.support import hooks
from tests.support.machine import write

GOAL = "Ship the  export"
TAG = "<soul-complete>Ship\nthe export </soul-complete>"


@pytest.fixture(autouse=True)
def _goal(machine, installed):
    machine.isdlc("session", "start", GOAL)


def reminds(machine, session="one", **fields):
    fields = {"last_assistant_message": "ok"} | fields
    given = {key: value for key, value in fields.items() if value is not None}
    return bool(hooks.fire(machine, "Stop", session=session, **given))


def test_one_reminder_a_conversation_even_without_the_clients_flag(machine):
    assert not reminds(machine, stop_hook_active=True)
    assert [reminds(machine, name) for name in ("one", "two", "one")] == [True, True, False]


def test_the_reminder_outlasts_background_work_and_is_sent_as_context(machine):
    assert not reminds(machine, background_tasks=[{"id": "a"}])
    (output,) = hooks.fire(machine, "Stop", session="one", background_tasks=[])
    assert list(json.loads(output)) == ["hookSpecificOutput"]
    assert GOAL in hooks.context([output])


@pytest.mark.parametrize(("remind", "expected"), [("always", True), ("never", False)])
def test_the_remind_setting(machine, remind, expected):
    machine.isdlc("config", "set", "session.remind", remind)
    assert [reminds(machine), reminds(machine)] == [expected, expected]
    assert not reminds(machine, stop_hook_active=True)


def test_the_tag_ends_reminders_but_does_not_close(machine):
    assert reminds(machine, last_assistant_message="<soul-complete>Other</soul-complete>")
    assert not reminds(machine, last_assistant_message=f"Done. {TAG}", stop_hook_active=True)
    assert not reminds(machine, "two")
    status = machine.report("session", "status")
    assert (status["purpose"], status["reminder"]) == (GOAL, "ended")
    machine.isdlc("session", "resume")
    assert reminds(machine, "two")


def test_pause_and_the_two_hook_commands(machine, project):
    machine.isdlc("session", "pause")
    assert not reminds(machine)
    assert "paused this goal" in hooks.start(machine)
    machine.isdlc("hook-activate", "--soul-purpose", "Another")
    assert "Another" in hooks.fire(machine, "Stop")[0]
    machine.isdlc("hook-deactivate")
    assert not (project / ".claude/session-lifecycle.local.md").exists()
    assert not reminds(machine)


def test_a_goal_closed_by_a_teammate_is_not_reminded_of(machine, project):
    write(project / "session-context/CLAUDE-soul-purpose.md", "(No active soul purpose)\n")
    assert not reminds(machine)
    assert "isdlc goal" not in hooks.start(machine)


def test_a_huge_goal_fits_the_cap_and_the_users_line_is_short(machine, project):
    write(project / "session-context/CLAUDE-soul-purpose.md", "😀 line\n" * 9_000)
    sections = "".join(f"## [SYNC] {n}\n- [ ] {'😀' * 900}\n- [x] {'y' * 900}\n" for n in range(99))
    write(project / "session-context/CLAUDE-activeContext.md", sections)
    write(project / "session-context/CLAUDE-decisions.md", sections)
    outputs = hooks.fire(machine, "SessionStart", source="compact")
    (output,) = (one for one in outputs if "[isdlc goal" in one)
    notice, text = json.loads(output)["systemMessage"], hooks.context([output])
    assert len(notice) < 500
    assert "\n" not in notice
    assert 6_000 < units(text) <= 10_000
    assert "# isdlc guide" in hooks.context(outputs)
    assert units(hooks.fire(machine, "PreCompact")[0]) <= 10_000


def test_a_damaged_goal_does_not_stop_the_guide(machine, project):
    write(project / "session-context/CLAUDE-soul-purpose.md", b"\0\1\2")
    assert "# isdlc guide" in hooks.start(machine, "compact")
    assert hooks.fire(machine, "PreCompact") == hooks.fire(machine, "Stop") == []
    assert "CLAUDE-soul-purpose.md" in (project / ".isdlc/local/hooks.log").read_text()


@pytest.mark.parametrize(
    "env", [{"CLAUDE_CODE_SESSION_ATTENDED": "0"}, {"CLAUDE_CODE_ENTRYPOINT": "sdk-py"}]
)
def test_a_headless_run_is_reminded_only_of_a_goal_that_it_set(machine, env):
    assert not reminds(machine, env=env)
    assert reminds(machine)
    in_two = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "two"}
    machine.isdlc("session", "start", "--replace", "Next", env=in_two)
    assert [reminds(machine, name, env=env) for name in ("two", "one", "two")] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("remind", ["once", "always"])
def test_the_reminder_waits_until_the_workflow_is_over(machine, project, remind):
    machine.isdlc("config", "set", "session.remind", remind)
    write(project / ".isdlc/state.json", {"active_workflow": {"current_phase": "04-design"}})
    assert not reminds(machine)
    write(project / ".isdlc/state.json", {"active_workflow": None})
    assert reminds(machine)


def test_the_reminder_is_of_the_worktree_that_the_work_moved_to(machine, project):
    machine.commit("README.md", "# App")
    tree = project / ".claude/worktrees/side"
    machine.git("worktree", "add", tree)
    machine.isdlc("session", "start", "The side goal", cwd=tree)
    assert "The side goal" in hooks.fire(machine, "Stop", cwd=str(tree))[0]
