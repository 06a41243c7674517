"""The commands that a workflow's gates get: the project's own, all of them, and no others."""

import shlex
import sys

import pytest

from isdlc_cache.discovery import scan
from tests.discovery.test_commands import GROUPS, POETRY, POETRY_GROUP, UNITTEST, lay_out, uv
from tests.support.machine import write

TESTED = {"scripts": {"test": "vitest run"}}
PNPM = {"pnpm-workspace.yaml": "packages: [./web/, 'libs/**', '!libs/old']", "pnpm-lock.yaml": ""}
OPS = {"scripts/ops/Makefile": "test:\n\tpsql $HOSTED", "db/Makefile": "test:\n\tpsql $HOSTED"}
MOCKING = "from unittest.mock import Mock\n"
SCRIPT = "#!/bin/sh\npytest\n"
RULES = "<configuration><configLocation>ours.xml</configLocation></configuration>"


def folders(project):
    return [folder for folder, _ in scan.test_commands(project)]


@pytest.mark.parametrize(
    ("workspace", "manifest", "content"),
    [
        (PNPM, "package.json", TESTED),
        ({"package.json": {"workspaces": ["web", "libs/a/*"]}}, "package.json", TESTED),
        (
            {"package.json": {"workspaces": {"packages": ["{web,libs/a/b}"]}}},
            "package.json",
            TESTED,
        ),
        ({"go.work": "go 1.22\nuse ./web\nuse (\n\t./libs/a/b // ours\n)\n"}, "go.mod", ""),
        (
            uv("[tool.uv.workspace]\nmembers = ['web', 'libs/**']\nexclude = ['libs/old']"),
            "pyproject.toml",
            "[tool.pytest]",
        ),
    ],
)
def test_a_workspace_has_only_its_declared_members(project, workspace, manifest, content):
    packages = ("web", "libs/a/b", "libs/old", "stray")
    lay_out(project, workspace | OPS | {f"{name}/{manifest}": content for name in packages})
    assert folders(project) == ["web", "libs/a/b"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("node --test", [".", "web"]),
        ("pnpm -r --filter api test", [".", "web"]),
        ("pnpm -r test", ["."]),
        ("npm test --workspaces", ["."]),
        ("turbo run test", ["."]),
    ],
)
def test_a_member_is_left_to_the_root_only_if_the_root_runs_it(project, script, expected):
    root = {"package.json": {"scripts": {"test": script}}}
    lay_out(project, PNPM | OPS | root | {"web/package.json": TESTED})
    assert folders(project) == expected


def test_a_package_in_another_language_counts_and_tooling_does_not(project):
    tooling = {"tools/seed/package.json": TESTED, "infra/go.mod": ""}
    lay_out(project, OPS | tooling | {"api/go.mod": ""})
    assert folders(project) == ["api"]
    lay_out(project, PNPM | {"web/package.json": TESTED})
    assert folders(project) == ["api", "web"]


@pytest.mark.parametrize(
    "tests",
    [
        {"tests/test_a.py": f"{MOCKING}def test_it(): ..."},
        {"tests/test_a.py": f"{MOCKING}class TestIt:\n    def test_it(self): ..."},
        {f"tests/test_{n}.py": UNITTEST for n in range(7)} | {"tests/test_z.py": "def test_z(): 1"},
    ],
)
def test_tests_that_unittest_would_miss_get_pytest(project, tests):
    lay_out(project, tests | {"setup.py": ""})
    assert scan.test_commands(project) == [(".", "pytest")]


@pytest.mark.parametrize(
    ("contents", "command"),
    [
        (uv(f"{GROUPS}dev = ['pytest']") | {"scripts/test.sh": SCRIPT}, "uv run ./scripts/test.sh"),
        (
            uv(f"{GROUPS}qa = ['pytest']") | {"Makefile": "test:\n\tpytest"},
            "uv run --group qa make test",
        ),
        (uv(f"{GROUPS}dev = ['pytest']") | {"Makefile": "test:\n\tuv run pytest"}, "make test"),
        (
            {"pyproject.toml": POETRY + POETRY_GROUP, "scripts/test.sh": SCRIPT},
            "poetry run ./scripts/test.sh",
        ),
    ],
)
def test_a_script_runs_inside_the_members_environment(project, contents, command):
    lay_out(project / "backend", contents)
    for script in project.glob("backend/scripts/*"):
        script.chmod(0o755)
    assert scan.test_commands(project) == [("backend", command)]


@pytest.mark.parametrize(
    ("artifact", "execution", "command"),
    [
        ("maven-checkstyle-plugin", f"<phase>validate</phase>{RULES}", "mvn validate -DskipTests"),
        ("spotless-maven-plugin", RULES, "mvn verify -DskipTests"),
        ("maven-checkstyle-plugin", f"<id>default-cli</id>{RULES}", "mvn checkstyle:check"),
        ("maven-checkstyle-plugin", "<phase>validate</phase>", "mvn checkstyle:check"),
        ("other<!-- maven-checkstyle-plugin -->", RULES, None),
    ],
)
def test_maven_lints_by_the_projects_own_rules(project, artifact, execution, command):
    plugin = (
        f"<plugin><artifactId>{artifact}</artifactId><executions><execution>{execution}"
        "<goals><goal>check</goal></goals></execution></executions></plugin>"
    )
    pom = f'<project xmlns="urn:pom"><build><plugins>{plugin}</plugins></build></project>'
    write(project / "pom.xml", pom)
    assert scan.scan(project).packages[0].commands.get("lint") == command


def test_discover_prints_commands_that_run_from_the_root_and_can_be_stored(machine, installed):
    for folder in ("a b", "libs/c"):
        tests = {"test_a.py": UNITTEST, "app.py": "X = 1"}
        lay_out(installed / folder, tests | {"pyproject.toml": "[tool.ruff]"})
    write(machine.bin / "python", f'#!/bin/sh\nexec "{sys.executable}" "$@"').chmod(0o755)
    found = machine.report("discover")["workflow"]
    assert machine.run("sh", "-c", found["test_command"]).stderr.count("Ran 1 test") == 2
    assert found["checks"] == ['cd "a b" && ruff check .', "cd libs/c && ruff check ."]

    said = machine.isdlc("discover").stdout
    assert f"  tests: {found['test_command']}\n" in said
    assert "  lint: cd libs/c && ruff check .\n  types: none found\n" in said
    for line in said.splitlines():
        if " config set " in line:
            machine.isdlc(*shlex.split(line)[1:])
    stored = machine.report("config", "get")
    assert {key: stored[f"workflow.{key}"] for key in found} == found
