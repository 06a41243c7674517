"""Scans a project's files for its languages, layout, packages and conventions."""

import posixpath
import re
import shlex
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from isdlc_cache.discovery.grouping import find_packages
from isdlc_cache.discovery.packages import Package
from isdlc_cache.discovery.tree import Tree
from isdlc_cache.system import git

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
        packages=find_packages(tree),
        conventions=[convention for convention in conventions if convention],
        warnings=tree.warnings,
    )


def test_commands(root: Path) -> list[tuple[str, str]]:
    """Return each folder that has tests, relative to `root`, with the command that runs them."""
    tested = (package for package in find_packages(Tree(root)) if "test" in package.commands)
    return [(package.folder, package.commands["test"]) for package in tested]


def gate_commands(packages: list[Package]) -> dict[str, list[str]]:
    """Return the commands for tests, lint and types, written to run from the root.

    A workflow has one test command, so those of several packages are joined.
    """
    found: dict[str, list[str]] = {}
    for kind in ("test", "lint", "types"):
        having = [package for package in packages if kind in package.commands]
        groups = [having] if kind == "test" and having else [[package] for package in having]
        found[kind] = [_in_turn(group, kind) for group in groups]
    return found


def _in_turn(packages: list[Package], kind: str) -> str:
    # cmd.exe has no subshells, so each step goes on from the folder of the last.
    steps, here = [], "."
    for package in packages:
        if package.folder != here:
            steps.append(f"cd {_quoted(posixpath.relpath(package.folder, here))}")
        steps.append(package.commands[kind])
        here = package.folder
    return " && ".join(steps)


def _quoted(folder: str) -> str:
    """Quote a folder for `cd`, if possible in the way that both sh and cmd.exe read."""
    if re.fullmatch(r"[\w.][\w./-]*", folder):
        return folder
    if re.fullmatch(r"[\w.][\w./@ ()-]*", folder):
        return f'"{folder}"'
    return shlex.quote(f"./{folder}")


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
