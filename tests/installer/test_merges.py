"""Two branches that change the install can be merged by taking either side."""

from tests.support.machine import write
from tests.support.projects import CONSTITUTION, SETTINGS

RECEIPT = ".isdlc/receipt.json"


def merge_two_branches(machine, *changes):
    machine.git("init")
    for name, change in zip(("main", "one", "two"), (lambda: None, *changes), strict=True):
        if name != "main":
            machine.git("checkout", "-b", name, "main")
        change()
        machine.git("add", "-A")
        machine.git("commit", "-m", name)
    machine.git("merge", "one", status=1)
    return machine.git("diff", "--name-only", "--diff-filter=U").split("\n")


def test_neither_branchs_client_is_lost(machine, installed):
    conflicts = merge_two_branches(
        machine,
        lambda: machine.isdlc("init", "--client", "codex"),
        lambda: machine.isdlc("init", "--client", "gemini"),
    )
    assert RECEIPT in conflicts
    assert "Take either side" in machine.isdlc("update", status=1).stderr
    machine.git("checkout", "--ours", *conflicts)
    assert "The receipt does not list" in machine.isdlc("doctor", status=None).stdout
    machine.isdlc("update")
    assert machine.report("update")["changes"] == []
    machine.isdlc("uninstall")
    assert not (installed / ".codex/hooks.json").exists()
    assert not (installed / ".gemini/settings.json").exists()


def test_the_number_of_hooks_is_repaired(machine, installed):
    def grow(path, lines):
        write(installed / path, "A rule of some length.\n" * lines)
        machine.isdlc("update")

    conflicts = merge_two_branches(
        machine,
        lambda: grow(CONSTITUTION, 1_000),
        lambda: grow(".claude/agents/persona-business-analyst.md", 2_500),
    )
    assert conflicts == [SETTINGS]
    assert "Take either side" in machine.isdlc("update", status=1).stderr
    assert "Take either side" in machine.isdlc("doctor", status=1).stdout
    machine.git("checkout", "--theirs", SETTINGS)
    machine.isdlc("update")
    assert {f["level"] for f in machine.report("doctor")["findings"] if f["check"] != "client"} == {
        "ok"
    }
