"""Reading a phase's artifacts, so that a checkout's line ends make no difference."""

import hashlib
import os

from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import files
from isdlc_cache.workflow.store import RECORD

_MAX_BYTES = 50_000_000


def fingerprint(root: str, path: str) -> str:
    """Of a file, or of the files in a folder. One that is missing or empty raises."""
    whole = files.find_file(*os.path.split(os.path.join(root, path.rstrip("/"))))
    if not os.path.exists(whole):
        raise IsdlcError("missing", path=path, remedy="Write it.")
    digest, has_content = hashlib.sha256(), False
    for name, member in _members(whole):
        try:
            files.require_inside(member, root)
            content = _content(member)
        except IsdlcError as error:
            raise IsdlcError(error.cause, path=path, remedy=error.remedy) from error
        has_content = has_content or bool(content.strip())
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(content).digest())
    if not has_content:
        raise IsdlcError("empty", path=path, remedy="Write it.")
    return digest.hexdigest()[:32]


def fingerprints(root: str, paths: list[str]) -> dict[str, str]:
    """Of those that are there."""
    found = {}
    for path in paths:
        try:
            found[path] = fingerprint(root, path)
        except IsdlcError:
            continue
    return found


def _members(path: str) -> list[tuple[str, str]]:
    """Each file's name within the artifact, and its path. Hidden files differ between machines."""
    if not os.path.isdir(path):
        return [("", path)]
    members = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            if not name.startswith(".") and name != RECORD:
                member = os.path.join(folder, name)
                members.append((os.path.relpath(member, path).replace(os.sep, "/"), member))
    return sorted(members)


def _content(path: str) -> bytes:
    data = files.read_bytes(path, _MAX_BYTES)
    try:
        return files.decode(data).encode()
    except files.NotText:
        return data.replace(b"\r\n", b"\n")
