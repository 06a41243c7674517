"""Other frameworks' real installs, as the client's requests show them."""

import re

import pytest

from tests.support import hooks, projects
from tests.support.machine import snapshot, write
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


def test_every_gsd_agent_has_its_required_files_once(machine, project, fake_api):
    assert install(machine, "gsd").stderr == ""
    required = {}
    for path in project.glob(".claude/agents/*.md"):
        name = re.search(r"(?m)^name: (\S+)", path.read_text())[1]
        named = re.findall(r"(?m)^@(?:\.claude/)?gsd-core/(\S+\.md)", path.read_text())
        required.setdefault(name, set()).update(named)
    required = {name: files for name, files in required.items() if files}
    # The real client runs only the agent with the most files. The others take the same route.
    largest = max(required, key=lambda name: (len(required[name]), name))
    received = {name: hooks.delegate(machine, name, "A job.") for name in required}
    fake_api.respond = delegating((largest, "A job."))
    received[largest] = request_with(machine.claude("go"), "A job.").text
    assert len(required) > 15
    for name, files in required.items():
        assert [file for file in files if copies(project / GSD / file, received[name]) != 1] == []
    passing = f"{GSD}/references/project-skills-discovery.md"
    verifier = received["gsd-verifier"]
    assert copies(project / passing, verifier) == 0
    assert f"- {passing}" in verifier


def test_gsds_parent_names_files_and_a_plain_conversation_hardly_grows(machine, project, fake_api):
    install(machine, "gsd")
    write(project / ".planning/STATE.md", "CHANGING-STATE")
    without = machine.claude("hi", env={"ISDLC_HOOKS": "off"})[0].text
    assert len(machine.claude("hi")[0].text) - len(without) < 4_000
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
    assert "Run `isdlc update`" in "".join(hooks.fire(machine, "SessionStart", source="startup"))
    machine.isdlc("update")
    plain, plan, tasks = machine.converse("hi", "/speckit-plan", "/speckit-tasks")
    assert [request.text.count("Libraries first.") for request in (plain, plan, tasks)] == [0, 1, 1]


def test_bmad4s_personas_get_the_config_and_the_developer_its_files(machine, project):
    write(project / "docs/architecture/coding-standards.md", "STANDARDS-TEXT")
    install(machine, "bmad4")
    manager, developer = machine.converse("/BMad:agents:pm", "/BMad:agents:dev")
    config = project / ".bmad-core/core-config.yaml"
    assert [copies(config, request.text) for request in (manager, developer)] == [1, 1]
    assert [request.text.count("STANDARDS-TEXT") for request in (manager, developer)] == [0, 1]
    assert "docs/architecture/tech-stack.md, which does not exist" in machine.isdlc("doctor").stdout


@pytest.mark.parametrize(
    ("name", "command"), [("openspec", "/opsx:propose"), ("bmad6", "/bmad-build")]
)
def test_frameworks_that_load_what_they_need_get_nothing(machine, name, command):
    assert "already loads what it needs" in install(machine, name).stdout
    assert "[isdlc " not in hooks.start_and_type(machine, command)


def test_a_plain_repositorys_reviewer_has_the_file_that_it_names(machine, project, fake_api):
    body = "Review.\n@docs/style.md\n@.env\n@CLAUDE.md\n"
    write(project / ".claude/agents/reviewer.md", markdown(body, name="reviewer", description="x"))
    write(project / "docs/style.md", "STYLE-TEXT")
    write(project / "docs/other.md", "OTHER-TEXT")
    write(project / "CLAUDE.md", "MEMORY-TEXT")
    write(project / ".env", "SECRET-TEXT")
    machine.isdlc("init")
    fake_api.respond = delegating(("reviewer", "TASK\n@.env\n@docs/other.md\n@docs/style.md"))
    requests = machine.claude("go")
    text = request_with(requests, "TASK").text
    counts = [text.count(f"{word}-TEXT") for word in ("STYLE", "MEMORY", "OTHER", "SECRET")]
    assert counts == [1, 1, 0, 0]
    assert "STYLE-TEXT" not in requests[0].text
    assert [path for path, data in snapshot(project).items() if b"SECRET-TEXT" in data] == [".env"]


@pytest.mark.parametrize("name", projects.FRAMEWORKS)
def test_init_edits_none_of_a_frameworks_files_and_uninstall_leaves_none_of_ours(
    machine, project, name
):
    projects.unpack(name, project)
    before = snapshot(project)
    changes = machine.report("init")["changes"]
    assert {change["action"] for change in changes} == {"create"}
    assert [change["path"] for change in changes if change["path"].endswith(".md")] == [
        ".claude/skills/start/SKILL.md"
    ]
    assert machine.report("update")["changes"] == []
    machine.isdlc("uninstall")
    assert snapshot(project) == before


@pytest.mark.parametrize(("name", "to"), [("gsd", "gsd-planner"), ("bmad4", "/BMad:agents:")])
def test_doctor_live_proves_a_real_agents_brief_and_a_real_commands_context(machine, name, to):
    install(machine, name)
    rows = machine.report("doctor", "--live")["live"]
    assert all(row["arrived"] == row["expected"] > 0 for row in rows)
    assert any(row["to"].startswith(to) for row in rows)
    assert any(row["to"].startswith("/") for row in rows)
