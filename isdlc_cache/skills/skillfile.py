"""Reads a skill that is about to be added, as leniently as the client does."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache.context.door import Door, Origin, is_document
from isdlc_cache.errors import IsdlcError, pasting_remedy
from isdlc_cache.formats import frontmatter
from isdlc_cache.formats.text import clip, one_line
from isdlc_cache.system import files

_MAX_NAME = 64
_MAX_SUMMARY = 200


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    # The Markdown file, and the folder around it if the skill is a whole folder.
    file: Path
    folder: Path | None
    warnings: list[str]
    # The door through which its files are read.
    door: Door


def read(path: Path, root: str) -> Skill:
    """Read the skill at `path`, which the user has named for the project in `root`."""
    path = Path(os.path.abspath(path))
    file = Path(files.find_file(path, "SKILL.md")) if path.is_dir() else path
    if path.is_dir() and not file.exists():
        raise IsdlcError("no SKILL.md in this folder", path=path, remedy="Name a skill's folder.")
    door = Door(root).around(file)
    text = door.read(file, Origin.NAMED)
    files.refuse_conflict(text, file)
    warnings = []
    try:
        fields, body = frontmatter.parse(text, file)
    except IsdlcError as error:
        warnings.append(f"{file}: its header is ignored, as {error.cause}.")
        fields, body = frontmatter.split(text)
    if body.lstrip().startswith("---") and not fields:
        remedy = pasting_remedy(text, "Put `key: value` lines between two --- lines.")
        warnings.append(f"{file}: its header is taken for text. {remedy}")
    if not fields and not is_document(file.name):
        raise IsdlcError("not a Markdown file", path=file, remedy="Name a .md file or a folder.")
    description = describe(fields, body)
    if not description:
        raise IsdlcError("the skill is empty", path=file, remedy="Write the skill.")

    is_main_file = file.name.lower() == "skill.md"
    declared = slug(frontmatter.text_of(fields, "name"))
    name = declared or slug(file.parent.name if is_main_file else file.stem)
    if not name:
        raise IsdlcError("the skill has no name", path=file, remedy="Give it one in `name:`.")
    # Take the folder around a SKILL.md only if it is clearly the skill's, unlike ~/Downloads.
    owns_folder = declared == slug(file.parent.name) or file.parent.parent.name == "skills"
    if path.is_dir() or (is_main_file and owns_folder):
        return Skill(name, description, body, file, file.parent, warnings, door)
    if is_main_file and len(os.listdir(file.parent)) > 1:
        warnings.append("only SKILL.md is taken. Name its folder to take the files beside it.")
    return Skill(name, description, body, file, None, warnings, door)


def slug(name: str) -> str:
    """Return a safe file name, such as `react-components` for `react:components`."""
    return re.sub(r"[^\w.]+", "-", name.lower()).strip(".-")[:_MAX_NAME].rstrip(".-")


def describe(fields: frontmatter.Fields, body: str) -> str:
    """Return the header's description, or else the first line that has words."""
    if described := one_line(frontmatter.text_of(fields, "description")):
        return described
    worded = (line for line in body.splitlines() if re.search(r"\w", line))
    return clip(one_line(next(worded, "").lstrip("# \t")), _MAX_SUMMARY)
