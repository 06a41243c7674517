"""Reading and validating a skill that is about to be added."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache import files, frontmatter
from isdlc_cache.errors import IsdlcError
from isdlc_cache.text import one_line

MAX_FILES = 1_000
MAX_TOTAL_BYTES = 50_000_000

_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_NOT_COPIED = (".git", "node_modules", "__pycache__")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    # The Markdown file, and the folder around it if the skill is a whole folder.
    file: Path
    folder: Path | None


def read(path: Path) -> Skill:
    file = Path(files.find_file(path, "SKILL.md")) if path.is_dir() else path
    if path.is_dir() and not file.exists():
        raise IsdlcError("no SKILL.md in this folder", path=path, remedy="Name a skill's folder.")
    fields, body = frontmatter.require(files.read_text(file), file)
    name, description = (
        frontmatter.text_of(fields, "name"),
        one_line(frontmatter.text_of(fields, "description")),
    )
    if not _NAME.fullmatch(name) or len(name) > 64:
        cause = f"the name '{name[:80]}' is not valid" if name else "no `name` in the frontmatter"
        remedy = "Use 1 to 64 lower-case letters, digits and single hyphens."
        raise IsdlcError(cause, path=file, remedy=remedy)
    if not 0 < len(description) <= 1024:
        cause = (
            "the description is too long" if description else "no `description` in the frontmatter"
        )
        raise IsdlcError(cause, path=file, remedy="Describe the skill in up to 1,024 characters.")
    if not body.strip():
        raise IsdlcError("nothing follows the frontmatter", path=file, remedy="Write the skill.")
    # A SKILL.md in a folder of the skill's name stands for that folder.
    is_folder = path.is_dir() or (file.name.lower(), file.parent.name) == ("skill.md", name)
    return Skill(name, description, body, file, file.parent if is_folder else None)


def contents(skill: Skill) -> dict[str, Path]:
    """The files to copy, by their path from the external skills folder."""
    if not skill.folder:
        return {f"{skill.name}.md": skill.file}
    found: dict[str, Path] = {}
    size = 0
    for folder, subfolders, names in os.walk(skill.folder):
        subfolders[:] = [name for name in subfolders if name not in _NOT_COPIED]
        for path in (Path(folder, name) for name in [*names, *subfolders]):
            if path.is_symlink() and (path.is_dir() or not files.is_inside(path, skill.folder)):
                cause = "a link to a folder, or to a file outside the skill"
                raise IsdlcError(cause, path=path, remedy="Replace it with a copy.")
            if path.is_file() and path.name != ".env":
                found[f"{skill.name}/{path.relative_to(skill.folder).as_posix()}"] = path
                size += path.stat().st_size
        if len(found) > MAX_FILES or size > MAX_TOTAL_BYTES:
            cause = f"over {MAX_FILES:,} files or {MAX_TOTAL_BYTES:,} bytes"
            raise IsdlcError(cause, path=skill.folder, remedy="Name just the skill's own folder.")
    return found
