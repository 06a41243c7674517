"""The index: one file with a whole version of the context, and what proves it fresh.

Every hook loads this module, so it imports nothing that only a rebuild needs.
"""

import os
import zlib

from isdlc_cache import __version__, files, quickjson
from isdlc_cache.layout import CACHE, Layout
from isdlc_cache.project import local_dir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isdlc_cache.context.model import Index

FORMAT = 1


def signature(status: os.stat_result) -> str:
    # ctime and the inode catch an edit that keeps the size and puts the mtime back.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def signature_of(path: str) -> str:
    try:
        return signature(os.stat(path))
    except OSError:
        return ""


def load(layout: Layout) -> "Index | None":
    """The stored index, or None if it is missing, damaged or another release's."""
    try:
        with open(_path(layout), "rb") as file:
            header, body = file.readline(), file.read()
    except OSError:
        return None
    return quickjson.loads(body) if header == _header(body) else None


def save(layout: Layout, index: "Index") -> None:
    import json

    local_dir(layout.root)
    body = json.dumps(index, separators=(",", ":"), check_circular=False).encode()
    files.write_atomic(_path(layout), _header(body) + body, durable=False, locked=True)


def sources_unchanged(root: str, index: "Index") -> bool:
    prefix = root + os.sep
    return all(
        signature_of(path if os.path.isabs(path) else prefix + path) == recorded
        for path, recorded in index["watched"].items()
    )


def is_fresh(layout: Layout, index: "Index") -> bool:
    cache = signature_of(os.path.join(layout.root, CACHE))
    return cache == index["cache_signature"] and sources_unchanged(layout.root, index)


def current(layout: Layout) -> "Index":
    """A fresh index: the stored one, else a rebuilt one, even where it cannot be stored."""
    index = load(layout)
    if index and is_fresh(layout, index):
        return index
    from isdlc_cache.context import build

    return build.refresh(layout)


def _header(body: bytes) -> bytes:
    return f"isdlc-index {FORMAT} {__version__} {zlib.crc32(body):08x}\n".encode()


def _path(layout: Layout) -> str:
    selection = f"{layout.member}{layout.problem or ''}".encode(errors="replace")
    suffix = f"-{zlib.crc32(selection):08x}" if selection else ""
    return os.path.join(layout.root, ".isdlc", "local", f"index{suffix}")
