"""What a new install has, and what `update` brings to an older one."""

import json

import pytest

from isdlc_cache.base import frontmatter
from isdlc_installer.target import fingerprint
from tests.support.machine import write
from tests.support.projects import CACHE, CONSTITUTION
from tests.support.workflows import STATE, workflow

PERSONAS = ("business-analyst", "solutions-architect", "system-designer")


@pytest.fixture
def starter(machine, project):
    machine.git("init")
    machine.isdlc("init")
    return project


def test_a_new_install(machine, starter):
    assert list(starter.glob(".claude/agents/persona-*")) == []
    assert "### Persona: Business Analyst" in (starter / CACHE).read_text()
    assert machine.git("check-ignore", STATE) == STATE
    fields = frontmatter.split((starter / ".claude/commands/isdlc.md").read_text())[0]
    assert fields["allowed-tools"] == ["Bash(isdlc-agent *)", "PowerShell(isdlc-agent *)"]


def test_isdlcs_own_state_is_not_hidden_from_git(installed):
    assert "state.json" not in (installed / ".isdlc/.gitignore").read_text()


def test_update_moves_only_the_personas_that_were_left_alone(machine, starter):
    receipt = json.loads((starter / ".isdlc/receipt.json").read_text())
    for name in PERSONAS:
        (starter / f".isdlc/personas/{name}.md").unlink()
        del receipt["files"][f".isdlc/personas/{name}.md"]
        receipt["files"][f".claude/agents/persona-{name}.md"] = fingerprint(b"As it came.")
    write(starter / ".isdlc/receipt.json", receipt)
    write(starter / ".claude/agents/persona-business-analyst.md", "As it came.")
    edited = write(starter / ".claude/agents/persona-system-designer.md", "My own designer.")
    for _ in range(2):
        machine.isdlc("update")
        assert [path.name for path in starter.glob(".isdlc/personas/*")] == ["business-analyst.md"]
        assert list(starter.glob(".claude/agents/persona-*")) == [edited]
    assert "My own designer." in (starter / CACHE).read_text()


@pytest.mark.posix
def test_inline_gives_the_agents_instructions_and_brief_in_pages(starter):
    workflow("start", "quick", "Add CSV export")
    assert "workflow next --inline" in workflow("next").stdout
    write(starter / CONSTITUTION, "An article that is long.\n" * 1_200 + "The last article.")
    first, *rest = (workflow("next", "--inline", "--page", page).stdout for page in (1, 2, 3))
    assert "Do this phase yourself" in first
    assert "watch a test fail" in first
    assert "workflow next --inline --page 2" in first
    assert "The last article." in "".join(rest)
