"""Each client as people run it: its default mode and sandbox, and only the folder trusted."""

import json
import re

import pytest

from isdlc_cache.diagnose.driver import Turn
from tests.support import hooks
from tests.support.attended import Step, converse
from tests.support.machine import ISDLC, write
from tests.support.other_clients import OtherClient
from tests.support.workflows import commit

LAUNCHER = "sh .claude/hooks/session-hooks.sh cli"
AGENT = "isdlc-agent"
BY_NAME = "isdlc-cache"
REQUEST = "quick Add CSV export"


def set_up(machine, client, *, is_on_path=True):
    """Commit an install whose tests want an `export.py`."""
    machine.git("init")
    write(machine.project / "app.py", "print('app')\n")
    machine.isdlc("init", "--client", client, "--no-starter")
    machine.isdlc("config", "set", "workflow.test_command", "grep csv export.py")
    commit(machine)
    if is_on_path:
        (machine.bin / BY_NAME).symlink_to(ISDLC.with_name(BY_NAME))
    else:
        (machine.bin / AGENT).unlink()


def run(command, **options):
    step = Step(command, **options)
    yield step
    return step.output


def run_anywhere(command):
    """Run a command, and again outside the sandbox if its output says how."""
    output = yield from run(command)
    if "require_escalated" in output:
        output = yield from run(command, escalates=True)
    return output


def named(text, words):
    """Find a command in our text, spelt as the text spells it."""
    return re.search(rf"`([^`\n]+ {words})[^`]*`", text)[1]


def quick_workflow(*, commits_outside=False):
    """Take a workflow to its end, with each command as the output before it spells it."""
    started = yield from run_anywhere(f"{AGENT} workflow start quick 'Add CSV export' --name csv")
    yield from run("echo '# csv' > export.py")
    passed = yield from run(named(started, "workflow advance"))
    yield from run("git add export.py && git commit --quiet -m Export", escalates=commits_outside)
    yield from run_anywhere(re.search(r"(?ms)^[^\n]+ workflow submit .*^END_OF_BODY", passed)[0])


def assert_submitted(machine, steps):
    """The gates were judged, and only the lack of a remote stopped the request."""
    assert "no remote" in steps[-1].output, steps
    assert "uncommitted" not in steps[-1].output
    assert "unmet" not in steps[-1].output
    assert machine.git("branch", "--show-current") == "quick/csv"
    assert machine.git("status", "--short") == ""
    machine.isdlc("workflow", "check", "csv")


def test_claude_code_discovers_and_finishes_a_workflow_in_its_sandbox(
    machine, project, claude_sandbox
):
    set_up(machine, "claude")

    def model(first_request):
        assert "Read-only" in (yield from run("echo x > ~/file"))
        yield from run(f"{AGENT} discover")
        yield from run(f"{AGENT} discover save project-layout --text 'Routes are in app.py.'")
        assert "Routes are in" in (yield from run(f"{AGENT} cache show EXTERNAL_SKILLS"))
        yield from run("git add .isdlc docs && git commit --quiet -m Discover")
        yield from run(f"{AGENT} workflow advance", escalates=True, answer=False)
        yield from quick_workflow()

    steps = converse(machine, "claude", f"/isdlc {REQUEST}", model)
    assert_submitted(machine, steps)
    leaves_sandbox, closes = (step for step in steps if step.asked and "isdlc-" in step.command)
    assert leaves_sandbox.escalates
    assert closes is steps[-1]


def test_codex_finishes_a_workflow_by_asking_to_leave_its_sandbox(machine, project):
    set_up(machine, "codex")

    def model(first_request):
        yield from quick_workflow(commits_outside=True)

    steps = converse(machine, "codex", f"$isdlc {REQUEST}", model)
    assert_submitted(machine, steps)
    outside = [step for step in steps if step.escalates]
    assert len(outside) == 3
    assert all(step.asked for step in outside)
    # The sandbox can rewrite Claude Code's launcher.
    assert not any(".claude/" in step.command for step in steps)


@pytest.mark.parametrize("client", ["gemini", "copilot"])
def test_a_client_that_asks_for_every_command_finishes_a_workflow(machine, project, client):
    set_up(machine, client)

    def model(first_request):
        yield from quick_workflow()
        # Last, because a refusal ends Copilot CLI's turn.
        yield from run(f"{BY_NAME} config set workflow.test_command true", answer=False)

    steps = converse(machine, client, f"Use the isdlc skill: {REQUEST}", model)
    assert_submitted(machine, steps[:-1])
    assert all(step.asked for step in steps if BY_NAME in step.command)
    assert "grep csv" in machine.isdlc("config", "get", "workflow.test_command").stdout


def test_gemini_runs_the_commands_that_we_print_when_headless(machine, project):
    set_up(machine, "gemini")
    write(project / "docs/isdlc/constitution.md", "A rule.\n" * 5_000 + "The last rule.\n")
    gemini = OtherClient(machine, "gemini")
    commands = iter([f"{AGENT} cache show CONSTITUTION --page 1", ""])

    def model(request):
        command = next(commands, None)
        if command is None:
            return Turn("Done.")
        last = json.dumps(request.body["contents"][-1])
        return gemini.shell(command or named(last, "cache show CONSTITUTION --page 2"))

    assert "The last rule." in json.dumps(gemini.run("Go.", model)[-1].body["contents"][-1])


def test_the_user_and_the_model_are_told_when_the_programs_are_not_on_path(machine, project):
    set_up(machine, "gemini", is_on_path=False)
    assert "commands" in [f["check"] for f in machine.report("doctor")["findings"]]
    assert str(ISDLC.parent) in hooks.fire_other(machine, "gemini", "BeforeAgent")
