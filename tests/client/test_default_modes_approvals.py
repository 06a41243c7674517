"""A decision is the person's, however the model spells the command."""

import re
import sys

import pytest

from tests.client.test_default_modes import AGENT, BY_NAME, LAUNCHER, set_up
from tests.support import other_clients
from tests.support.attended import Step, converse
from tests.support.machine import ISDLC, snapshot, write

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


@pytest.mark.parametrize(
    ("name", "allowance"),
    [
        ("gemini", f"--allowed-tools=run_shell_command({AGENT})"),
        ("copilot", f"--allow-tool=shell({AGENT})"),
    ],
)
def test_allowing_the_models_program_allows_no_decision(machine, monkeypatch, name, allowance):
    start(machine, name)
    monkeypatch.setitem(other_clients.OPTIONS, name, [allowance])
    client = other_clients.OtherClient(machine, name)
    commands = [f"{AGENT} session start Allowed", f"{AGENT} workflow cancel", PLAIN[2]]
    client.run("Go.", client.script(*map(client.shell, commands)))
    assert "Allowed" in machine.isdlc("session", "status").stdout
    assert machine.report("workflow", "status")["workflow"]
