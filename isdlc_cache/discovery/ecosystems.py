"""What each ecosystem's manifest says about frameworks and commands."""

import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from isdlc_cache import jsonfile
from isdlc_cache.discovery.tree import Tree
from isdlc_cache.errors import IsdlcError

_MOST_PACKAGES = 20
_MAX_DEPTH = 2
_SAMPLES = {"test", "tests", "testdata", "fixtures", "examples", "example"}


@dataclass
class Package:
    """One buildable unit. Its commands run in `folder`."""

    ecosystem: str
    frameworks: list[str]
    commands: dict[str, str] = field(default_factory=dict)
    folder: str = "."


class _Folder:
    def __init__(self, tree: Tree, prefix: str) -> None:
        self.tree = tree
        self.prefix = prefix

    def has(self, *names: str) -> bool:
        """Here or at the root, where a workspace keeps its lock files and tool settings."""
        return any(self.prefix + name in self.tree or name in self.tree for name in names)

    def text(self, *names: str) -> str:
        return "\n".join(self.tree.text(self.prefix + name) for name in names)

    def parsed(self, name: str) -> dict[str, Any]:
        path, text = self.prefix + name, self.text(name)
        try:
            return (
                tomllib.loads(text) if name.endswith(".toml") else jsonfile.parse_object(text, path)
            )
        except (ValueError, RecursionError, IsdlcError) as error:
            self.tree.warnings.append(
                str(error) if isinstance(error, IsdlcError) else f"{path}: {error}"
            )
            return {}


def find_packages(tree: Tree) -> list[Package]:
    packages = []
    for prefix, reader in list(dict.fromkeys(_manifests(tree)))[:_MOST_PACKAGES]:
        package = reader(_Folder(tree, prefix))
        package.folder = prefix.rstrip("/") or "."
        package.commands = {kind: command for kind, command in package.commands.items() if command}
        if package.commands or package.frameworks:
            packages.append(package)
    return packages


def _manifests(tree: Tree) -> Iterator[tuple[str, Callable[[_Folder], Package]]]:
    for path in sorted(tree.paths, key=lambda path: path.count("/")):
        *folders, name = path.split("/")
        if name in _READERS and len(folders) <= _MAX_DEPTH and _SAMPLES.isdisjoint(folders):
            yield path.removesuffix(name), _READERS[name]


def _named(text: str, names: str) -> list[str]:
    """Which of `names` stand in `text` as a whole dependency name, comments aside."""
    code = re.sub(r"(?m)^\s*(?:#|//).*", "", text)
    return [n for n in names.split() if re.search(rf"(?i)(?<![\w-]){re.escape(n)}(?![\w-])", code)]


def _python(folder: _Folder) -> Package:
    project = folder.parsed("pyproject.toml")
    # Prose such as "a Flask alternative" must not count as a dependency.
    about = project.get("project")
    for key in (
        ("description", "keywords", "classifiers", "urls") if isinstance(about, dict) else ()
    ):
        project["project"].pop(key, None)
    listings = (
        "requirements.txt",
        "requirements-dev.txt",
        "setup.py",
        "setup.cfg",
        "tox.ini",
        "Pipfile",
    )
    text = f"{project}\n{folder.text(*listings)}"
    runners = {"uv.lock": "uv run ", "poetry.lock": "poetry run ", "Pipfile": "pipenv run "}
    run = next((runner for name, runner in runners.items() if folder.has(name)), "")
    tools = _named(text, "pytest ruff flake8 pylint mypy pyright")
    tools += ["ruff"] * folder.has("ruff.toml", ".ruff.toml") + ["flake8"] * folder.has(".flake8")
    tools += ["pytest"] * folder.has("pytest.ini", "conftest.py", "tests/conftest.py")
    has_tests = any(re.search(r"(^|/)test[^/]*\.py$", path) for path in folder.tree.paths)
    choices = {
        "test": {
            "pytest": "pytest" in tools,
            "python manage.py test": folder.has("manage.py"),
            "python -m unittest": has_tests,
        },
        "lint": {
            "ruff check .": "ruff" in tools,
            "flake8": "flake8" in tools,
            "pylint .": "pylint" in tools,
        },
        "types": {"mypy .": "mypy" in tools, "pyright": "pyright" in tools},
    }
    commands = {k: next((run + c for c, ok in v.items() if ok), "") for k, v in choices.items()}
    if "build-system" in project or folder.has("setup.py"):
        commands["build"] = (
            f"{run.split()[0]} build" if run[:2] in ("uv", "po") else "python -m build"
        )
    known = "Django Flask FastAPI Starlette aiohttp SQLAlchemy Pydantic Celery Click Typer"
    known += " NumPy pandas torch"
    return Package("Python", _named(text, known), commands)


