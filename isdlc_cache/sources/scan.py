"""Scans a project for its languages, layout and conventions, and reads its root manifests.

A command is proposed only if a root manifest plainly names it. The model finds any others in the
project's instructions and CI.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath

from isdlc_cache.base import git, jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import table
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.context.ignored_files import Patterns, files_without_git
from isdlc_cache.sources.frameworks.table import FRAMEWORKS

MAX_FILES = 200_000

_INSTALLED = "node_modules/ vendor/ third_party/ .venv/ venv/ .tox/ .nox/ __pycache__/ .git/"
# Where coding agents keep files that no client adapter reads.
_OTHER_TOOLS = ".opencode/ .windsurf/ .clinerules/ .roo/ /.github/hooks/ /.github/skills/"


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.warnings: list[str] = []
        self.in_git = git.in_repository(root)
        patterns = [*_INSTALLED.split(), *_OTHER_TOOLS.split(), *_client_folders()]
        self._foreign = Patterns([*patterns, *_framework_folders(root)])
        self._door = Door(root)
        self.paths = sorted(set(islice(self._list(), MAX_FILES)))
        if len(self.paths) == MAX_FILES:
            self.warnings.append(f"only the first {MAX_FILES:,} files were scanned.")

    def text(self, path: str) -> str:
        """Read a file, or return "" if it is ignored, missing or unreadable."""
        if path not in self.paths:
            return ""
        try:
            return self._door.read(path, Origin.OWN)
        except IsdlcError as error:
            self.warnings.append(str(error))
            return ""

    def _list(self) -> Iterator[str]:
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        # A folder that an outer repository ignores has nothing to list there.
        listed = self.in_git and git.ask(self.root, *listing)
        if not listed:
            return files_without_git(self.root, self._is_foreign)
        return filter(self._is_own_file, listed.split("\0"))

    def _is_own_file(self, path: str) -> bool:
        return not self._is_foreign(path) and os.path.isfile(self.root / path)

    def _is_foreign(self, path: str) -> bool:
        return self._foreign.cover(path.rstrip("/"), is_folder=path.endswith("/"))


def _client_folders() -> Iterator[str]:
    for client in map(table.find, table.CLIENTS):
        for folder in (*client.agent_folders, *client.command_folders, *client.skill_folders):
            top = folder.partition("/")[0]
            # A client owns all of a folder such as `.claude`, but shares `.github` and `src`.
            is_own = top.startswith(".") and top != ".github"
            yield f"{top}/" if is_own else f"/{folder}/"


def _framework_folders(root: Path) -> Iterator[str]:
    for framework in FRAMEWORKS:
        yield from framework.FOLDERS.always
        for marker, pattern in framework.FOLDERS.if_marked.items():
            if (root / marker).exists():
                yield pattern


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
_TYPED_SUBJECT = re.compile(r"(feat|fix|chore|docs|refactor|test|ci|build)\b[^ ]*: ")
_SAMPLE = 40
_MOST_FOLDERS = 20
_MOST_LANGUAGES = 3
_FEWEST_COMMITS = 3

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
    "Java (Maven)": (("pom.xml",), "springframework junit quarkus micronaut hibernate"),
    "Java (Gradle)": (
        ("build.gradle", "build.gradle.kts"),
        "springframework junit quarkus micronaut hibernate",
    ),
    "Make": (("GNUmakefile", "makefile", "Makefile"), ""),
    "just": (("justfile", "Justfile"), ""),
}
_TASK_RUNNERS = ("Make", "just")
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
    folder: str = "."


@dataclass(frozen=True)
class Findings:
    # File counts, the largest first.
    languages: dict[str, int]
    layout: dict[str, int]
    packages: list[Package]
    conventions: list[str]
    warnings: list[str]


def scan(root: Path) -> Findings:
    tree = Tree(root)
    code = {path: language for path in tree.paths if (language := language_of(path))}
    languages = dict(Counter(code.values()).most_common())
    conventions = []
    for language in list(languages)[:_MOST_LANGUAGES]:
        paths = [path for path in code if code[path] == language]
        conventions.append(_indentation(tree, paths, language))
    conventions += [_test_names(list(code)), _commit_style(tree), _rule_files(tree)]
    folders = Counter(map(_main_folder, code))
    return Findings(
        languages=languages,
        layout=dict(sorted(folders.most_common(_MOST_FOLDERS))),
        packages=_packages(tree),
        conventions=[convention for convention in conventions if convention],
        warnings=tree.warnings,
    )


def gate_commands(packages: list[Package]) -> dict[str, list[str]]:
    """Return the commands for tests, lint and types. A task runner's stands for all the others."""
    found = {}
    for kind in ("test", "lint", "types"):
        having = [package for package in packages if kind in package.commands]
        runners = [package for package in having if package.ecosystem in _TASK_RUNNERS]
        found[kind] = [package.commands[kind] for package in runners[:1] or having]
    return found


