"""Languages, layout and conventions, read off the files themselves."""

import re
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from isdlc_cache import git
from isdlc_cache.discovery.ecosystems import Package, find_packages
from isdlc_cache.discovery.tree import Tree

_LANGUAGES = {
    ending: language
    for language, endings in {
        "Python": ".py",
        "JavaScript": ".js .jsx .mjs .cjs",
        "TypeScript": ".ts .tsx .mts",
        "Go": ".go",
        "Rust": ".rs",
        "Java": ".java",
        "Kotlin": ".kt",
        "C": ".c",
        "C++": ".cc .cpp",
        "C#": ".cs",
        "Ruby": ".rb",
        "PHP": ".php",
        "Swift": ".swift",
        "Vue": ".vue",
        "Shell": ".sh",
    }.items()
    for ending in endings.split()
}
_TEST_NAMES = ("test_*.py", "*_test.*", "*.test.*", "*.spec.*", "*Test.java", "*Tests.java")
_RULE_FILES = re.compile(
    r"(?i)\.editorconfig|\.pre-commit-config\.yaml|\.prettierrc.*|\.eslintrc.*|eslint\.config\..*"
    r"|biome\.json|tsconfig\.json|\.?ruff\.toml|\.?rustfmt\.toml|\.golangci\..*|contributing\..*"
    r"|\.github/workflows/.*|\.gitlab-ci\.yml"
)
_SAMPLE = 40
_MOST_FOLDERS = 20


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
    folders = Counter("/".join(path.split("/")[:-1][:2]) or "." for path in code)
    habits = [
        *(
            _indentation(tree, [p for p in code if code[p] == name], name)
            for name in list(languages)[:3]
        ),
        _test_names(list(code)),
        _commit_style(tree),
        _rule_files(tree),
    ]
    layout = dict(sorted(folders.most_common(_MOST_FOLDERS)))
    return Findings(
        languages, layout, find_packages(tree), list(filter(None, habits)), tree.warnings
    )


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(PurePosixPath(path).suffix.lower())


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
    tests = [(n, p) for p in paths for n in _TEST_NAMES if fnmatchcase(p.rpartition("/")[2], n)]
    if not tests:
        return ""
    pattern, count = Counter(pattern for pattern, _ in tests).most_common(1)[0]
    example = next(path for name, path in tests if name == pattern)
    return f"Tests are named `{pattern}` ({count} of them), such as `{example}`."


def _commit_style(tree: Tree) -> str:
    log = tree.in_git and git.ask(tree.root, "log", "-50", "--no-merges", "--format=%s")
    subjects = log.splitlines() if log else []
    typed = sum(
        bool(re.match(r"(feat|fix|chore|docs|refactor|test|ci|build)\b[^ ]*: ", s))
        for s in subjects
    )
    return "Commit subjects follow Conventional Commits." if 2 * typed > len(subjects) >= 3 else ""


def _rule_files(tree: Tree) -> str:
    found = [f"`{path}`" for path in tree.paths if _RULE_FILES.fullmatch(path)][:12]
    return f"Rules and checks are set in {', '.join(found)}." if found else ""
