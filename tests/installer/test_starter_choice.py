"""The starter goes only where a project has nothing of its own, unless a flag says otherwise."""

import pytest

from tests.support import projects
from tests.support.machine import snapshot, write
from tests.support.projects import CONSTITUTION, SETTINGS, markdown

COMMAND = ".claude/commands/isdlc.md"
OWN = (
    *(".claude/agents/reviewer.md", ".agents/skills/deploy/SKILL.md", ".gemini/commands/ship.toml"),
    *("CONSTITUTION.md", ".kiro/steering/product.md", "CLAUDE.md", "billing/AGENTS.md"),
    *(".clinerules", ".claude/skills/loose.md"),
)


@pytest.mark.parametrize("path", OWN)
def test_init_says_what_it_found_and_leaves_the_starter_out(machine, project, path):
    write(project / path, markdown(name="reviewer", description="x"))
    report = machine.report("init", "--dry-run")
    said, written = " ".join(report["notes"]), [change["path"] for change in report["changes"]]
    assert path.partition("/")[0] in said
    assert "init --starter" in said
    assert ("isdlc context" in said) == path.endswith("loose.md")
    assert COMMAND in written
    assert ".isdlc/config/workflows.json" not in written


def test_the_flags_add_and_remove_it_and_the_choice_is_kept(machine, project):
    write(project / "CONSTITUTION.md", "Our own law.")
    machine.isdlc("init", "--starter")
    machine.isdlc("update")
    assert (project / COMMAND).exists()
    assert not (project / CONSTITUTION).exists()
    assert "Our own law." in machine.isdlc("cache", "brief", "software-developer").stdout
    machine.isdlc("init", "--no-starter")
    (project / "CONSTITUTION.md").unlink()
    machine.isdlc("update")
    assert [path for path in snapshot(project) if "agents/" in path or "config/" in path] == []
    assert "roundtable" not in (project / COMMAND).read_text()


def test_an_existing_install_keeps_its_starter_beside_a_framework(machine, project):
    machine.install()
    write(project / ".kiro/steering/product.md", "Steering.")
    machine.isdlc("init")
    assert (project / ".claude/agents/qa-engineer.md").exists()


def test_the_starter_is_refused_over_isdlc(machine, mini):
    before = snapshot(mini)
    assert "Leave --starter out" in machine.isdlc("init", "--starter", status=1).stderr
    assert snapshot(mini) == before


def test_a_dry_run_shows_the_hooks_that_init_registers(machine, project):
    delivery = "lean"
    shown = machine.isdlc("init", "--dry-run", "--delivery", delivery).stdout
    assert "--no-starter" in machine.isdlc("init", "--delivery", delivery).stdout
    added = "".join(f"+{line}\n" for line in (project / SETTINGS).read_text().splitlines())
    assert added in shown
    machine.isdlc("update")
    assert machine.isdlc("config", "get", "cache.delivery").stdout == f"{delivery}\n"
    machine.isdlc("uninstall")
    assert snapshot(project) == {}


def test_for_a_large_cache_init_names_lean_delivery(machine, project):
    projects.unpack("april", project)
    result = machine.isdlc("init")
    assert result.stderr == ""
    assert "`isdlc config set cache.delivery lean`" in result.stdout
