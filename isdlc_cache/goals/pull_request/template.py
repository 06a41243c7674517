"""Finds the repository's pull request template, fills it in, and drops what is left empty."""

import re
from pathlib import Path

from isdlc_cache.context.door import Door
from isdlc_cache.formats import frontmatter
from isdlc_cache.goals.document import Document
from isdlc_cache.system import git

_NAME = re.compile(r"(?i)pull[_-]request[_-]template(\.|$)")
_ASKS_FOR_SUMMARY = re.compile(r"(?i)summary|descri(be|ption)|overview|^\W*(what|changes)\b")
# Nothing, or a bullet or checkbox that still waits for its text.
_BLANK_LINE = re.compile(r"[\s>*+_-]*(\d+[.)]\s*)?(\[ \])?")


def find(root: str) -> Path | None:
    """Return the template that `gh` would use, unless there is no clear default."""
    top = Path(git.run(root, "rev-parse", "--show-toplevel")).resolve()
    named = []
    for name in (".github", ".", "docs"):
        named += sorted(path for path in (top / name).glob("*") if _NAME.match(path.name))
    found = [path for path in named if _is_publishable(path, top)][:1]
    if not found:
        for folder in named:
            found += [path for path in folder.glob("*.md") if _is_publishable(path, top)]
    return found[0] if len(found) == 1 else None


def read(path: Path | None) -> str:
    return frontmatter.split(Door(path.parent).read(path))[1] if path else ""


def with_summary(template: str, summary: str) -> str:
    """Put the summary under the heading that asks for one. Return "" if none does."""
    document = Document(template)
    for heading in document.headings:
        if _ASKS_FOR_SUMMARY.search(heading.title):
            above, below = (
                document.lines[: heading.lines.stop],
                document.lines[heading.lines.stop :],
            )
            return "\n".join([*above, "", summary, "", "\n".join(below).lstrip("\n")])
    return ""


def is_followed(template: str, body: str) -> bool:
    """Check that the body has one of the template's headings, if the template has any."""
    asked = {heading.title.casefold() for heading in Document(template).headings}
    given = {heading.title.casefold() for heading in Document(body).headings}
    return not asked or bool(asked & given)


def without_empty_sections(text: str) -> str:
    """Drop each heading under which a reader would see nothing, and close an open code fence."""
    document = Document(Document(text).with_fence_closed())
    dropped: set[int] = set()
    end = len(document.lines)
    # The level of the nearest heading below that is kept.
    level_below = 0
    for heading in reversed(document.headings):
        shown = document.visible[heading.lines.stop : end]
        if level_below > heading.level or not all(map(_BLANK_LINE.fullmatch, shown)):
            level_below = heading.level
        else:
            dropped.update(range(heading.lines.start, end))
            level_below = min(level_below, heading.level)
        end = heading.lines.start
    if not any(line for index, line in enumerate(document.visible) if index not in dropped):
        return ""
    kept = [line for index, line in enumerate(document.lines) if index not in dropped]
    return "\n".join(kept).strip("\n")


def _is_publishable(path: Path, top: Path) -> bool:
    return path.is_file() and not path.is_symlink() and not Door(top).refusal(path)
