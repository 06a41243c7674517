"""Reads a skill that is about to be added, as leniently as the client does."""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import files, frontmatter
from isdlc_cache.base.errors import IsdlcError, Problem, pasting_remedy
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import clip, one_line
from isdlc_cache.context.door import Door, Origin, Refused, is_document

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


MAX_FILES = 1_000
MAX_TOTAL_BYTES = 50_000_000

_NOT_COPIED = (".git", "node_modules", "__pycache__", ".venv")


class Copy(NamedTuple):
    data: bytes
    mode: int


class Contents(NamedTuple):
    # The files to copy, by their path from the external skills folder.
    copies: dict[str, Copy]
    # The files to leave out, with their paths from the skill's folder.
    left_out: list[Problem]


def contents(skill: Skill) -> Contents:
    found = Contents({_main_file(skill): _read(skill, skill.file, Origin.NAMED)}, [])
    if not skill.folder:
        return found
    others = [path for path in _files_in(skill.folder) if path != skill.file]
    skill.door.prepare(others)
    for path in others:
        name = path.relative_to(skill.folder).as_posix()
        try:
            found.copies[f"{skill.name}/{name}"] = _read(skill, path, Origin.OTHER)
        except Refused as error:
            found.left_out.append(Problem(name, error.cause, error.remedy))
    return found


def _read(skill: Skill, path: Path, origin: Origin) -> Copy:
    data = skill.door.read_bytes(path, origin, MAX_TOTAL_BYTES)
    return Copy(data, stat.S_IMODE(path.stat().st_mode) & 0o755 | 0o600)


def copy_in(layout: Layout, skill: Skill, copies: dict[str, Copy]) -> str:
    """Copy the files, and return the path of the skill's Markdown file from the root."""
    home = Path(layout.root, layout.external_folder)
    for name, source in copies.items():
        files.require_inside(home / name, layout.root)
        # An identical file is fine, because an interrupted `add` leaves those behind.
        if os.path.lexists(home / name) and not _is_same(home / name, source):
            remedy = "Delete it, or add that file instead."
            raise IsdlcError("a different file is already there", path=home / name, remedy=remedy)
    for name, (data, mode) in copies.items():
        files.write_atomic(home / name, data, inside=layout.root, mode=mode, locked=True)
    return f"{layout.external_folder}/{_main_file(skill)}"


def is_copied(layout: Layout, copies: dict[str, Copy]) -> bool:
    home = Path(layout.root, layout.external_folder)
    return all(_is_same(home / name, source) for name, source in copies.items())


def _main_file(skill: Skill) -> str:
    return f"{skill.name}/{skill.file.name}" if skill.folder else f"{skill.name}.md"


def _is_same(file: Path, source: Copy) -> bool:
    return file.is_file() and file.read_bytes() == source.data


def _files_in(top: Path) -> list[Path]:
    """List the files and links below a folder, and refuse a folder that is too large."""
    found: list[Path] = []
    size = 0
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = sorted(name for name in subfolders if name not in _NOT_COPIED)
        for name in (*sorted(names), *subfolders):
            path = Path(folder, name)
            if name not in _NOT_COPIED and (path.is_file() or path.is_symlink()):
                found.append(path)
                size += path.stat().st_size if path.is_file() else 0
        if len(found) > MAX_FILES or size > MAX_TOTAL_BYTES:
            cause = f"over {MAX_FILES:,} files or {MAX_TOTAL_BYTES:,} bytes"
            raise IsdlcError(cause, path=top, remedy="Name just the skill's own folder.")
    return found
