"""Copies a skill's files into the project, leaving out any secrets."""

import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.errors import IsdlcError
from isdlc_cache.project.paths import Layout
from isdlc_cache.skills.skillfile import Skill
from isdlc_cache.system import files, secret_files

MAX_FILES = 1_000
MAX_TOTAL_BYTES = 50_000_000

_NOT_COPIED = (".git", "node_modules", "__pycache__", ".venv")
# The key's data must follow, so that a page which only mentions keys is still copied.
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n){1,4}[\w+/]{40}")


class Contents(NamedTuple):
    # The files to copy, by their path from the external skills folder.
    copies: dict[str, Path]
    # The files to leave out, by their path from the skill's folder.
    secrets: list[str]


def contents(skill: Skill) -> Contents:
    if not skill.folder:
        return Contents({_main_file(skill): skill.file}, [])
    found = Contents({}, [])
    for path in _files_in(skill.folder):
        name = path.relative_to(skill.folder).as_posix()
        if secret_files.is_secret(name):
            found.secrets.append(name)
            continue
        if path.is_dir() or not files.is_inside(path, skill.folder):
            cause = "a link to a folder, or to a file outside the skill"
            raise IsdlcError(cause, path=path, remedy="Replace it with a copy.")
        if path != skill.file and _holds_secret(path, skill.folder):
            found.secrets.append(name)
        else:
            found.copies[f"{skill.name}/{name}"] = path
    return found


def copy_in(layout: Layout, skill: Skill, copies: dict[str, Path]) -> str:
    """Copy the files, and return the path of the skill's Markdown file from the root."""
    home = Path(layout.root, layout.external_folder)
    for name, source in copies.items():
        files.require_inside(home / name, layout.root)
        # An identical file is fine, because an interrupted `add` leaves those behind.
        if os.path.lexists(home / name) and not _is_same(home / name, source):
            remedy = "Delete it, or add that file instead."
            raise IsdlcError("a different file is already there", path=home / name, remedy=remedy)
    for name, source in copies.items():
        mode = stat.S_IMODE(source.stat().st_mode) & 0o755 | 0o600
        data = files.read_bytes(source, MAX_TOTAL_BYTES)
        files.write_atomic(home / name, data, inside=layout.root, mode=mode, locked=True)
    return f"{layout.external_folder}/{_main_file(skill)}"


def is_copied(layout: Layout, copies: dict[str, Path]) -> bool:
    home = Path(layout.root, layout.external_folder)
    return all(_is_same(home / name, source) for name, source in copies.items())


def _main_file(skill: Skill) -> str:
    return f"{skill.name}/{skill.file.name}" if skill.folder else f"{skill.name}.md"


def _is_same(copy: Path, source: Path) -> bool:
    return copy.is_file() and copy.read_bytes() == source.read_bytes()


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


def _holds_secret(path: Path, folder: Path) -> bool:
    """Return whether a file with an ordinary name links to a secret or holds a private key."""
    if secret_files.is_secret(os.path.relpath(path.resolve(), folder.resolve())):
        return True
    return bool(_PRIVATE_KEY.search(files.read_bytes(path, MAX_TOTAL_BYTES)))
