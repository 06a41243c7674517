"""Reads the frameworks and commands of Node, Go, Rust and Java packages from their manifests."""

import re
from collections.abc import Callable

from isdlc_cache.discovery import maven, python
from isdlc_cache.discovery.packages import Folder, Package, named, script_commands
from isdlc_cache.formats.jsonfile import members

_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NODE_FRAMEWORKS = (
    "react next vue nuxt svelte @angular/core express fastify koa hono @nestjs/core electron"
    " prisma typescript vite jest vitest mocha @playwright/test"
)
# npm's placeholder always fails, and a watcher never ends.
_UNUSABLE_SCRIPT = re.compile(r"no test specified|--watch(?:All)?(?:\s|$)")
_JVM_FRAMEWORKS = {
    "Spring Boot": "springframework.boot",
    "JUnit": "junit",
    "Quarkus": "quarkus",
    "Micronaut": "micronaut",
    "Hibernate": "hibernate",
    "Mockito": "mockito",
}


def _node(folder: Folder) -> Package:
    manifest = folder.parsed("package.json")
    written = members(manifest, "scripts")
    scripts = [name for name, text in written.items() if not _UNUSABLE_SCRIPT.search(str(text))]
    tool = _node_tool(folder)
    commands = script_commands(f"{tool} run", scripts)
    if "test:ci" in scripts:
        commands.setdefault("test", f"{tool} run test:ci")
    depends = {*members(manifest, "dependencies"), *members(manifest, "devDependencies")}
    return Package("Node", [name for name in _NODE_FRAMEWORKS.split() if name in depends], commands)


def _node_tool(folder: Folder) -> str:
    for place in folder.upwards():
        declared = str(place.parsed("package.json").get("packageManager")).partition("@")[0]
        if declared in ("npm", *_NODE_LOCKS.values()):
            return declared
        if place.has("package-lock.json") and not place.has(*_NODE_LOCKS):
            return "npm"
    return next((tool for lock, tool in _NODE_LOCKS.items() if folder.inherits(lock)), "npm")


def _go(folder: Folder) -> Package:
    direct = re.sub(r"(?m)^(?:module .*|.*// indirect)$", "", folder.text("go.mod"))
    has_linter = folder.inherits(".golangci.yml", ".golangci.yaml", ".golangci.toml")
    lint = "golangci-lint run" if has_linter else "go vet ./..."
    commands = {"test": "go test ./...", "lint": lint, "build": "go build ./..."}
    return Package("Go", named(direct, "gin echo fiber chi cobra gorm grpc testify"), commands)


def _rust(folder: Folder) -> Package:
    manifest = folder.parsed("Cargo.toml")
    # Its description is prose, and names no dependency.
    manifest.pop("package", None)
    scope = " --workspace" if "workspace" in manifest else ""
    verbs = {"test": "test", "lint": "clippy", "build": "build"}
    commands = {kind: f"cargo {verb}{scope}" for kind, verb in verbs.items()}
    known = "tokio axum actix-web rocket serde clap diesel sqlx bevy tauri"
    return Package("Rust", named(str(manifest), known), commands)


def _maven(folder: Folder) -> Package:
    text = folder.text("pom.xml")
    tool = _wrapper(folder, "mvnw") or "mvn"
    commands = {"test": f"{tool} test"}
    if arguments := maven.lint_arguments(folder):
        commands["lint"] = f"{tool} {arguments}"
    commands["build"] = f"{tool} package"
    return Package("Java (Maven)", _jvm_frameworks(text), commands)


def _gradle(folder: Folder) -> Package:
    tool = _wrapper(folder, "gradlew") or "gradle"
    commands = {"test": f"{tool} test", "lint": f"{tool} check -x test", "build": f"{tool} build"}
    text = folder.text("build.gradle", "build.gradle.kts")
    return Package("Java (Gradle)", _jvm_frameworks(text), commands)


def _wrapper(folder: Folder, name: str) -> str:
    """Return the relative path to the nearest wrapper script, or ""."""
    for steps, place in enumerate(folder.upwards()):
        if place.has(name):
            return ("../" * steps or "./") + name
    return ""


def _jvm_frameworks(text: str) -> list[str]:
    return [name for name, sign in _JVM_FRAMEWORKS.items() if sign in text.lower()]


READERS: dict[str, Callable[[Folder], Package]] = {
    **dict.fromkeys(python.MANIFESTS, python.read),
    "package.json": _node,
    "go.mod": _go,
    "Cargo.toml": _rust,
    "pom.xml": _maven,
    "build.gradle": _gradle,
    "build.gradle.kts": _gradle,
    "settings.gradle": _gradle,
    "settings.gradle.kts": _gradle,
}