def _packages(tree: Tree) -> list[Package]:
    packages = []
    for ecosystem, (manifests, known) in _ECOSYSTEMS.items():
        if present := [name for name in manifests if name in tree.paths]:
            text = "\n".join(map(tree.text, present))
            words = set(re.findall(r"[\w-]+", text.lower()))
            frameworks = [name for name in known.split() if name in words]
            packages.append(Package(ecosystem, frameworks, _commands(tree, ecosystem, text)))
    return packages


def _commands(tree: Tree, ecosystem: str, manifest: str) -> dict[str, str]:
    def first_present(choices: dict[str, str], default: str) -> str:
        return next((choices[name] for name in choices if (tree.root / name).exists()), default)

    match ecosystem:
        case "Make" | "just":
            return _script_commands(ecosystem.lower(), dict(_RULE.findall(manifest)))
        case "Node":
            try:
                fields = jsonfile.parse_object(manifest, "package.json")
            except IsdlcError as error:
                tree.warnings.append(str(error))
                return {}
            tool = str(fields.get("packageManager")).partition("@")[0]
            if tool not in ("npm", *_NODE_LOCKS.values()):
                tool = first_present(_NODE_LOCKS, "npm")
            return _script_commands(f"{tool} run", jsonfile.members(fields, "scripts"))
        case "Python" if re.search(r"(?m)^\[(tool[.:])?pytest\b", manifest):
            runner = first_present({"uv.lock": "uv run ", "poetry.lock": "poetry run "}, "")
            return {"test": f"{runner}pytest"}
        case "Go":
            return {"test": "go test ./..."}
        case "Rust":
            return {"test": "cargo test --workspace" if "[workspace" in manifest else "cargo test"}
        case "Java (Maven)":
            return {"test": first_present({"mvnw": "./mvnw test"}, "mvn test")}
        case "Java (Gradle)":
            return {"test": first_present({"gradlew": "./gradlew test"}, "gradle test")}
    return {}


def _script_commands(runner: str, scripts: dict[str, str]) -> dict[str, str]:
    commands = {}
    for name, kind in _SCRIPT_KINDS.items():
        if name in scripts and not _UNFIT_SCRIPT.search(str(scripts[name])):
            commands[kind] = f"{runner} {name}"
    return commands


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(PurePosixPath(path).suffix.lower())


def _main_folder(path: str) -> str:
    """Return the first two folders of a file's path."""
    return "/".join(PurePosixPath(path).parent.parts[:2]) or "."


def _indentation(tree: Tree, paths: list[str], language: str) -> str:
    sample = paths[:: max(1, len(paths) // _SAMPLE)]
    # The first indented line after a line that opens a block shows one level.
    firsts = (re.search(r"(?m)^\S.*[:{]\n+(\t| +)\w", tree.text(path)) for path in sample)
    units = Counter(match[1] for match in firsts if match)
    if not units:
        return ""
    unit = units.most_common(1)[0][0]
    described = "tabs" if unit == "\t" else f"{len(unit)} spaces"
    return f"{language} is indented with {described}."


def _test_names(paths: list[str]) -> str:
    tests = {}
    for pattern in _TEST_NAMES:
        tests[pattern] = [path for path in paths if fnmatchcase(path.rpartition("/")[2], pattern)]
    usual = max(tests, key=lambda pattern: len(tests[pattern]))
    if not tests[usual]:
        return ""
    return f"Tests are named `{usual}` ({len(tests[usual])} of them), such as `{tests[usual][0]}`."


def _commit_style(tree: Tree) -> str:
    if not tree.in_git:
        return ""
    subjects = (git.ask(tree.root, "log", "-50", "--no-merges", "--format=%s") or "").splitlines()
    typed = [subject for subject in subjects if _TYPED_SUBJECT.match(subject)]
    if len(subjects) >= _FEWEST_COMMITS and len(typed) > len(subjects) / 2:
        return "Commit subjects follow Conventional Commits."
    return ""


def _rule_files(tree: Tree) -> str:
    found = [f"`{path}`" for path in tree.paths if _RULE_FILES.fullmatch(path)][:12]
    return f"Rules and checks are set in {', '.join(found)}." if found else ""
