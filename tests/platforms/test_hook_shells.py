"""`init` and `doctor` judge the shell in which each client will really run our hooks."""

import json
import os
import re
from types import SimpleNamespace

from isdlc_cache.base import launchers, processes
from isdlc_installer import obstacles, registration
from isdlc_installer.target import Receipt, Target
from tests.support import hooks
from tests.support.machine import ISDLC, WINDOWS, write


def test_git_bash_off_path_serves_claude_code_but_no_other_client(machine, project, monkeypatch):
    monkeypatch.setattr(obstacles, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(processes, "_USUAL_GIT_FOLDERS", [machine.home / "Git"])
    monkeypatch.setenv("PATH", str(machine.home))

    def said(*clients):
        receipt = Receipt(clients=list(clients))
        findings = obstacles.find(registration.bare_setup(Target(project), receipt), receipt)
        return "".join(finding.message for finding in findings)

    assert "hooks of Claude Code, Codex run in PowerShell" in said("claude", "codex")
    write(machine.home / "Git/bin/bash.exe", "")
    assert "hooks of Codex run in PowerShell" in said("claude", "codex")
    assert said("claude") == ""


def test_the_command_for_powershell_answers_and_doctor_agrees(machine, mini):
    said = machine.isdlc("init", "--client", "gemini").stdout
    assert ("run in PowerShell here" in said) == WINDOWS
    machine.env["PATH"] += os.pathsep + str(ISDLC.parent)
    findings = {f["check"]: f["level"] for f in machine.report("doctor")["findings"]}
    assert findings["shell" if WINDOWS else "launcher"] == "ok"
    [command] = hooks.commands(mini, "BeforeAgent", settings=".gemini/settings.json")
    arguments = re.search(r"try \{ isdlc-cache (.*?) \}", command)[1].split()
    program = ISDLC.with_stem("isdlc-cache")
    event = json.dumps({"session_id": "s", "prompt": "hi"})
    assert "Test first." in machine.run(program, *arguments, stdin=event).stdout


def test_a_record_is_kept_where_git_bash_will_look(machine):
    project_path = r"C:\work\app" if WINDOWS else "/c/work/app"
    expected = machine.home / ".local/state/isdlc/projects/c/work/app/.interpreter"
    assert os.path.normpath(launchers.path(project_path)) == str(expected)
