"""Write a pipeline's documents, with a backup of whatever they replace."""

import contextlib
import os
import time
from dataclasses import dataclass

from isdlc_cache.errors import IsdlcError
from isdlc_cache.stages import keys
from isdlc_cache.stages.store import Store, first_link, refuse_link
from isdlc_cache.system import files

BACKUPS = ".ai/backups"

_MAX_BYTES = 200_000_000


@dataclass
class Document:
    path: str
    # created, replaced or unchanged.
    action: str
    backup: str | None = None


def locate(root: str, target: str) -> str:
    """Return the document's path relative to the root, or raise if it may not be written."""
    path = files.find_file(root, target)
    if not files.is_inside(path, root) or files.is_inside(path, os.path.join(root, ".git")):
        raise IsdlcError(
            f"'{target}' is outside the project's files", remedy="Use a path inside it."
        )
    if os.path.isdir(path):
        raise IsdlcError(f"'{target}' is a folder", remedy="Name a file.")
    return keys.name_of(root, path)


def predict_action(root: str, name: str, text: str) -> str:
    present = keys.digest_file(os.path.join(root, name))
    if not present:
        return "created"
    return "unchanged" if present == keys.digest(_encode(text)) else "replaced"


def write(store: Store, pipeline: str, name: str, text: str) -> Document:
    path, data = os.path.join(store.root, name), _encode(text)
    document = Document(name, predict_action(store.root, name, text))
    if document.action == "replaced":
        document.backup = _back_up(store.root, name, files.read_bytes(path, _MAX_BYTES))
    if document.action != "unchanged":
        files.write_atomic(path, data, inside=store.root)
    # This only helps to explain a later miss. An unwritable cache was already reported.
    with contextlib.suppress(OSError, IsdlcError):
        store.prepare()
        store.write_file(_record(store, pipeline, name), keys.digest(data).encode())
    return document


def is_own_output(store: Store, pipeline: str, name: str, digest: str) -> bool:
    """Check whether the file is just as this pipeline last wrote it."""
    record = _record(store, pipeline, name)
    return os.path.isfile(record) and files.read_bytes(record) == digest.encode()


def _encode(text: str) -> bytes:
    return (text.rstrip("\n") + "\n").encode(errors="replace")


def _record(store: Store, pipeline: str, name: str) -> str:
    return store.side_file(f"written-{keys.digest([pipeline, name])[:16]}")


def _back_up(root: str, name: str, data: bytes) -> str:
    stem, ending = os.path.splitext(name)
    dated = f"{BACKUPS}/{stem}.{time.strftime('%Y%m%d-%H%M%S')}"
    refuse_link(first_link(root, os.path.dirname(dated)))
    ignore = os.path.join(root, BACKUPS, ".gitignore")
    files.write_atomic(ignore, b"*\n", inside=root, follow_link=False)
    backup, number = dated + ending, 0
    while os.path.lexists(os.path.join(root, backup)):
        number += 1
        backup = f"{dated}-{number}{ending}"
    files.write_atomic(os.path.join(root, backup), data, inside=root, mode=0o600)
    return backup
