"""The receipts and permission rules of earlier releases. tests/test_upgrade.py runs real ones."""

import json

import pytest

from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import SETTINGS
from tests.support.releases import ROOT

RECEIPT = ".isdlc/receipt.json"
LAUNCHER = "sh .claude/hooks/session-hooks.sh cli"


@pytest.mark.parametrize(("version", "is_sent"), [(1, True), (2, True), (3, False)])
def test_a_receipt_is_renewed_and_the_same_files_are_sent(machine, project, version, is_sent):
    write(project / "CLAUDE.md", "Our own instructions.")
    write(project / ".cursorrules", "Indent by four.")
    write(project / RECEIPT, (ROOT / f"tests/samples/receipt-{version}.json").read_bytes())
    machine.isdlc("update")
    receipt = json.loads((project / RECEIPT).read_text())
    assert (receipt["version"], receipt["clients"]) == (4, ["claude"])
    assert ("Indent by four." in hooks.start(machine)) == is_sent


def test_one_update_settles_the_rules_while_a_users_command_runs_the_launcher(machine, mini):
    kept = [f"Bash({LAUNCHER} * --replace*)"]
    earlier = [*kept, "Bash(*isdlc* workflow skip*)", "Bash(* cli* config set*)"]
    write(mini / ".claude/commands/ship.md", f"Run `{LAUNCHER} workflow next`.")
    machine.install()
    settings = json.loads((mini / SETTINGS).read_text())
    write(mini / SETTINGS, settings | {"permissions": {"ask": earlier}})
    machine.isdlc("update")
    asked = json.loads((mini / SETTINGS).read_text())["permissions"]["ask"]
    assert [rule for rule in earlier if rule in asked] == earlier[:2]
    assert machine.report("update")["changes"] == []
