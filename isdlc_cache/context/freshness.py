"""Whether the stored index is fresh, told without loading it."""

import os
import zlib

from isdlc_cache.project import signing
from isdlc_cache.project.paths import Layout
from isdlc_cache.system import stamps


def vouch(layout: Layout, identity: str, watched: dict[str, str]) -> None:
    """Record that the catalog with this identity holds while these paths stand still."""
    record = {"root": layout.root, "identity": identity, "watched": watched}
    signing.save(path(layout, "watched"), record, inside=layout.root)


def identity(layout: Layout) -> str:
    """That of the catalog which the sources would give now, if it has been built."""
    record = signing.load(path(layout, "watched"))
    if not record or record["root"] != layout.root:
        return ""
    return record["identity"] if stamps.are_unchanged(layout.root, record["watched"]) else ""


def path(layout: Layout, name: str) -> str:
    """Where a generated file is kept. Each project of a monorepo has its own."""
    selection = f"{layout.member}{layout.problem or ''}".encode(errors="replace")
    suffix = f"-{zlib.crc32(selection):08x}" if selection else ""
    return os.path.join(layout.root, ".isdlc", "local", f"{name}{suffix}")
