"""Other frameworks' real installs, as the client's requests show them."""

import re

import pytest

from tests.support import hooks, projects
from tests.support.machine import write
from tests.support.projects import markdown, sections
from tests.support.scripts import delegating, request_with

GSD = ".claude/gsd-core"
EXECUTORS_FILES = [
    f"{GSD}/workflows/execute-plan.md",
    f"{GSD}/templates/summary.md",
    f"{GSD}/references/checkpoints.md",
    f"{GSD}/references/worktree-path-safety.md",
    f"{GSD}/references/executor-examples.md",
]

pytestmark = pytest.mark.usefixtures("fake_api")


def install(machine, name):
    projects.unpack(name, machine.project)
    return machine.isdlc("init")


def copies(path, text):
    return text.count(path.read_text().strip())


def assert_every_gsd_agent_has_its_required_files(machine, project):
    required = {}
    for path in project.glob(".claude/agents/*.md"):
        name = re.search(r"(?m)^name: (\S+)", path.read_text())[1]
        if named := re.findall(r"(?m)^@(?:\.claude/)?gsd-core/(\S+\.md)", path.read_text()):
            required.setdefault(name, set()).update(named)
    assert len(required) > 15
    for name, files in required.items():
        brief = machine.isdlc("cache", "brief", name).stdout
        assert [file for file in files if copies(project / GSD / file, brief) != 1] == []


def test_gsds_agents_have_their_files_and_the_start_stays_small(machine, project, fake_api):
    assert install(machine, "gsd").stderr == ""
    assert_every_gsd_agent_has_its_required_files(machine, project)
    write(project / ".planning/STATE.md", "CHANGING-STATE")
    assert len(hooks.start(machine)) < 3_500
    # Relative, absolute, and as another machine's installer wrote it.
    roots = ["", "", f"{project}/", "/home/someone/app/", "./"]
    lines = [f"@{root}{path}" for root, path in zip(roots, EXECUTORS_FILES, strict=True)]
    fake_api.respond = delegating(
        ("gsd-executor", "\n".join(["TASK", *lines, "@.planning/STATE.md"]))
    )
    requests = machine.claude("/gsd-execute-phase 1")
    assert requests[0].text.count("paste or embed them in such a prompt, do neither") == 1
    text = request_with(requests, "TASK").text
    assert [copies(project / path, text) for path in EXECUTORS_FILES] == [1] * 5
    assert "CHANGING-STATE" not in text


def test_kiros_design_agent_has_its_steering_and_rules(machine, project, fake_api):
    steering = {
        "product.md": "PRODUCT-TEXT for everyone.",
        "api.md": markdown("API-TEXT", inclusion="fileMatch", fileMatchPattern="'api/**'"),
        "legal.md": markdown("LEGAL-TEXT", inclusion="manual"),
        "roadmap.md": "ROADMAP-TEXT",
    }
    for name, content in steering.items():
        write(project / ".kiro/steering" / name, content)
    install(machine, "kiro")
    prompt = (
        "TASK\nFile patterns to read:\n- .kiro/steering/*.md\n- .kiro/settings/rules/design-*.md"
    )
    fake_api.respond = delegating(("spec-design-agent", prompt))
    text = request_with(machine.claude("go"), "TASK").text
    rules = project / ".kiro/settings/rules"
    assert {copies(path, text) for path in rules.glob("design-*.md")} == {1}
    assert copies(project / ".kiro/settings/templates/specs/design.md", text) == 1
    assert copies(rules / "tasks-generation.md", text) == 0
    assert text.count("PRODUCT-TEXT") == 1
    assert "Read `.kiro/steering/api.md` before you work on files that match api/**" in text
    assert not re.search("API-TEXT|LEGAL-TEXT|ROADMAP-TEXT", text)


def test_speckit_plan_has_the_projects_constitution_exactly_once(machine, project):
    assert "still the placeholder" in install(machine, "spec-kit").stderr
    assert "CONSTITUTION" not in sections(hooks.start_and_type(machine, "/speckit-plan"))
    write(project / ".specify/memory/constitution.md", "# Ours\nLibraries first.")
    # With nothing to send, the project had no hooks for commands.
    assert "`isdlc update`" in "".join(hooks.fire(machine, "SessionStart", source="startup"))
    machine.isdlc("update")
    requests = machine.converse("hi", "/speckit-plan")
    assert [request.text.count("Libraries first.") for request in requests] == [0, 1]


def test_bmad4s_personas_get_the_config_and_the_developer_its_files(machine, project):
    write(project / "docs/architecture/coding-standards.md", "STANDARDS-TEXT")
    install(machine, "bmad4")
    manager, developer = machine.converse("/BMad:agents:pm", "/BMad:agents:dev")
    config = project / ".bmad-core/core-config.yaml"
    assert [copies(config, request.text) for request in (manager, developer)] == [1, 2]
    assert [request.text.count("STANDARDS-TEXT") for request in (manager, developer)] == [0, 1]
    report = machine.report("doctor", "--live")
    assert "docs/architecture/tech-stack.md" in str(report["findings"])
    assert all(row["arrived"] == row["expected"] > 0 for row in report["live"])
    assert any(row["to"].startswith("/BMad:agents:") for row in report["live"])
