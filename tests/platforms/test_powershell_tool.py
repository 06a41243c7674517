"""Claude Code's PowerShell tool has the same permissions as its Bash tool."""

import os

from tests.support.attended import Step, converse, set_up
from tests.support.machine import write

POWERSHELL = os.environ["ISDLC_TEST_PWSH"]


def test_routine_commands_run_and_decisions_are_asked_for_in_auto_mode(machine):
    set_up(machine, "claude")
    (machine.bin / "pwsh").symlink_to(POWERSHELL)
    machine.env |= {"CLAUDE_CODE_USE_POWERSHELL_TOOL": "1", "POWERSHELL_TELEMETRY_OPTOUT": "1"}
    write(machine.home / ".claude/settings.json", {"permissions": {"defaultMode": "auto"}})

    def model(first_request):
        cli = "isdlc-cache"
        for command in (
            "isdlc-agent workflow start quick 'Add CSV export' --name csv",
            f"{cli} session start --replace 'Another'",
            f"{cli} workflow cancel",
            f"{cli} context drop app.py",
            f"& '{machine.bin / cli}' workflow approve",
            f"'A summary.' | {cli} session close --body-file -",
        ):
            yield Step(command, tool="PowerShell", answer=False)

    started, *decisions = converse(machine, "claude", "/isdlc quick Add CSV export", model)
    assert not started.asked
    assert "`isdlc-agent workflow advance`" in started.output
    assert [step.asked for step in decisions] == [True] * 5
