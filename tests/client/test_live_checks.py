"""`doctor --live` runs the client in a copy, while our hooks work in the real project."""

from tests.support.machine import write
from tests.support.other_clients import OtherClient


def test_a_file_that_a_hook_sends_at_the_start_is_seen_to_arrive(machine, project):
    machine.git("init")
    OtherClient(machine, "codex")
    write(project / "AGENTS.md", "The rules of the whole project.\n\n@docs/more.md\n")
    write(project / "docs/more.md", "Codex does not follow an import.\n")
    write(project / "pay/AGENTS.md", "Count money in whole cents.\n")
    machine.isdlc("init", "--client", "codex")

    def verdicts():
        findings = machine.report("doctor", "--live", status=None)["findings"]
        return {one["level"] for one in findings if one["check"] == "live"}

    assert verdicts() == {"ok"}
    write(project / ".codex/hooks.json", {"hooks": {}})
    assert "error" in verdicts()


def test_a_start_in_a_subfolder_tries_that_folders_own_file(machine, project, fake_api):
    machine.git("init")
    write(project / "CLAUDE.md", "The rules of the whole project.\n")
    write(project / "pay/AGENTS.md", "Count money in whole cents.\n")
    machine.isdlc("init")
    rows = machine.report("-C", "pay", "context", "--live", "--client", "claude")["instructions"]
    assert {row["file"]: row["measured"] for row in rows}["pay/AGENTS.md"] == "touch"
