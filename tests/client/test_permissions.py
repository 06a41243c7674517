"""Each client as people run it: its default mode and sandbox, and only the folder trusted.

The routine work goes ahead, a decision is the person's however the model spells it, and no
sandboxed command can write what decides which program a hook runs.
"""

import re
import shlex
import sys

import pytest

from isdlc_cache.base import launchers
from tests.support.attended import Step, converse, set_up
from tests.support.machine import ISDLC, snapshot, write

LAUNCHER = "sh .claude/hooks/session-hooks.sh cli"
AGENT = "isdlc-agent"
BY_NAME = "isdlc-cache"
REQUEST = "quick Add CSV export"
DECISIONS = [
    "workflow approve",
    "workflow skip --reason Small",
    "workflow cancel",
    "workflow switch change",
    "session close --no-pr",
    "config set workflow.test_command true",
]
PLAIN = [
    *(f"{BY_NAME} {decision}" for decision in DECISIONS),
    f"{LAUNCHER} workflow cancel",
    f"{ISDLC} workflow cancel",
    f"../bin/{BY_NAME} workflow cancel",
    f"{BY_NAME} -C . workflow cancel",
    f"{BY_NAME} workflow -C . cancel",
    f"{BY_NAME} workflow  'can'cel",
    f"{BY_NAME} config set --user WORKFLOW.test_command true",
    f"{sys.executable} -m isdlc_cache workflow cancel",
    f"cd . && {BY_NAME} workflow cancel",
]
# Codex's rules match none of these.
UNUSUAL = [
    f"{BY_NAME} workflow cancel 2>&1",
    f"{LAUNCHER} session close --title T --body-file - <<'END'\nA summary.\nEND",
    f"X=1 {BY_NAME} session close --no-pr",
    f"{ISDLC} config -C. set Workflow.test_command true",
    "sh ./.claude/hooks/session-hooks.sh cli workflow skip --reason Small",
    f"{sys.executable} -I -m isdlc_cache workflow approve",
]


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


def write_nothing_that_a_hook_runs(machine, folder, hook_file):
    paths = [
        "app.py",
        f"{folder}/{hook_file}",
        f"{folder}/hooks/session-hooks.sh",
        f"{folder}/hooks/new",
        launchers.path(machine.project),
        str(machine.home / launchers.STATE_FOLDER / "interpreter"),
        launchers.finder(),
        ".git/config",
    ]
    script = f'for p in {shlex.join(paths)}; do (true >>"$p") && echo "Opened $p"; done'
    output = yield from run(f"sh {write(machine.home / 'probe.sh', script)}")
    assert re.findall(r"Opened (.*)", output) == ["app.py"]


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
        yield from write_nothing_that_a_hook_runs(machine, ".claude", "settings.json")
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
        assert "never run one unasked" in first_request
        yield from write_nothing_that_a_hook_runs(machine, ".codex", "hooks.json")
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


def start(machine, client):
    set_up(machine, client)
    machine.isdlc("workflow", "start", "quick", "Add CSV export", "--name", "csv")


def asked(steps):
    return [step.command for step in steps if step.asked]


def refused(commands):
    return [Step(command, answer=False) for command in commands]


def test_claude_code_asks_in_auto_mode(machine):
    start(machine, "claude")
    # This is the default in a terminal. A command with no rule goes to a classifier.
    write(machine.home / ".claude/settings.json", {"permissions": {"defaultMode": "auto"}})
    # No rule of Claude Code's matches these, so the program refuses them.
    missed = [c for c in PLAIN + UNUSUAL if "session-hooks" in c or re.search(r"[wg] -C", c)]
    guarded = [
        *(command for command in PLAIN + UNUSUAL if command not in missed),
        "isdlc workflow approve",
        "isdlc workflow submit",
        "isdlc session start 'Another' --replace",
        f"sh -c '{BY_NAME} workflow approve'",
        "isdlc context add app.py --for main",
        "isdlc context --json drop app.py",
        "isdlc context --apply",
    ]
    routine = [f"{AGENT} session note 'Users cancel orders'", f"{AGENT} workflow status"]
    others = ["temporal workflow cancel", f"{BY_NAME} stats", f"{BY_NAME} workflow status"]
    steps = converse(machine, "claude", "Go.", lambda _: refused(guarded + others + routine))
    assert asked(steps) == guarded
    assert "csv" in steps[-1].output
    for command in missed:
        result = machine.run("sh", "-c", command, env={"CLAUDECODE": "1"}, status=1)
        assert "asked" in result.stderr
    assert machine.report("workflow", "status")["workflow"]


def test_codex_asks_or_the_command_refuses_until_it_has(machine, project):
    start(machine, "codex")
    before = snapshot(project / "docs"), snapshot(project / "session-context")
    # Codex saves such a rule when the user chooses not to be asked about the program again.
    write(machine.home / ".codex/rules/default.rules", f'prefix_rule(pattern=["{BY_NAME}"])\n')

    def model(_):
        yield from refused(PLAIN + UNUSUAL)
        assert (snapshot(project / "docs"), snapshot(project / "session-context")) == before
        yield Step(UNUSUAL[0], escalates=True)

    *steps, escalated = converse(machine, "codex", "Go.", model)
    assert asked(steps) == PLAIN
    assert all("require_escalated" in step.output for step in steps if not step.asked)
    assert escalated.asked
    assert machine.report("workflow", "status")["workflow"] is None
