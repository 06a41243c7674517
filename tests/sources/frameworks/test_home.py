"""GSD, agents and plugins in the user's home are served, each from its own installation."""

import shutil

import pytest

from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import LOCAL_SETTINGS, SETTINGS
from tests.support.reading import Report, agent, documents


@pytest.fixture
def plugin(machine):
    folder = machine.home / ".claude/plugins/cache/kit"
    registry = {"version": 2, "plugins": {"kit@market": [{"installPath": str(folder)}]}}
    write(machine.home / ".claude/plugins/installed_plugins.json", registry)
    documents(folder, "refs/a.md", "README.md", "docs/both.md")
    return folder


def test_a_plugin_gets_only_its_own_documents(machine, project, plugin):
    documents(project, "docs/both.md", "docs/ours.md")
    documents(machine.home, ".claude/notes.md")
    write(plugin / "refs/keys.json", "{}")
    lines = [
        "Read `${CLAUDE_PLUGIN_ROOT}/refs/a.md`.",
        "Read `README.md`, `docs/both.md` and `docs/ours.md`.",
        "@docs/ours.md\n@~/.claude/notes.md\n@${CLAUDE_PLUGIN_ROOT}/refs/keys.json",
    ]
    agent(plugin, "\n\n".join(lines), "helper", "agents")
    write(plugin / "commands/go.md", lines[0])
    report, sent = Report(project), [(plugin / "refs/a.md").as_posix()]
    assert (report.sent, report.problems) == ({"kit:helper": sent, "/kit:go": sent}, "")
    assert "outside its installation" in report.refused[f"{machine.home}/.claude/notes.md"]
    write(project / SETTINGS, {"enabledPlugins": {"kit@market": False}})
    assert Report(project).sent == {}


def test_a_project_cannot_name_a_file_of_the_home_and_its_own_agent_wins(machine, project):
    documents(machine.home, ".claude/notes.md")
    notes = f"{machine.home}/.claude/notes.md"
    for name in ("mine", "reviewer"):
        agent(machine.home, "@~/.claude/notes.md", name)
    agent(project, "@~/.claude/notes.md\n\nRead `~/.claude/notes.md`.")
    write(project / ".isdlc/isdlc.toml", f"[[cache.extra]]\nname = 'A'\nfiles = '{notes}'")
    assert Report(project).sent == {"mine": [notes]}


def test_the_home_changes_no_tracked_file_and_its_edits_arrive(machine, project):
    agent(project, "Review.")
    machine.git("init")
    machine.isdlc("init")
    machine.git("add", "-A")
    machine.git("commit", "-m", "Install")
    notes = write(machine.home / ".claude/notes.md", "A line of notes.\n" * 4_000)
    agent(machine.home, "@~/.claude/notes.md", "mine")
    assert hooks.delegate(machine, "mine", "Go.").count("A line of notes.") == 4_000
    machine.isdlc("update")
    assert machine.git("status", "--porcelain") == ""
    assert hooks.commands(project, "SubagentStart", settings=LOCAL_SETTINGS)
    write(notes, "The new notes, which are short.")
    assert "The new notes" in hooks.delegate(machine, "mine", "Go.")


def test_a_global_gsd_is_served_like_a_local_one(machine, project):
    workflow, reference = "gsd-core/workflows/execute-plan.md", "gsd-core/references/checks.md"
    documents(project / ".claude", workflow, reference, "gsd-core/references/other.md")
    lines = [f"@~/.claude/{reference}", "Read `~/.claude/gsd-core/references/other.md`."]
    agent(project, "\n\n".join(lines), "gsd-executor")
    assert Report(project).sent == {"gsd-executor": [f".claude/{reference}"]}
    shutil.move(project / ".claude", machine.home / ".claude")
    write(project / ".planning/ROADMAP.md", "Plan.")
    report, home = Report(project), f"{machine.home.as_posix()}/.claude"
    assert (report.sent, report.catalog.remarks) == ({"gsd-executor": [f"{home}/{reference}"]}, {})
    machine.isdlc("init")
    task = f"@~/.claude/{workflow}\n@.planning/ROADMAP.md"
    prompt = hooks.delegate(machine, "gsd-executor", task)
    assert f"### File: {home}/{workflow}" in prompt
    assert "### File: .planning" not in prompt
