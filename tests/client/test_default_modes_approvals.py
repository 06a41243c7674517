"""A decision is the person's, however the model spells the command.

Gemini CLI and Copilot CLI ask before every such command; `test_default_modes.py` shows that.
"""

import json
import sys

import pytest

from tests.client.test_default_modes import BY_NAME, LAUNCHER, set_up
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
    guarded = [
        *PLAIN,
        *UNUSUAL,
        "isdlc workflow approve",
        "node .claude/hooks/inject-session-cache.cjs cli workflow approve",
        f"sh -c '{BY_NAME} workflow approve'",
        f"{LAUNCHER} context add app.py --for main",
        f"{LAUNCHER} context --json drop app.py",
    ]
    routine = [f"{LAUNCHER} workflow status", f"{LAUNCHER} session note 'Users cancel orders'"]
    others = ["temporal workflow cancel", f"{BY_NAME} stats"]
    steps = converse(machine, "claude", "Go.", lambda _: refused(guarded + others + routine))
    assert asked(steps) == guarded
    assert "csv" in steps[-2].output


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


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_update_adds_the_rules_to_an_older_install_and_uninstall_removes_them(
    machine, project, client
):
    machine.git("init")
    machine.isdlc("init", "--client", client)
    if client == "codex":
        path = project / ".codex/rules/isdlc.rules"
        current = path.read_text()
        path.unlink()
        receipt = json.loads((project / ".isdlc/receipt.json").read_text())
        del receipt["files"][".codex/rules/isdlc.rules"]
        write(project / ".isdlc/receipt.json", receipt)
    else:
        path = project / ".claude/settings.json"
        current, older = path.read_text(), json.loads(path.read_text())
        older["permissions"]["ask"] = older["permissions"]["ask"][:2]
        write(path, older)
    machine.isdlc("update")
    assert path.read_text() == current
    machine.isdlc("uninstall")
    assert not path.exists()
