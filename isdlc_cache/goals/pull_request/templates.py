"""A repository's pull request template, found where `gh` looks for it."""

import re
from collections.abc import Iterator
from pathlib import Path

from isdlc_cache.formats import frontmatter
from isdlc_cache.system import files, git, secret_files

_FOLDERS = (".github", ".", "docs")
_NAME = re.compile(r"(?i)pull[_-]request[_-]template(\.|$)")


def default_text(root: str) -> str:
    """Empty if there is none, or if there are several to choose from and no default."""
    top = Path(git.run(root, "rev-parse", "--show-toplevel")).resolve()
    named = list(_named(top))
    found = [path for path in named if _is_publishable(path, top)][:1]
    if not found:
        for folder in named:
            found += [path for path in folder.glob("*.md") if _is_publishable(path, top)]
    if len(found) != 1:
        return ""
    _, text = frontmatter.split(files.read_text(found[0]))
    return text


def _named(top: Path) -> Iterator[Path]:
    for folder in _FOLDERS:
        for path in sorted((top / folder).glob("*")):
            if _NAME.match(path.name):
                yield path


def _is_publishable(path: Path, top: Path) -> bool:
    """A link could aim at any file of the user's, whose text would then be posted."""
    if path.is_symlink() or not path.is_file() or not files.is_inside(path, top):
        return False
    return not secret_files.is_secret(path.resolve().relative_to(top).as_posix())
