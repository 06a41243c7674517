"""Tells the user how to keep the project's formatters and linters away from our files.

No layout suits every configuration, and a formatter's rewrite would look like the user's edit,
which `update` keeps. So we name the lines, and edit no such tool's settings.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Checker(NamedTuple):
    name: str
    # Patterns for its settings files, in the project's root.
    settings: tuple[str, ...]
    # The endings of those of our files that it reads.
    endings: tuple[str, ...]
    # Where the lines go, and how each is written.
    where: str
    line: str = "{}"


_ALL = (".md", ".json", ".cjs")
_IN_MARKDOWNLINT = ".markdownlintignore, or to `ignores` in .markdownlint-cli2.jsonc"
_CHECKERS = (
    Checker("prettier", (".prettier*", "prettier.config.*"), _ALL, ".prettierignore"),
    Checker("markdownlint", (".markdownlint*",), (".md",), _IN_MARKDOWNLINT),
    Checker("eslint", ("eslint.config.*", ".eslint*"), (".cjs",), "its global `ignores`", '"{}",'),
    Checker("biome", ("biome.json*",), (".json", ".cjs"), "its `files.includes`", '"!{}",'),
    Checker("dprint", ("*dprint.json*",), _ALL, "its `excludes`", '"{}",'),
)
# A project can also use a checker that has no settings file.
_MANIFESTS = ("package.json", ".pre-commit-config.yaml")
# What our commands write later.
_LATER = (
    *(".isdlc/state.json", ".isdlc/session-cache.md"),
    *("session-context/goal.md", ".claude/session-lifecycle.local.md"),
    ".claude/session-lifecycle.local.pr.json",
    *(".claude/skills/external/notes.md", "docs/isdlc/external-skills-manifest.json"),
)


def notes(root: Path, our_files: Iterable[str]) -> Iterator[str]:
    """Yield a note for each checker that the project uses, until its settings name our files."""
    paths = [*our_files, *_LATER]
    manifests = _text(root / name for name in _MANIFESTS)
    for checker in _CHECKERS:
        settings = [path for pattern in checker.settings for path in root.glob(pattern)]
        if not settings and not re.search(rf"\b{checker.name}\b", manifests):
            continue
        ignored = _text(settings)
        places = sorted({_place(path) for path in paths if path.endswith(checker.endings)})
        lines = [checker.line.format(place) for place in places if not _is_named(place, ignored)]
        if lines:
            lead = f"So that {checker.name} passes over isdlc's files, add to {checker.where}:"
            yield "\n  ".join([lead, *lines])


def _place(path: str) -> str:
    """Shorten a path to a folder, so that the lines also cover the files of later releases."""
    names = path.split("/")
    depth = 1 if names[0] in (".isdlc", "session-context") else 2
    return "/".join(names[:depth])


def _is_named(place: str, settings: str) -> bool:
    """Check whether the settings name this place, or the folder at the top of its path."""
    top = re.escape(place.partition("/")[0])
    whole_folder = rf"""(?m){top}[/*]*(?:["']|\s*$)"""
    return place in settings or bool(re.search(whole_folder, settings))


def _text(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())
