"""Copies a skill's files into the project, leaving out those that the door refuses."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.context.door import Origin, Refused
from isdlc_cache.errors import IsdlcError, Problem
from isdlc_cache.project.paths import Layout
from isdlc_cache.skills.skillfile import Skill
from isdlc_cache.system import files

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
