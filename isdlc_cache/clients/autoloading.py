"""What the clients have in common in how they find instruction files."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from isdlc_cache.base import frontmatter
from isdlc_cache.context.instruction_files import loadable
from isdlc_cache.context.source_files import Sources


def down_to(folder: str) -> list[str]:
    """Return the folders from the root, which is "", down to this one."""
    return ["", *accumulate(filter(None, folder.split("/")), posixpath.join)]


def above(root: str) -> list[str]:
    """Return the full paths of the folders above the project, outermost first."""
    folders = accumulate(root.replace(os.sep, "/").split("/")[:-1], "{}/{}".format)
    return [f"{folder}/" for folder in folders]


def below(folder: str, folders: Iterable[str]) -> list[str]:
    return [one for one in folders if one.startswith(posixpath.join(folder, ""))]


def named(sources: Sources, folders: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the files with these names. A link to one that is already listed is left out."""
    distinct: dict[str, str] = {}
    for folder in folders:
        for path in loadable(sources, (posixpath.join(folder, name) for name in names)):
            distinct.setdefault(os.path.realpath(sources.full(path)), path)
    return list(distinct.values())


def without_copies(sources: Sources, paths: Iterable[str]) -> list[str]:
    distinct: dict[str, str] = {}
    for path in paths:
        distinct.setdefault(sources.peek(path, "text", str) or path, path)
    return list(distinct.values())


def claude_rules(sources: Sources) -> tuple[list[str], list[str]]:
    """Return the rules that always apply, and those that wait for a file that `paths` matches."""
    always: list[str] = []
    scoped: list[str] = []
    for path in loadable(sources, sources.walk(".claude/rules")):
        header = sources.peek(path, "rule header", frontmatter.header)
        if header is not None and path.endswith(".md"):
            (scoped if re.search(r"""(?m)^\s*["']?paths\b""", header) else always).append(path)
    return always, scoped
