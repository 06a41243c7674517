"""The format of an entry: one line of signed JSON, followed by any large output as raw bytes."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import IO, Any, NotRequired, TypedDict

from isdlc_cache.project import signing
from isdlc_cache.stages.keys import Parts, digest
from isdlc_cache.system import git

FORMAT = 2

_CHUNK_BYTES = 1 << 16
_OPENING = rb'\{"version":(?:1|2,"seal":"(?P<seal>\w{64})"),"checksum":"(?P<sum>\w{64})","entry":'
_CLOSING = b"}\n"


class Entry(TypedDict):
    stage: str
    key: str
    created_ms: int
    duration_ms: int
    tokens: int
    parts: Parts
    outputs: dict[str, Any]
    # The digest of the bytes that follow the line.
    attachment: NotRequired[str]


class Unusable(Exception):
    """A file that must not be replayed. Its message says why."""


class Damaged(Unusable):
    def __init__(self) -> None:
        super().__init__("its entry was damaged")


class Foreign(Unusable):
    def __init__(self) -> None:
        super().__init__("its entry was not made by you on this machine")


def encode(entry: Entry) -> bytes:
    body = json.dumps(entry).encode()
    checksum = digest(body)
    opening = f'{{"version":{FORMAT},"seal":"{_sign(checksum)}","checksum":"{checksum}","entry":'
    return opening.encode() + body + _CLOSING


def decode(line: bytes, path: str) -> Entry:
    opening = re.match(_OPENING, line)
    if not opening or not line.endswith(_CLOSING):
        raise Damaged
    body = line[opening.end() : -len(_CLOSING)]
    checksum = digest(body)
    if checksum != opening["sum"].decode():
        raise Damaged
    if not opening["seal"]:
        return _from_version_1(body, path)
    if opening["seal"].decode() != _sign(checksum):
        raise Foreign
    entry: Entry = json.loads(body)
    return entry


def digest_rest(file: IO[bytes]) -> str:
    """Return the digest of the rest of the file, without moving its position."""
    position, hashed = file.tell(), hashlib.sha256()
    for chunk in chunks(file):
        hashed.update(chunk)
    file.seek(position)
    return hashed.hexdigest()


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(_CHUNK_BYTES):
        yield chunk


def _from_version_1(body: bytes, path: str) -> Entry:
    """Read an unsigned entry. Only git can tell whether it came with a clone."""
    if git.is_tracked(path):
        raise Foreign
    try:
        entry: Entry = json.loads(body)
        is_whole = entry.keys() >= Entry.__required_keys__ and "files" in entry["parts"]
        # Its key ignored variables, so it holds only for a stage that reads none.
        entry["parts"]["variables"] = {}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise Damaged from None
    if not is_whole:
        raise Damaged
    return entry


def _sign(checksum: str) -> str:
    signature = signing.keyed_hash()
    signature.update(f"stage entry {checksum}".encode())
    return signature.hexdigest()
