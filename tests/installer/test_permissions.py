"""What the real client lets the model run in its default mode, with nobody there to approve."""

import json
import shlex
import sys

import pytest

from isdlc_cache.cli.main import main
from isdlc_cache.diagnose.drivers import tool_use
from tests.support.machine import AGENT, snapshot, write
from tests.support.projects import SETTINGS

LOCAL = ".claude/settings.local.json"
CLI = "isdlc-agent"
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
    "delegate research x",
    "run create-prd",
    "stage run x -- true",
    "config set cache.budget 9000",
    "skill remove house",
    "workflow approve",
    "workflow skip --reason x",
    "workflow cancel",
    "workflow submit",
    "context add README.md --for main",
    "context --live",
    "hook-deactivate",
    "uninstall",
]


def allowed(machine, fake_api, commands, prompt="hi", **options):
    """Return the commands that the client ran. For speed, a stand-in only reports each call."""
    (machine.bin / CLI).unlink()
    write(machine.bin / CLI, "#!/bin/sh\necho IT-RAN").chmod(0o755)
    calls = [tool_use("Bash", command=command) for command in commands]
    fake_api.respond = lambda request: "ok" if request.blocks("tool_result") else calls
    # Our hooks would put the real program first on PATH.
    options["env"] = {"ISDLC_HOOKS": "off"}
    requests = machine.claude(prompt, "--permission-mode", "default", **options)
    results = requests[-1].blocks("tool_result")
    ran = {result["tool_use_id"] for result in results if "IT-RAN" in str(result["content"])}
    return [command for command, call in zip(commands, calls, strict=True) if call["id"] in ran]


def spelt(commands, program=CLI):
    return [f"{program} {command}" for command in commands]


def test_the_models_program_refuses_all_but_routine_commands(
    machine, installed, monkeypatch, capsys
):
    machine.run(AGENT, "session", "start", "Export CSV")
    before = snapshot(installed)
    assert machine.run(AGENT, "hook", "stop", status=None).returncode in (1, 2)
    monkeypatch.setattr(sys, "argv", [CLI])
    for command in NEVER:
        assert main(shlex.split(command)) in (1, 2)
        assert "`isdlc-cache " in capsys.readouterr().err
    assert snapshot(installed) == before
    assert "Test first." in machine.run(AGENT, "cache", "show", cwd=installed / "docs").stdout


def test_only_that_program_runs_in_an_untrusted_subfolder(machine, installed, fake_api):
    machine.git("init")
    others = [*spelt(NEVER[:2], "isdlc"), f"{CLI} session status; isdlc session close"]
    ran = allowed(machine, fake_api, spelt(ROUTINE) + others, cwd=installed / "docs")
    assert ran == spelt(ROUTINE)


def test_it_runs_in_a_trusted_clone(machine, installed, fake_api):
    (installed / LOCAL).unlink()
    trusted = {str(installed): {"hasTrustDialogAccepted": True}}
    write(machine.home / ".claude.json", {"projects": trusted})
    assert allowed(machine, fake_api, spelt(ROUTINE)) == spelt(ROUTINE)


def test_start_brings_its_own_rules_to_an_untrusted_clone(machine, installed, fake_api):
    (installed / LOCAL).unlink()
    assert allowed(machine, fake_api, spelt(FOR_START)) == []
    assert allowed(machine, fake_api, spelt(FOR_START), prompt="/start") == spelt(FOR_START)


def test_our_rules_do_not_override_what_the_user_allows(machine, installed, fake_api):
    write(machine.home / SETTINGS, {"permissions": {"allow": ["Bash"]}})
    commands = [
        'git commit -m "Add client config settings"',
        'git commit -m "Add isdlc config settings"',
        "isdlc workflow status",
        "isdlc context --json",
        "sh .claude/hooks/session-hooks.sh cli stage run x -- true",
    ]
    commands = [f"{command}; echo IT-RAN" for command in commands]
    decision = "isdlc config set cache.budget 9000; echo IT-RAN"
    assert allowed(machine, fake_api, [*commands, decision]) == commands


@pytest.mark.parametrize("path", [SETTINGS, LOCAL])
def test_the_rules_are_shown_and_leave_without_the_users_own(machine, mini, path):
    own = ["Bash(make:*)", f"Bash({CLI} *)"]
    write(mini / path, {"permissions": {"allow": own}})
    assert f"PowerShell({CLI} *)" in machine.isdlc("init", "--dry-run").stdout
    machine.isdlc("init")
    edited = json.loads((mini / path).read_text())
    edited["permissions"]["allow"].append("Bash(ls)")
    write(mini / path, edited)
    machine.isdlc("uninstall")
    assert json.loads((mini / path).read_text()) == {"permissions": {"allow": [*own, "Bash(ls)"]}}


def test_an_install_with_nothing_to_send_is_small(machine, project):
    machine.commit("CLAUDE.md", "Our own instructions.")
    machine.isdlc("init", "--no-starter")
    added = machine.git("ls-files", "--others", "--exclude-standard").splitlines()
    assert len(added) <= 10
    assert sum((project / path).read_text().count("\n") for path in added) <= 350
    for path in (SETTINGS, LOCAL):
        rules = json.loads((project / path).read_text())["permissions"]
        assert len(rules["allow"] + rules["ask"]) <= 24
