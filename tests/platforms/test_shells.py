"""The committed hook commands of a default install, under each shell that a teammate may have."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.machine import ISDLC, write
from tests.support.projects import SETTINGS

PWSH = os.environ["ISDLC_TEST_PWSH"]
POWERSHELL = [PWSH, "-NoProfile", "-NonInteractive", "-Command"]
# Each client's file, its first event, and its key for a Windows command, if it has one.
CLIENTS = {
    "claude": (SETTINGS, "SessionStart", None),
    "codex": (".codex/hooks.json", "SessionStart", "commandWindows"),
    "gemini": (".gemini/settings.json", "BeforeAgent", None),
    "copilot": (".github/hooks/isdlc.json", "sessionStart", "powershell"),
}
PROGRAMS = {name: shutil.which(name) for name in ("dash", "bash", "busybox")}


def command_of(project, client, *, on_windows=False, position=0):
    file, event, windows_key = CLIENTS[client]
    entry = json.loads((project / file).read_text())["hooks"][event][position]
    hook = entry["hooks"][0] if "hooks" in entry else entry
    if on_windows and client == "claude":
        return hook["command"].replace("${CLAUDE_PROJECT_DIR}", "${env:CLAUDE_PROJECT_DIR}")
    return hook.get(windows_key, hook["command"]) if on_windows else hook["command"]


def run_hook(machine, client, *command, env=None):
    """Return a hook's output. Stdin stays open, and Codex starts in a subfolder."""
    project = machine.project
    folder = project / "docs" if client == "codex" else project
    event = {"session_id": client, "sessionId": client, "cwd": str(folder), "source": "startup"}
    env = machine.env | {"CLAUDE_PROJECT_DIR": str(project)} | (env or {})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=folder, env=env, bufsize=0, **pipes) as hook:
        hook.stdin.write(json.dumps(event).encode())
        assert (hook.wait(60), hook.stderr.read()) == (0, b"")
        return hook.stdout.read().decode()


@pytest.fixture
def team(machine, mini):
    machine.isdlc("init", *(f"--client={name}" for name in CLIENTS))
    return mini


@pytest.fixture
def windows(machine, team):
    """A teammate's machine with a fresh home, and with git on PATH but no sh."""
    shutil.rmtree(machine.home / ".local")
    for program in machine.bin.iterdir():
        if program.name != "git":
            program.unlink()
    machine.env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    return machine


@pytest.mark.parametrize("shell", PROGRAMS)
def test_every_client_gets_context_whichever_shell_is_sh(machine, team, shell):
    # Under the name sh, bash is in POSIX mode. Debian's busybox also prefers its own tools.
    sh = machine.home / "sh"
    sh.symlink_to(PROGRAMS[shell])
    for client in CLIENTS:
        command = command_of(team, client).replace("/bin/sh", str(sh))
        assert "Test first." in run_hook(machine, client, sh, "-c", command)
    shutil.rmtree(machine.home / ".local")
    for client in CLIENTS:
        command = command_of(team, client, position=-1).replace("/bin/sh", str(sh))
        assert "docs/isdlc/constitution.md" in run_hook(machine, client, sh, "-c", command)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_gets_context_under_powershell_or_is_told_what_to_read(windows, team, client):
    last = command_of(team, client, on_windows=True, position=-1)
    notice = run_hook(windows, client, *POWERSHELL, last)
    assert "uv tool install" in str(list(map(json.loads, notice.splitlines())))
    assert "docs/isdlc/constitution.md" in notice
    (windows.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    first = command_of(team, client, on_windows=True)
    assert "Test first." in run_hook(windows, client, *POWERSHELL, first)


def test_claudes_hooks_say_nothing_when_copilot_runs_them_under_powershell(windows, team):
    (windows.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    command = json.loads((team / SETTINGS).read_text())["hooks"]["SessionStart"][0]["hooks"][0]
    env = {"COPILOT_PROJECT_DIR": str(team)}
    assert run_hook(windows, "claude", *POWERSHELL, command["command"], env=env) == ""


def test_claude_code_itself_delivers_through_powershell(windows, team, fake_api):
    (windows.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    (windows.bin / "pwsh").symlink_to(PWSH)
    settings = json.loads((team / SETTINGS).read_text())
    for entry in settings["hooks"]["SessionStart"]:
        for hook in entry["hooks"]:
            # This makes the client use PowerShell on Linux too.
            hook |= {"shell": "powershell", "timeout": 60}
    write(team / SETTINGS, settings)
    (team / ".claude/hooks/session-hooks.sh").unlink()
    assert "Test first." in windows.claude("hi")[0].text
