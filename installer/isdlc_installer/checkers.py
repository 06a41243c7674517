"""Tells the user how to keep the project's formatters and linters away from our files.

No layout suits every configuration, and a formatter's rewrite would look like the user's edit,
which `update` keeps. So we name the lines, and edit no such tool's settings.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Checker(NamedTuple):
    name: str
    # Patterns for its settings files, in the project's root.
    settings: tuple[str, ...]
    # The endings of those of our files that it reads.
    endings: tuple[str, ...]
    # Given our paths as gitignore patterns, says what to add where.
    advice: Callable[[list[str]], str]


def _in_file(name: str) -> Callable[[list[str]], str]:
    return lambda places: "\n  ".join([f"these lines to {name}:", *places])


def _in_list(where: str, prefix: str = "") -> Callable[[list[str]], str]:
    def advice(places: list[str]) -> str:
        entries = [json.dumps(prefix + place.removesuffix("/")) for place in places]
        return f"these to {where}:\n  {', '.join(entries)}"

    return advice


_CHECKERS = (
    Checker(
        "prettier",
        (".prettierrc*", "prettier.config.*", ".prettierignore"),
        (".md", ".json", ".cjs"),
        _in_file(".prettierignore"),
    ),
    Checker(
        "markdownlint",
        (".markdownlint*",),
        (".md",),
        _in_file(".markdownlintignore, or to `ignores` in .markdownlint-cli2.jsonc"),
    ),
    Checker(
        "eslint",
        ("eslint.config.*", ".eslintrc*", ".eslintignore"),
        (".cjs",),
        _in_list("the global `ignores` of its settings"),
    ),
    Checker("biome", ("biome.json*",), (".json", ".cjs"), _in_list("`files.includes`", "!")),
    Checker("dprint", ("*dprint.json*",), (".md", ".json", ".cjs"), _in_list("`excludes`")),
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
        if missing := [place for place in places if not _is_named(place, ignored)]:
            yield f"So that {checker.name} passes over isdlc's files, add {checker.advice(missing)}"


def _place(path: str) -> str:
    """Shorten a path to a folder, so that the lines also cover the files of later releases."""
    names = path.split("/")
    depth = 1 if names[0] in (".isdlc", "session-context") else 2
    return "/".join(names[:depth]) + "/" if len(names) > depth else path


def _is_named(place: str, settings: str) -> bool:
    """Check whether the settings name this place, or the folder at the top of its path."""
    top = re.escape(place.partition("/")[0])
    whole_folder = rf"""(?m){top}[/*]*(?:["']|\s*$)"""
    return place.removesuffix("/") in settings or bool(re.search(whole_folder, settings))


def _text(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())
