"""Another tool's rules stay out of a project that has instructions of its own."""

import json

import pytest

from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import markdown
from tests.support.reading import Report, agent

RULE = "Name every function after what it returns, and keep it short."
CURSOR, KIRO = ".cursor/rules/names.mdc", ".kiro/steering/names.md"
RECEIPT = ".isdlc/receipt.json"


@pytest.fixture
def rules(project):
    write(project / CURSOR, markdown(RULE, alwaysApply="true"))
    write(project / KIRO, markdown(RULE, inclusion="always"))
    agent(project, "Review.")


@pytest.mark.usefixtures("rules")
class TestRules:
    def test_with_no_instructions_they_are_sent_once(self, project):
        report = Report(project)
        assert (report.sent, report.suggested) == ({"main": [KIRO], "reviewer": [KIRO]}, {})

    def test_each_client_goes_by_its_own_instructions(self, machine, project):
        write(project / "CLAUDE.md", "Ours.")
        machine.isdlc("init", "--client", "claude", "--client", "codex")
        assert hooks.start(machine) == ""
        assert hooks.delegate(machine, "reviewer", "Go.") == "Go."
        assert set(Report(project).suggested) == {CURSOR, KIRO}
        assert Report(project, "codex").sent == {"main": [KIRO]}
        write(project / "AGENTS.md", "Longer than Codex loads. " * 2_000)
        assert Report(project, "codex").sent == {}

    def test_an_agent_that_is_told_to_read_one_gets_it(self, machine, project):
        write(project / "CLAUDE.md", "Ours.")
        agent(project, f"Read `{CURSOR}`.")
        machine.isdlc("init")
        assert Report(project).sent == {"reviewer": [CURSOR]}

    def test_one_that_the_instructions_contain_is_not_even_suggested(self, project):
        write(project / "CLAUDE.md", f"# Ours\n\n{RULE}\n\nMore.")
        report = Report(project)
        assert (report.sent, report.suggested) == ({}, {})

    @pytest.mark.parametrize("version", [1, 2])
    def test_an_older_install_keeps_them_until_they_are_dropped(self, machine, project, version):
        write(project / "CLAUDE.md", "Ours.")
        machine.isdlc("init")
        receipt = json.loads((project / RECEIPT).read_text()) | {"version": version}
        del receipt["sends_all_rules"]
        write(project / RECEIPT, receipt)
        assert Report(project).sent["main"] == [KIRO]
        machine.isdlc("update")
        assert hooks.start(machine).count(RULE) == 1
        assert {one.path for one in Report(project).explanation.droppable} == {CURSOR, KIRO}
        machine.isdlc("context", "drop", CURSOR, KIRO)
        assert hooks.start(machine) == ""
        assert Report(project).explanation.droppable == []
