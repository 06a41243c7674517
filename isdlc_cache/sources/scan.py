"""Scans a project for its languages, layout and conventions, and reads its root manifests.

A command is proposed only if a root manifest plainly names it. The model finds any others in the
project's instructions and CI.
"""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath

from isdlc_cache.base import git, jsonfile
from isdlc_cache.context.ignored_files import files_without_git
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.frameworks import profiles

MAX_FILES = 200_000
# Matches a path in a hidden folder or among installed packages. CI's folder is still of interest.
_FOREIGN = r"(?:^|/)(?:node_modules|vendor|third_party|venv|__pycache__|\.(?!github/)[^/]+)/"
_LANGUAGES = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "JavaScript"),
    **dict.fromkeys((".ts", ".tsx", ".mts"), "TypeScript"),
    **dict.fromkeys((".cc", ".cpp"), "C++"),
    ".py": "Python",
    ".go": "Go",
    ".rs": "Rust",
    ".java": "Java",
    ".kt": "Kotlin",
    ".c": "C",
    ".cs": "C#",
    ".rb": "Ruby",
    ".php": "PHP",
    ".swift": "Swift",
    ".vue": "Vue",
    ".sh": "Shell",
}
_TEST_NAMES = ("test_*.py", "*_test.*", "*.test.*", "*.spec.*", "*Test.java", "*Tests.java")
_RULE_FILES = re.compile(
    r"(?i)\.editorconfig|\.pre-commit-config\.yaml|\.prettierrc.*|\.eslintrc.*|eslint\.config\..*"
    r"|biome\.json|tsconfig\.json|\.?ruff\.toml|\.?rustfmt\.toml|\.golangci\..*|contributing\..*"
    r"|\.github/workflows/.*|\.gitlab-ci\.yml"
)
_TYPED_SUBJECT = re.compile(r"(?m)^(?:feat|fix|chore|docs|refactor|test|ci|build)\b[^ ]*: ")
# The first indented line after a line that opens a block shows one level.
_FIRST_INDENT = re.compile(r"(?m)^\S.*[:{]\n+(\t| +)\w")
_JAVA = "springframework junit quarkus micronaut hibernate"
# Each ecosystem's manifests, and the frameworks to look for in them.
_ECOSYSTEMS = {
    "Python": (
        ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini"),
        "django flask fastapi sqlalchemy pydantic celery numpy pandas torch click pytest",
    ),
    "Node": (
        ("package.json",),
        "react next vue nuxt svelte angular express fastify nestjs electron prisma typescript"
        " vite jest vitest mocha playwright",
    ),
    "Go": (("go.mod",), "gin echo fiber chi cobra gorm grpc testify"),
    "Rust": (("Cargo.toml",), "tokio axum actix-web rocket serde clap diesel sqlx bevy tauri"),
    "Java (Maven)": (("pom.xml",), _JAVA),
    "Java (Gradle)": (("build.gradle", "build.gradle.kts"), _JAVA),
    "Make": (("GNUmakefile", "makefile", "Makefile"), ""),
    "just": (("justfile", "Justfile"), ""),
}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_SCRIPT_KINDS = {"test": "test", "lint": "lint", "typecheck": "types", "type-check": "types"}
# A rule of a Makefile or justfile, with its indented lines.
_RULE = re.compile(r"(?m)^@?([\w-]+) *:(?!:?=).*((?:\n[ \t].*)*)")
# A gate must end, leave the code alone, and do more than print.
_UNFIT_SCRIPT = re.compile(
    r"--(write|fix|apply|watch|watchAll)(?![\w=-])|\A\s*@?echo [^&\n]*(&& exit \d)?\Z"
)


@dataclass(frozen=True)
class Package:
    ecosystem: str
    frameworks: list[str]
    # By kind: test, lint or types.
    commands: dict[str, str]


@dataclass
class ScanResult:
    # File counts, the largest first.
    languages: dict[str, int]
    layout: dict[str, int]
    packages: list[Package] = field(default_factory=list)
    conventions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def commands(self, kind: str) -> list[str]:
        """Return the commands of one kind. That of Make or just stands for all the others."""
        found = []
        for package in self.packages:
            if command := package.commands.get(kind):
                if package.ecosystem in ("Make", "just"):
                    return [command]
                found.append(command)
        return found


