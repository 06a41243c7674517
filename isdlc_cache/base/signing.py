"""Sign generated files, so that a cloned repository cannot pass its own files off as ours.

The key lives in the home folder. Its second line signs files and is written nowhere else. Its
first line is not used.
"""

import contextlib
import hashlib
import json
import os
import zlib
from typing import Any

from isdlc_cache import __version__
from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout

KEY_FILE = ".local/state/isdlc/key"
_LENGTH = 64


def has_key() -> bool:
    """Check that the home folder holds a key, after making one if it can."""
    return bool(_secret())


def can_have_key() -> bool:
    """Check that the home folder holds a key or could be given one, without writing anything."""
    place = os.path.abspath(os.path.join(os.path.expanduser("~"), KEY_FILE))
    if _read(place):
        return True
    place = os.path.dirname(place)
    while not os.path.lexists(place) and place != os.path.dirname(place):
        place = os.path.dirname(place)
    return os.path.isdir(place) and os.access(place, os.W_OK)


def keyed_hash() -> "hashlib.blake2b":
    """Return a keyed hash for signing bytes. Without a key, its result matches nothing."""
    secret = _secret() or os.urandom(_LENGTH // 2).hex()
    return hashlib.blake2b(key=secret.encode(), digest_size=32)


def save(path: files.StrPath, value: object, *, inside: files.StrPath) -> None:
    """Store signed JSON that can be generated again if it is lost."""
    body = json.dumps(value, separators=(",", ":"), check_circular=False).encode()
    data = _header(body) + body
    files.write_atomic(path, data, inside=inside, durable=False, follow_link=False)


def load(path: files.StrPath) -> Any:
    """Return what `save` stored, or None if it is damaged or not from this user and release."""
    with contextlib.suppress(IsdlcError):
        header, line_end, body = files.read_bytes(path, limit=2**31).partition(b"\n")
        if header + line_end == _header(body):
            return json.loads(body)
    return None


def _header(body: bytes) -> bytes:
    signature = keyed_hash()
    signature.update(body)
    return f"isdlc-sealed {__version__} {signature.hexdigest()}\n".encode()


def _secret() -> str:
    path = os.path.join(os.path.expanduser("~"), KEY_FILE)
    if secret := _read(path):
        return secret
    with contextlib.suppress(OSError, IsdlcError), files.Lock(f"{path}.lock", 2, transient=True):
        if not _read(path):
            lines = f"{os.urandom(_LENGTH // 2).hex()}\n{os.urandom(_LENGTH // 2).hex()}\n"
            files.write_atomic(path, lines.encode(), inside=os.path.dirname(path), mode=0o600)
    return _read(path)


def _read(path: str) -> str:
    with contextlib.suppress(IsdlcError):
        lines = files.read_text(path).split()
        if list(map(len, lines)) == [_LENGTH, _LENGTH]:
            return lines[1]
    return ""


class Memo:
    """One signed file at `path` that holds a result and the stamps of its source files.

    `root` is the project folder: relative source paths start there. `path` must really lie in
    `inside`, which defaults to `root`. `key` is any other JSON value that the result depends on.
    """

    def __init__(self, path: str, root: str, *, key: object = None, inside: str = "") -> None:
        self._path = path
        self._root = root
        self._key = json.dumps([root, key])
        self._inside = inside or root

    def load(self) -> Any:
        """Return the saved result, or None if there is none or a source file has changed."""
        record = load(self._path)
        is_ours = isinstance(record, dict) and record.get("key") == self._key
        if is_ours and files.are_unchanged(self._root, record["sources"]):
            return record["result"]
        return None

    def save(self, result: object, sources: dict[str, str]) -> None:
        """Save a JSON value. A failure is ignored, because the result can be computed again.

        `sources` maps each path to its `files.record_stamp`, taken before the file was read.
        """
        record = {"key": self._key, "sources": sources, "result": result}
        with contextlib.suppress(OSError, IsdlcError):
            save(self._path, record, inside=self._inside)


def local_path(layout: Layout, name: str) -> str:
    """Return where a generated file is kept. Each project of a monorepo has its own."""
    if selection := f"{layout.member}{layout.problem or ''}".encode(errors="replace"):
        name += f"-{zlib.crc32(selection):08x}"
    return os.path.join(layout.root, ".isdlc", "local", name)
