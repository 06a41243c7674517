"""`discover` proposes only the commands that a root manifest plainly names."""

import pytest

from isdlc_cache.sources.scan import scan
from tests.support.machine import write


def node(**scripts):
    return {"package.json": {"scripts": scripts}}


@pytest.mark.parametrize(
    ("contents", "tests", "checks"),
    [
        (node(test="jest", typecheck="tsc"), "npm run test", ["npm run typecheck"]),
        (node(test="jest --watchAll=false") | {"yarn.lock": ""}, "yarn run test", []),
        (
            {"package.json": {"packageManager": "bun@1", "scripts": {"test": "x"}}},
            "bun run test",
            [],
        ),
        (node(test='echo "No tests yet"', lint="biome check --write ."), "", []),
        (node(test='echo "Error: no test specified" && exit 1', lint="eslint --fix"), "", []),
        (node(test="jest --watch"), "", []),
        ({"package.json": "{", "web/package.json": {"scripts": {"test": "jest"}}}, "", []),
        ({"pyproject.toml": "[tool.pytest]\n[tool.ruff]\n", "uv.lock": ""}, "uv run pytest", []),
        ({"pyproject.toml": "[project]\nname = 'pytest'\n"}, "", []),
        ({"Cargo.toml": "[workspace]\n"}, "cargo test --workspace", []),
        ({"build.gradle": "", "gradlew": ""}, "./gradlew test", []),
        ({"go.mod": ""} | node(test="jest"), "npm run test && go test ./...", []),
        ({"go.mod": "", "Makefile": "test: a\r\n\tgo test\r\nlint:\r\n\tx --fix"}, "make test", []),
        ({"justfile": "test := 'x'\nlint:\n  ruff check src\n"}, "", ["just lint"]),
    ],
)
def test_what_is_proposed(project, contents, tests, checks):
    for path, content in contents.items():
        write(project / path, content)
    commands = scan(project).commands
    assert (" && ".join(commands("test")), commands("lint") + commands("types")) == (tests, checks)


def test_the_json_has_the_settings_to_store(machine, mini):
    write(mini / "package.json", {"scripts": {"test": "jest", "lint": "eslint"}})
    proposed = machine.report("discover")["workflow"]
    assert proposed == {"test_command": "npm run test", "checks": ["npm run lint"]}
