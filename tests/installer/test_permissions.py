"""What the real client lets the model run in its default mode, with nobody there to approve."""

import json

import pytest

from isdlc_cache.livecheck.claude_api import tool_use
from tests.support.machine import write
from tests.support.projects import SETTINGS

LOCAL = ".claude/settings.local.json"
LAUNCHER = ".claude/hooks/session-hooks.sh"
CLI = f"sh {LAUNCHER} cli"
FOR_START = [
    "session status --json --directive 'Export CSV'",
    "session start 'Export CSV'",
    "session task add 'Quote the cells'",
    "session note --decision 'Use commas'",
    "session pause",
    "session resume",
]
ROUTINE = [
    *FOR_START,
    "cache show ROUNDTABLE_CONTEXT",
    "cache brief software-developer --phase 06-implementation",
    "cache status",
    "cache rebuild",
    "skill list --json",
    "discover",
    "discover save project-tests <<'END'\nRun them.\nEND",
    "workflow start fix 'A crash'",
    "workflow status",
    "workflow next",
    "workflow check",
    "workflow advance",
]
NEVER = [
    "session close",
    "session start --replace 'Another'",
    "session start 'Another' '--rep'lace",
    "session note x -C ..",
    "session note x -'C'..",
    "-C .. session note x",
    "session status; sh .claude/hooks/session-hooks.sh cli session close",
    "session note $(rm x)",
    "delegate research x",
    "run create-prd",
    "stage run x -- true",
    "config set cache.budget 9000",
    "skill remove house",
    "workflow approve",
    "workflow skip --reason x",
    "workflow cancel",
    "uninstall",
]


def allowed(machine, fake_api, commands, prompt="hi"):
    """Return the commands that the client ran. For speed, the launcher only reports each call."""
    write(machine.project / LAUNCHER, '[ "$1" = cli ] && echo IT-RAN')
    calls = [tool_use("Bash", command=f"{CLI} {command}") for command in commands]
    fake_api.respond = lambda request: "ok" if request.blocks("tool_result") else calls
    results = machine.claude(prompt, "--permission-mode", "default")[-1].blocks("tool_result")
    ran = {result["tool_use_id"] for result in results if "IT-RAN" in str(result["content"])}
    return [command for command, call in zip(commands, calls, strict=True) if call["id"] in ran]


def test_only_routine_commands_run_in_an_untrusted_workspace(machine, installed, fake_api):
    assert allowed(machine, fake_api, ROUTINE + NEVER) == ROUTINE


def test_only_routine_commands_run_in_a_trusted_clone(machine, installed, fake_api):
    (installed / LOCAL).unlink()
    trusted = {str(installed): {"hasTrustDialogAccepted": True}}
    write(machine.home / ".claude.json", {"projects": trusted})
    assert allowed(machine, fake_api, ROUTINE + NEVER) == ROUTINE


def test_start_brings_its_own_rules_to_an_untrusted_clone(machine, installed, fake_api):
    (installed / LOCAL).unlink()
    assert allowed(machine, fake_api, FOR_START) == []
    assert allowed(machine, fake_api, FOR_START + NEVER, prompt="/start") == FOR_START


@pytest.mark.parametrize("path", [SETTINGS, LOCAL])
def test_the_rules_are_shown_and_leave_without_the_users_own(machine, mini, path):
    own = ["Bash(make:*)", f"Bash({CLI} session close:*)", f"Bash({CLI} cache show:*)"]
    write(mini / path, {"permissions": {"allow": own}})
    assert f"Bash({CLI} cache brief:*)" in machine.isdlc("init", "--dry-run").stdout
    machine.isdlc("init")
    edited = json.loads((mini / path).read_text())
    edited["permissions"]["allow"].append("Bash(ls)")
    write(mini / path, edited)
    machine.isdlc("uninstall")
    assert json.loads((mini / path).read_text()) == {"permissions": {"allow": [*own, "Bash(ls)"]}}


def test_the_rules_follow_the_runtime(machine, installed):
    machine.isdlc("init", "--hook-runtime", "node")
    rules = json.loads((installed / LOCAL).read_text())["permissions"]["allow"]
    assert all(rule.startswith(("Bash(node ", "PowerShell(isdlc-cache ")) for rule in rules)