def scan(root: Path) -> ScanResult:
    sources = Sources(str(root))
    paths = _own_files(sources)
    code: dict[str, list[str]] = {}
    languages, folders = Counter[str](), Counter[str]()
    for path in map(PurePosixPath, paths):
        if path.parts[0] != ".github" and (language := _LANGUAGES.get(path.suffix.lower())):
            code.setdefault(language, []).append(str(path))
            languages[language] += 1
            folders["/".join(path.parent.parts[:2]) or "."] += 1
    found = ScanResult(dict(languages.most_common()), dict(sorted(folders.most_common(20))))
    for ecosystem, (manifests, known) in _ECOSYSTEMS.items():
        if present := [name for name in manifests if name in paths]:
            text = "\n".join(sources.text(sources.own(name)) or "" for name in present)
            frameworks = sorted({*known.split()} & {*re.findall(r"[\w-]+", text.lower())})
            commands = _commands(sources, ecosystem, text)
            found.packages.append(Package(ecosystem, frameworks, commands))
    for language, count in languages.most_common(3):
        if unit := _indentation(sources, code[language][:: count // 40 + 1]):
            found.conventions.append(f"{language} is indented with {unit}.")
    found.conventions += _habits(sources, paths)
    found.warnings += map(str, sources.problems)
    if len(paths) == MAX_FILES:
        found.warnings.append(f"only the first {MAX_FILES:,} files were scanned.")
    return found


def _own_files(sources: Sources) -> list[str]:
    """List the files that are neither ignored, nor installed, nor a framework's."""
    pattern = _FOREIGN
    for profile in profiles():
        if profile.withheld and profile.detect(sources):
            pattern += f"|^(?:{'|'.join(map(re.escape, profile.withheld))})/"
    foreign = re.compile(pattern)
    # A folder that an outer repository ignores has nothing to list there.
    if listed := _git(sources, "ls-files", "-z", "--cached", "--others", "--exclude-standard"):
        found = (p for p in listed.split("\0") if not foreign.search(p) and sources.is_file(p))
        return sorted(set(islice(found, MAX_FILES)))
    unignored = files_without_git(sources.root, lambda path: bool(foreign.search(path)))
    return sorted(islice(unignored, MAX_FILES))


def _git(sources: Sources, *arguments: str) -> str:
    """Return git's output, or "" outside a repository or without git."""
    return (git.in_repository(sources.root) and git.ask(sources.root, *arguments)) or ""


def _commands(sources: Sources, ecosystem: str, manifest: str) -> dict[str, str]:
    match ecosystem:
        case "Make" | "just":
            return _script_commands(ecosystem.lower(), dict(_RULE.findall(manifest)))
        case "Node":
            fields = sources.json("package.json")
            tool = str(jsonfile.lookup(fields, "packageManager")).partition("@")[0]
            if tool not in ("npm", *_NODE_LOCKS.values()):
                tool = _NODE_LOCKS.get(sources.first(*_NODE_LOCKS), "npm")
            return _script_commands(f"{tool} run", jsonfile.members(fields, "scripts"))
        case "Python" if re.search(r"(?m)^\[(tool[.:])?pytest\b", manifest):
            runner = sources.first("uv.lock", "poetry.lock").replace(".lock", " run ")
            return {"test": f"{runner}pytest"}
        case "Go":
            return {"test": "go test ./..."}
        case "Rust":
            return {"test": "cargo test --workspace" if "[workspace" in manifest else "cargo test"}
        case "Java (Maven)":
            return {"test": f"{sources.first('./mvnw') or 'mvn'} test"}
        case "Java (Gradle)":
            return {"test": f"{sources.first('./gradlew') or 'gradle'} test"}
    return {}


def _script_commands(runner: str, scripts: dict[str, str]) -> dict[str, str]:
    commands = {}
    for name, kind in _SCRIPT_KINDS.items():
        if name in scripts and not _UNFIT_SCRIPT.search(str(scripts[name])):
            commands[kind] = f"{runner} {name}"
    return commands


def _indentation(sources: Sources, sample: list[str]) -> str:
    units: Counter[str] = Counter()
    for path in sample:
        if first := sources.peek(path, "indentation", _FIRST_INDENT.search):
            units["tabs" if first[1] == "\t" else f"{len(first[1])} spaces"] += 1
    return max(units, key=units.__getitem__, default="")


def _habits(sources: Sources, paths: list[str]) -> list[str]:
    """Describe how tests and commits are named, and where the rules are set."""
    habits = []
    for pattern in _TEST_NAMES:
        if tests := [path for path in paths if fnmatchcase(os.path.basename(path), pattern)]:
            habits.append(f"Tests are named `{pattern}` ({len(tests)}), such as `{tests[0]}`.")
    subjects = _git(sources, "log", "-50", "--no-merges", "--format=%s")
    if len(_TYPED_SUBJECT.findall(subjects)) > max(len(subjects.splitlines()) / 2, 2):
        habits.append("Commit subjects follow Conventional Commits.")
    if rules := list(filter(_RULE_FILES.fullmatch, paths))[:12]:
        habits.append(f"Rules and checks are set in `{'`, `'.join(rules)}`.")
    return habits
