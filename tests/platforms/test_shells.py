"""The committed hook commands of a default install, under each shell that a teammate may have."""

import json
import os
import shutil

import pytest

POWERSHELL = [os.environ["ISDLC_TEST_PWSH"], "-NoProfile", "-NonInteractive", "-Command"]
# Each client's file, its first event, and its key for a Windows command, if it has one.
CLIENTS = {
    "claude": (".claude/settings.json", "SessionStart", None),
    "codex": (".codex/hooks.json", "SessionStart", "commandWindows"),
    "gemini": (".gemini/settings.json", "BeforeAgent", None),
    "copilot": (".github/hooks/isdlc.json", "sessionStart", "powershell"),
}
PROGRAMS = {name: shutil.which(name) for name in ("dash", "bash", "busybox")}


def first_command(project, client, on_windows=False):
    file, event, windows_key = CLIENTS[client]
    entry = json.loads((project / file).read_text())["hooks"][event][0]
    hook = entry["hooks"][0] if "hooks" in entry else entry
    if on_windows and client == "claude":
        return hook["command"].replace("${CLAUDE_PROJECT_DIR}", "${env:CLAUDE_PROJECT_DIR}")
    return hook.get(windows_key, hook["command"]) if on_windows else hook["command"]


def run_hook(machine, client, *command):
    project = str(machine.project)
    event = {"session_id": "one", "sessionId": "one", "cwd": project, "source": "startup"}
    env = {"CLAUDE_PROJECT_DIR": project} if client == "claude" else {}
    return machine.run(*command, env=env, stdin=json.dumps(event), status=None)


@pytest.mark.parametrize("shell", PROGRAMS)
def test_every_client_gets_context_whichever_shell_is_sh(machine, mini, shell):
    machine.isdlc("init", *(f"--client={name}" for name in CLIENTS))
    # Under the name sh, bash is in POSIX mode. Busybox also brings its own tools.
    for name in ("sh", "cat", "grep", "sed", "mkfifo", "rm") if shell == "busybox" else ("sh",):
        (machine.bin / name).unlink()
        (machine.bin / name).symlink_to(PROGRAMS[shell])
    for client in CLIENTS:
        result = run_hook(machine, client, "sh", "-c", first_command(mini, client))
        assert (result.returncode, result.stderr) == (0, "")
        assert "Test first." in result.stdout


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.xfail(reason="the commands need sh", strict=True, raises=AssertionError)
def test_a_client_gets_context_under_powershell_without_sh(machine, mini, client):
    machine.isdlc("init", "--client", client)
    for program in machine.bin.iterdir():
        if program.name != "git":
            program.unlink()
    machine.env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    result = run_hook(machine, client, *POWERSHELL, first_command(mini, client, on_windows=True))
    assert (result.returncode, result.stderr) == (0, "")
    assert "Test first." in result.stdout