def _node(folder: _Folder) -> Package:
    manifest = folder.parsed("package.json")
    tables = {key: value for key, value in manifest.items() if isinstance(value, dict)}
    depends = {*tables.get("dependencies", ()), *tables.get("devDependencies", ())}
    locks = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
    declared = str(manifest.get("packageManager")).partition("@")[0]
    locked = next((tool for name, tool in locks.items() if folder.has(name)), "npm")
    tool = declared if declared in ("npm", *locks.values()) else locked
    scripts = {k for k, v in tables.get("scripts", {}).items() if "no test specified" not in str(v)}
    kinds = {"test": "test", "lint": "lint", "typecheck": "types", "build": "build"}
    commands = {kind: f"{tool} run {script}" for script, kind in kinds.items() if script in scripts}
    known = (
        "react next vue nuxt svelte @angular/core express fastify koa hono @nestjs/core electron"
        " prisma typescript vite jest vitest mocha @playwright/test"
    )
    return Package("Node", [name for name in known.split() if name in depends], commands)


def _go(folder: _Folder) -> Package:
    direct = re.sub(r"(?m)^(?:module .*|.*// indirect)$", "", folder.text("go.mod"))
    has_linter = folder.has(".golangci.yml", ".golangci.yaml", ".golangci.toml")
    lint = "golangci-lint run" if has_linter else "go vet ./..."
    commands = {"test": "go test ./...", "lint": lint, "build": "go build ./..."}
    return Package("Go", _named(direct, "gin echo fiber chi cobra gorm grpc testify"), commands)


def _rust(folder: _Folder) -> Package:
    manifest = folder.parsed("Cargo.toml")
    manifest.pop("package", None)
    scope = " --workspace" if "workspace" in manifest else ""
    verbs = {"test": "test", "lint": "clippy", "build": "build"}
    commands = {kind: f"cargo {verb}{scope}" for kind, verb in verbs.items()}
    known = "tokio axum actix-web rocket serde clap diesel sqlx bevy tauri"
    return Package("Rust", _named(str(manifest), known), commands)


def _jvm_frameworks(text: str) -> list[str]:
    found = {"Spring Boot": "springframework.boot", "JUnit": "junit"}
    found |= {name: name.lower() for name in ("Quarkus", "Micronaut", "Hibernate", "Mockito")}
    return [name for name, sign in found.items() if sign in text.lower()]


def _maven(folder: _Folder) -> Package:
    text, tool = (
        folder.text("pom.xml"),
        "./mvnw" if f"{folder.prefix}mvnw" in folder.tree else "mvn",
    )
    plugin = next((name for name in ("spotless", "checkstyle") if name in text), "")
    lint = plugin and f"{tool} {plugin}:check"
    commands = {"test": f"{tool} test", "lint": lint, "build": f"{tool} package"}
    return Package("Java (Maven)", _jvm_frameworks(text), commands)


def _gradle(folder: _Folder) -> Package:
    tool = "../" * folder.prefix.count("/") + "gradlew" if "gradlew" in folder.tree else "gradle"
    tool = "./gradlew" if f"{folder.prefix}gradlew" in folder.tree else tool
    commands = {"test": f"{tool} test", "lint": f"{tool} check -x test", "build": f"{tool} build"}
    text = folder.text("build.gradle", "build.gradle.kts")
    return Package("Java (Gradle)", _jvm_frameworks(text), commands)


def _make(folder: _Folder) -> Package:
    targets = re.findall(r"(?m)^(test|lint|build) *:(?!=)", folder.text("Makefile"))
    return Package("Make", [], {target: f"make {target}" for target in targets})


_READERS = {
    "pyproject.toml": _python,
    "setup.py": _python,
    "requirements.txt": _python,
    "Pipfile": _python,
    "package.json": _node,
    "go.mod": _go,
    "Cargo.toml": _rust,
    "pom.xml": _maven,
    "build.gradle": _gradle,
    "build.gradle.kts": _gradle,
    "Makefile": _make,
}
