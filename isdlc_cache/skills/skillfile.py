"""Reads a skill that is about to be added, as leniently as the client does."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache.errors import IsdlcError, pasting_remedy
from isdlc_cache.formats import frontmatter
from isdlc_cache.formats.text import clip, one_line
from isdlc_cache.system import files, secret_files

_MAX_NAME = 64
_MAX_SUMMARY = 200
_TEXT_ENDINGS = (".md", ".markdown", ".mdc", ".mdx", ".txt")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    # The Markdown file, and the folder around it if the skill is a whole folder.
    file: Path
    folder: Path | None
    warnings: list[str]


def read(path: Path) -> Skill:
    path = Path(os.path.abspath(path))
    file = Path(files.find_file(path, "SKILL.md")) if path.is_dir() else path
    if path.is_dir() and not file.exists():
        raise IsdlcError("no SKILL.md in this folder", path=path, remedy="Name a skill's folder.")
    text = files.read_text(file)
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
    if not fields and not _is_document(file):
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
        return Skill(name, description, body, file, file.parent, warnings)
    if is_main_file and len(os.listdir(file.parent)) > 1:
        warnings.append("only SKILL.md is taken. Name its folder to take the files beside it.")
    return Skill(name, description, body, file, None, warnings)


def slug(name: str) -> str:
    """Return a safe file name, such as `react-components` for `react:components`."""
    return re.sub(r"[^\w.]+", "-", name.lower()).strip(".-")[:_MAX_NAME].rstrip(".-")


def describe(fields: frontmatter.Fields, body: str) -> str:
    """Return the header's description, or else the first line that has words."""
    if described := one_line(frontmatter.text_of(fields, "description")):
        return described
    worded = (line for line in body.splitlines() if re.search(r"\w", line))
    return clip(one_line(next(worded, "").lstrip("# \t")), _MAX_SUMMARY)


def _is_document(file: Path) -> bool:
    is_secret = secret_files.is_secret(file.name) or secret_files.is_secret(file.resolve().name)
    return file.suffix.lower() in _TEXT_ENDINGS and not is_secret
