import pytest

from isdlc_cache.base.paths import Layout
from isdlc_cache.sources.project_skills import write_skills
from isdlc_cache.sources.scan import scan
from tests.support.machine import write
from tests.support.projects import CACHE, markdown

STACK = ".claude/skills/external/project-stack.md"
PROJECTS = {
    "Python": (
        {"pyproject.toml": "[project]\ndependencies = ['fastapi', 'pytest', 'ruff']", "a.py": ""},
        ["FastAPI", "pytest"],
    ),
    "TypeScript": (
        {
            "package.json": {"scripts": {"test": "vitest"}, "dependencies": {"react": "1"}},
            "pnpm-lock.yaml": "",
            "src/a.ts": "",
        },
        ["React", "pnpm"],
    ),
    "Go": ({"go.mod": "require github.com/gin-gonic/gin v1", "a.go": ""}, ["with gin", "go test"]),
    "Rust": ({"Cargo.toml": "[dependencies]\naxum = '1'", "src/a.rs": ""}, ["Axum", "cargo test"]),
    "Java": (
        {"pom.xml": "<groupId>org.springframework.boot</groupId>", "A.java": ""},
        ["Spring", "mvn"],
    ),
}


@pytest.mark.parametrize("language", PROJECTS)
def test_each_ecosystem_is_described(project, language):
    contents, facts = PROJECTS[language]
    for path, content in contents.items():
        write(project / path, content)
    write_skills(Layout(str(project)), scan(project))
    stack = (project / STACK).read_text().lower()
    assert [fact for fact in (*facts, f"Languages: {language}.") if fact.lower() not in stack] == []


@pytest.mark.parametrize("in_git", [True, False])
def test_ignored_files_are_not_scanned(machine, mini, in_git):
    if in_git:
        machine.git("init")
    for path, content in {".gitignore": "out/\n", "out/a.rs": "", "a.py": ""}.items():
        write(mini / path, content)
    assert scan(mini).languages == {"Python": 1}


def test_a_removed_skill_stays_removed_and_old_facts_go(machine, mini):
    code = write(mini / "a.py", "")
    machine.isdlc("discover")
    machine.isdlc("skill", "remove", "project-layout")
    code.unlink()
    machine.isdlc("discover")
    cache = (mini / CACHE).read_text()
    assert "project-layout" not in cache
    assert "Python" not in cache


def test_a_second_run_updates_facts_and_keeps_edits_and_bindings(machine, mini):
    write(mini / "a.py", "")
    machine.isdlc("discover")
    machine.isdlc("skill", "wire", "project-stack", "--phase", "04-design")
    write(mini / STACK, (mini / STACK).read_text() + "\nMy own words.\n")
    write(mini / "b.go", "")
    machine.isdlc("discover")
    text = (mini / STACK).read_text()
    assert "Go" in text
    assert "My own words." in text
    assert machine.report("skill", "list")["skills"][1]["phases"] == ["04-design"]

    write(mini / STACK, edited := text.replace("Python", "Python 3"))
    assert "kept" in machine.isdlc("discover").stdout
    assert (mini / STACK).read_text() == edited


@pytest.mark.parametrize("in_git", [True, False])
def test_what_a_framework_installed_is_not_the_projects_code(machine, project, in_git):
    if in_git:
        machine.git("init")
    theirs = (
        ".specify/scripts/bash/common.sh specs/001-export/contracts/api.ts _bmad/scripts/resolve.py"
        " .bmad-core/package.json .claude/gsd-core/bin/tools.cjs .planning/spikes/a.js"
        " .kiro/hooks/a.sh .codex/get-shit-done/bin/a.cjs .specify/memory/a.md"
        " _bmad/_config/manifest.yaml"
    )
    for path in (*theirs.split(), "main.go", "openspec/parser.go", "spec/parser_test.go"):
        write(project / path, "")
    assert scan(project).languages == {"Go": 3}


def test_project_skills_reach_the_agents_of_any_repository(machine, project):
    write(project / ".claude/agents/reviewer.md", markdown(name="reviewer", description="x"))
    write(project / "go.mod", "")
    write(project / ".isdlc/isdlc.toml", "")
    report = machine.report("discover")
    assert [one["action"] for one in (*report["skills"], report["manifest"])] == ["created"] * 2
    assert "go test ./..." in machine.isdlc("cache", "brief", "reviewer").stdout


def test_a_project_is_scanned_without_git(machine, project):
    (machine.bin / "git").unlink(missing_ok=True)
    write(project / "test_a.py", "def test():\n  pass")
    found = scan(project)
    assert found.languages == {"Python": 1}
    assert "2 spaces" in found.conventions[0]
    assert "test_*.py" in found.conventions[1]
