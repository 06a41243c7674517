"""Makes the copy of the project in which a delegate works. It holds only what the door passes."""

import contextlib
import os
import shutil
from pathlib import Path

from isdlc_cache.context.door import Door, holds_key
from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import files

MAX_FILE_BYTES = 20_000_000


def of_checkout(door: Door, copy: Path) -> list[str]:
    """Copy the project's files as they are now, and return the names of those left out."""
    left_out = []
    for name in door.candidates():
        source, target = Path(door.root, name), copy / name
        if not _may_pass(door, source, source, Path(door.root)):
            left_out.append(name)
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            target.symlink_to(os.path.relpath(source.resolve(), source.parent))
        else:
            shutil.copyfile(source, target)
    return left_out


def strip(door: Door, top: Path, copy: Path, names: list[str]) -> list[str]:
    """Delete what may not pass from a copy of the repository at `top`, and return those names."""
    door.prepare(top / name for name in names)
    left_out = []
    for name in names:
        is_submodule = (copy / name).is_dir() and not (copy / name).is_symlink()
        if not is_submodule and not _may_pass(door, top / name, copy / name, copy):
            files.remove(copy / name)
            with contextlib.suppress(OSError):
                os.removedirs((copy / name).parent)
            left_out.append(name)
    return left_out


def _may_pass(door: Door, original: Path, file: Path, folder: Path) -> bool:
    """Judge `file` by its content, and by the place that it has in the checkout."""
    if door.refusal(original):
        return False
    if file.is_symlink():
        return files.is_inside(file, folder)
    try:
        return not holds_key(files.read_bytes(file, MAX_FILE_BYTES))
    except IsdlcError:
        return False
