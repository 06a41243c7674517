"""The commands that a scan gives, for each way in which a project declares its tools."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.discovery import scan
from tests.support.machine import write

PROJECT = "[project]\nname = 'app'\nversion = '1'\n"
EXTRA = "[project.optional-dependencies]\n"
GROUPS = "[dependency-groups]\n"
POETRY = "[tool.poetry]\nname = 'app'\n"
POETRY_GROUP = "[tool.poetry.group.qa.dependencies]\npytest = '*'\n"
TOX = "[tox]\nenvlist = py39\n[testenv]\ndeps = pytest\ncommands = pytest\n[testenv:lint]\n"
PYTEST = {"pyproject.toml": f"{PROJECT}dependencies = ['pytest']"}
NPM = {"package.json": {"scripts": {"test": "jest"}}}
UNITTEST = (
    "import unittest\nimport app\n"
    "class T(unittest.TestCase):\n    def test_it(self):\n        assert app.X\n"
)


def uv(text):
    return {"pyproject.toml": PROJECT + text, "uv.lock": ""}


def lay_out(project, contents):
    for path, content in contents.items():
        write(project / path, content)


@pytest.mark.parametrize(
    ("contents", "command"),
    [
        (uv("dependencies = ['pytest>=8']"), "uv run pytest"),
        (uv(f"{EXTRA}all = ['pytest']\ntest = ['PyTest']"), "uv run --extra test pytest"),
        (uv(f"{EXTRA}qa = ['pytest-cov']"), "uv run --extra qa pytest"),
        (uv(f"{EXTRA}'a; b' = ['pytest']"), "uv run --extra 'a; b' pytest"),
        (uv(f"{GROUPS}qa = ['pytest']"), "uv run --group qa pytest"),
        (uv(f"{GROUPS}qa = ['pytest']\ndev = [{{include-group = 'qa'}}]"), "uv run pytest"),
        (uv(f"{GROUPS}qa = ['pytest']\n[tool.uv]\ndefault-groups = 'all'"), "uv run pytest"),
        (
            uv(f"{GROUPS}dev = ['pytest']\n[tool.uv]\ndefault-groups = []"),
            "uv run --group dev pytest",
        ),
        (uv("[tool.pytest.ini_options]"), "uv run --with pytest pytest"),
        (uv(f"{GROUPS}dev = ['pytest']") | {".gitignore": "uv.lock"}, "uv run pytest"),
        (uv(f"{GROUPS}dev = ['pytest']") | {"tox.ini": TOX}, "uv run pytest"),
        (uv(f"{GROUPS}dev = ['poethepoet']\n[tool.poe.tasks]\ntest = 'x'"), "uv run poe test"),
        (
            uv(f"{GROUPS}dev = ['pytest']\n[tool.uv.workspace]\nmembers = ['lib']")
            | {"lib/pyproject.toml": "[tool.pytest]"},
            "uv run --all-packages pytest",
        ),
        ({"pyproject.toml": POETRY + POETRY_GROUP}, "poetry run pytest"),
        (
            {"pyproject.toml": f"{POETRY}[tool.poetry.group.qa]\noptional = true\n{POETRY_GROUP}"},
            "poetry install --with qa && poetry run pytest",
        ),
        ({"pyproject.toml": "[tool.pdm.scripts]\ntest = 'pytest'"}, "pdm run test"),
        ({"setup.py": "", "tox.ini": TOX}, "tox -e py"),
        ({"setup.py": "", "noxfile.py": "@nox.session\ndef tests(s): ..."}, "nox -s tests"),
        ({"requirements.txt": "Django", "manage.py": ""}, "python manage.py test"),
        (PYTEST | {"Makefile": "lint test: deps\n\tpytest"}, "make test"),
        (PYTEST | {"Makefile": "test := 1\ntest: X=1\n"}, "pytest"),
        (PYTEST | {"justfile": "@test *args:\n  pytest", "Makefile": "test:"}, "just test"),
        (PYTEST | {"justfile": "test name:\n  pytest {{name}}"}, "pytest"),
        (PYTEST | {"Taskfile.yml": "tasks:\n  test: pytest"}, "task test"),
        (PYTEST | NPM | {"Makefile": "test:\n\tpytest\n\tnpm test"}, "make test"),
        (PYTEST | {"docs/requirements.txt": "sphinx", "test_a.py": UNITTEST}, "pytest"),
        (
            {"package.json": {"scripts": {"test": "jest --watch", "test:ci": "jest"}}},
            "npm run test:ci",
        ),
        ({"Cargo.toml": "[workspace]", "crates/a/Cargo.toml": ""}, "cargo test --workspace"),
        ({"pom.xml": "<modules>", "a/pom.xml": "", "mvnw": ""}, "./mvnw test"),
        ({"settings.gradle": "", "app/build.gradle": "", "gradlew": ""}, "./gradlew test"),
    ],
)
def test_the_tests_have_one_command(project, contents, command):
    lay_out(project, contents)
    assert scan.test_commands(project) == [(".", command)]


def test_a_script_hides_no_suite_that_it_does_not_run(project):
    lay_out(project, PYTEST | NPM | {"Makefile": "test:\n\tpytest", "api/go.mod": ""})
    expected = [(".", "make test"), (".", "npm run test"), ("api", "go test ./...")]
    assert scan.test_commands(project) == expected


@pytest.mark.parametrize(
    ("contents", "command"),
    [
        ({"pyproject.toml": "[tool.mypy]\nfiles = ['app']"}, "mypy"),
        ({"setup.py": "", "mypy.ini": "[mypy]\npackages = app"}, "mypy"),
        ({"pyproject.toml": "[tool.mypy]", "src/app.py": ""}, "mypy src"),
        (uv(f"{GROUPS}typing = ['mypy']"), "uv run --group typing mypy ."),
        ({"package.json": {"scripts": {"type-check": "tsc"}}}, "npm run type-check"),
    ],
)
def test_types_are_checked_where_the_project_says(project, contents, command):
    lay_out(project, contents)
    assert scan.scan(project).packages[0].commands["types"] == command


@pytest.mark.parametrize(
    ("contents", "sign"),
    [
        ({"requirements.txt": "", "tests/test_app.py": UNITTEST}, "Ran 1 test"),
        ({"tests/__init__.py": "", "tests/test_app.py": UNITTEST}, "Ran 1 test"),
        ({"requirements.txt": "pytest", "tests/test_app.py": UNITTEST}, "1 passed"),
        (PYTEST | {"scripts/test": "#!/bin/sh\necho our own"}, "our own"),
    ],
)
def test_the_command_really_runs_the_tests(machine, project, contents, sign):
    lay_out(project, contents | {"app.py": "X = 1"})
    write(machine.bin / "python", f'#!/bin/sh\nexec "{sys.executable}" "$@"').chmod(0o755)
    for script in project.glob("scripts/*"):
        script.chmod(0o755)
    [(_, command)] = scan.test_commands(project)
    assert sign in machine.run("sh", "-c", f"{command} 2>&1").stdout


KEYS = (
    "project.dependencies project.optional-dependencies dependency-groups dependency-groups.dev"
    " tool tool.uv.default-groups tool.poetry.group.a tool.poetry.extras tool.poetry.dependencies"
    " tool.mypy tool.tox.env tool.pdm.dev-dependencies"
)
VALUES = ("1", "'x'", "[1, []]", "{a = 1}", "[{include-group = 'dev'}]", "[{include-group = []}]")


@given(key=st.sampled_from(KEYS.split()), value=st.sampled_from(VALUES))
def test_a_manifest_of_any_shape_costs_no_other_fact(project, key, value):
    lay_out(project, {"pyproject.toml": f"{key} = {value}", "requirements.txt": "flask"})
    assert scan.scan(project).packages[0].frameworks == ["Flask"]
