"""Another tool's rules stay out of a project that has instructions of its own."""

import pytest

from tests.support.machine import write
from tests.support.projects import markdown
from tests.support.reading import Report, agent

RULE = "Name every function after what it returns, and keep it short."
CURSOR, KIRO = ".cursor/rules/names.mdc", ".kiro/steering/names.md"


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

    def test_a_main_file_keeps_them_from_every_client(self, project):
        write(project / "CLAUDE.md", "Ours.")
        assert Report(project).sent == {}
        assert set(Report(project).suggested) == {CURSOR, KIRO}
        assert Report(project, "codex").sent == {}

    def test_an_agent_that_is_told_to_read_one_gets_it(self, project):
        write(project / "CLAUDE.md", "Ours.")
        agent(project, f"Read `{CURSOR}`.")
        assert Report(project).sent == {"reviewer": [CURSOR]}

    def test_one_that_the_instructions_contain_is_not_even_suggested(self, project):
        write(project / "CLAUDE.md", f"# Ours\n\n{RULE}\n\nMore.")
        report = Report(project)
        assert (report.sent, report.suggested) == ({}, {})
