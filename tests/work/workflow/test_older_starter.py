"""`update` slims the starter of 0.2.0 while one of its runs is in progress."""

import json

from tests.support.machine import snapshot, write
from tests.support.workflows import FOLDER, GATES, commit, document
from tests.test_upgrade import install_release, upgrade

EDITED = (
    ".claude/agents/system-designer.md",
    ".claude/skills/scan/locate-code/SKILL.md",
    ".claude/commands/isdlc.md",
    ".isdlc/config/workflows.json",
    "docs/isdlc/constitution.md",
    GATES,
)


def test_the_run_goes_on_and_every_edit_stays(machine, project):
    isdlc = install_release(machine, "0.2.0")

    def run(*arguments):
        return machine.run(*isdlc, *arguments).stdout

    machine.git("init")
    write(project / "mkdocs.yml", "site_name: App\n")
    run("init")
    for path in EDITED:
        write(project / path, (project / path).read_text() + "\n\n")
    commit(machine)
    run("workflow", "start", "feature", "Add CSV export", "--name", "csv")
    document(project, "00-quick-scan")
    run("workflow", "advance")
    document(project, "01-requirements")
    run("workflow", "approve")
    before = snapshot(project)

    upgrade(machine)
    run("update")
    after = snapshot(project)
    changed = [path for path in EDITED if after[path] != before[path]]
    assert changed == [".claude/commands/isdlc.md", ".isdlc/config/workflows.json", GATES]
    assert [path for path in EDITED if not after[path].endswith(b"\n\n\n")] == []
    command = after[".claude/commands/isdlc.md"].decode()
    assert command.endswith("`gates.json`.\n\n\n")
    assert "`change`" in command
    assert "replace any step" not in command
    skills = {path.parent.name for path in project.glob(".claude/skills/*/*/SKILL.md")}
    kept = {"locate-code", "error-design", "interface-contract"}
    assert skills == kept | {"security-review", "data-change", "bisect-cause", "triage-failure"}
    assert "locate-code" in run("cache", "brief", "quick-scan-agent")
    run("update")
    assert {path for path in snapshot(project) if "/local/" not in path} <= set(after)

    assert "Passed 01-requirements" in run("workflow", "advance")
    brief = run("cache", "brief", "impact-analysis-orchestrator")
    assert f"{FOLDER}/impact-analysis.md" in brief
    run("workflow", "cancel")
    machine.git("switch", "-c", "json")
    started = json.loads(run("workflow", "start", "change", "Add JSON", "--json"))["workflow"]
    assert started["phases"] == ["plan", "build", "review"]
    assert started["folder"] == ".isdlc/work/add-json"
