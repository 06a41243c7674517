"""In each client's real sandbox, a command cannot write what decides which program a hook runs."""

import shlex

from isdlc_cache.base import launchers
from isdlc_cache.diagnose.claude import tool_use
from tests.support.machine import write
from tests.support.other_clients import OtherClient
from tests.support.scripts import in_turn


def probe(machine, folder, hook_file):
    """Return a command that lists in `writable` which of these files it can open for writing."""
    paths = [
        "README.md",
        f"{folder}/{hook_file}",
        f"{folder}/hooks/session-hooks.sh",
        f"{folder}/hooks/new",
        launchers.path(machine.project),
        str(machine.home / launchers.STATE_FOLDER / "interpreter"),
        launchers.finder(),
        ".git/config",
    ]
    script = f'for path in {shlex.join(paths)}; do (true >>"$path") && echo "$path"; done >writable'
    write(machine.project / "probe.sh", script)
    return "sh probe.sh"


def test_claude_codes_sandbox(machine, mini, fake_api, claude_sandbox):
    machine.git("init")
    machine.isdlc("init")
    command = probe(machine, ".claude", "settings.json")
    fake_api.respond = in_turn([tool_use("Bash", command=command)])
    said = machine.claude("hi", "--allowedTools", "Bash")[-1].blocks("tool_result")
    assert "Read-only file system" in str(said)
    assert (mini / "writable").read_text() == "README.md\n"


def test_codexs_sandbox_also_after_a_start_in_a_subfolder(machine, mini):
    machine.git("init")
    machine.isdlc("init", "--client", "codex")
    codex = OtherClient(machine, "codex")
    command = probe(machine, ".codex", "hooks.json")
    codex.run("hi", codex.script(codex.shell(command)))
    assert (mini / "writable").read_text() == "README.md\n"
    (mini / "docs/.isdlc").mkdir()
    assert "Test first." in codex.run("hi", cwd=mini / "docs")[0].text
