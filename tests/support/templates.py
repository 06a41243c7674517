"""Remembers what a slow step wrote, and copies that for the next test that starts out the same."""

import os
from pathlib import Path
from typing import NamedTuple

# It stands for a test's own folder, in names and in contents.
_HERE = "<the test's folder>"
_templates = {}


class _File(NamedTuple):
    mode: int
    content: bytes


def copy_or_make(folder, key, make):
    """Call `make`, or copy what it wrote in a folder that had the same files and the same key.

    Return whether it was copied. `make` may add and change files, but must not delete any.
    """
    before = _read(folder)
    key = (key, hash(frozenset(before.items())))
    if key not in _templates:
        make()
        after = _read(folder)
        if before.keys() <= after.keys():
            _templates[key] = after.items() - before.items()
        return False
    for name, file in _templates[key]:
        path = folder / name.replace(_HERE, str(folder))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content.replace(_HERE.encode(), bytes(folder)))
        path.chmod(file.mode)
    return True


def _read(folder):
    found = {}
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *names)):
            if path.is_symlink():
                content = os.fsencode(os.readlink(path))
            elif path.is_file():
                content = path.read_bytes()
            else:
                continue
            name = str(path.relative_to(folder)).replace(str(folder), _HERE)
            found[name] = _File(
                path.lstat().st_mode, content.replace(bytes(folder), _HERE.encode())
            )
    return found
